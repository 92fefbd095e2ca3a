package drain

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestCheck(t *testing.T) {
	backOff := func(m sandbox.Message) error {
		return sandbox.RetryIn([]time.Duration{time.Second, time.Second, time.Hour}[min(m.Receives-1, 2)])
	}
	for name, c := range map[string]struct {
		busy, metrics bool
		retention     time.Duration
		handle        func(sandbox.Message) error
		evidence      string
		doubt         string
	}{
		"deleted from a quiet queue":   {evidence: "was empty"},
		"deleted from a busy queue":    {busy: true, metrics: true, evidence: "only newer"},
		"busy, with no metrics":        {busy: true},
		"failed in silence":            {busy: true, metrics: true, handle: func(sandbox.Message) error { return errors.New("no") }, doubt: "as old as"},
		"past the age metric's notice": {busy: true, metrics: true, handle: backOff, doubt: "retries"},
		"expired":                      {metrics: true, retention: time.Minute, handle: backOff},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sb := sandbox.New()
				defer sb.Close()
				sb.SetConditions(sandbox.Conditions{CountLag: time.Minute})
				q := sb.CreateQueue("orders", sandbox.QueueOptions{Visibility: 15 * time.Minute, Retention: c.retention})
				if c.metrics {
					q.ReportMetrics()
				}
				for range 4 {
					q.Consume(func(m sandbox.Message) error {
						if m.Body == "ours" && c.handle != nil {
							return c.handle(m)
						}
						time.Sleep(2500 * time.Millisecond)
						return nil
					})
				}
				if c.busy {
					defer time.Sleep(time.Minute)
					defer q.Produce(1, func(int) sandbox.Message { return sandbox.Message{Body: "live"} })()
				}
				time.Sleep(150 * time.Second)
				clients := awsx.New(sb.Config())
				queue, err := clients.Queue(t.Context(), q.Name)
				if _, sendErr := q.Send(sandbox.Message{Body: "ours"}); err != nil || sendErr != nil {
					t.Fatal(err, sendErr)
				}
				w, evidence := &Watch{Clients: clients, Queue: queue, FirstSend: time.Now(), LastSend: time.Now()}, ""
				for ; evidence == "" && time.Since(w.LastSend) < 5*time.Minute; time.Sleep(5 * time.Second) {
					evidence = w.Check(t.Context())
				}
				if (evidence == "") != (c.evidence == "") || !strings.Contains(evidence, c.evidence) || !strings.Contains(w.Doubt, c.doubt) {
					t.Errorf("evidence %q and doubt %q, want %q and %q", evidence, w.Doubt, c.evidence, c.doubt)
				}
			})
		})
	}
}
