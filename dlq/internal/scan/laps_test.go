package scan_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestACauseThatCameBackSaysWhatItFailedWithBefore(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		logs := d.Sandbox.LogGroup("/ecs/orders")
		d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
		defer d.Source.Consume(func(m sandbox.Message) error {
			logs.Put("worker", time.Now(), "ERROR message "+m.ID+" failed: KeyError: 'amount'")
			return errors.New("no amount")
		})()
		id := d.Dead.SeedN(1, func(int) sandbox.Message { return sandbox.Message{Body: "{}"} })[0]
		logs.Put("worker", time.Now(), "ERROR message "+id+" failed: TimeoutError: no answer")
		peek := func() dlq.Cause {
			time.Sleep(time.Minute)
			s, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name, Logs: []string{"/ecs/orders"}})
			d.Must(err)
			d.Must(s.Close())
			return s.Causes[0]
		}
		if first := peek(); first.FailedBefore != "" || first.OnlySource != d.Source.ARN {
			d.T.Errorf("%+v", first)
		}
		d.Run(d.Redrive())
		if back := peek(); back.Code != "KeyError" || back.FailedBefore != "TimeoutError: no answer" || back.OnlySource != "" {
			d.T.Errorf("%+v", back)
		}
	})
}

func TestACauseThatKeepsComingBackIsPoison(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
		defer d.Source.Consume(func(sandbox.Message) error { return errors.New("still down") })()
		d.Dead.SeedN(2, func(int) sandbox.Message {
			return sandbox.Message{Body: "{}", SourceARN: d.Source.ARN, Attributes: sandbox.Text("ErrorMessage", "connection refused")}
		})
		peek := func() *dlq.Snapshot {
			s, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
			d.Must(err)
			d.Must(s.Close())
			return s
		}
		for range dlq.ArchiveAtLaps {
			if hint := peek().Causes[0].Hint; hint != dlq.HintTransient {
				d.T.Fatalf("too early: %s", hint)
			}
			d.Run(d.Redrive())
			time.Sleep(time.Minute)
		}
		if s := peek(); s.Causes[0].Lapped != 2 || s.Causes[0].Hint != dlq.HintPoison || !strings.Contains(s.Advice[0], "archive") {
			d.T.Errorf("%+v", s)
		}
	})
}
