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
