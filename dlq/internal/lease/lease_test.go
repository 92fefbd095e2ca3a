package lease_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/sandbox"
)

// scan checks what every scan must do: show each ID once, and leave hidden only what others hold.
func scan(ctx context.Context, t *testing.T, sb *sandbox.Sandbox, q *sandbox.Queue, each func() error) (lease.Coverage, error) {
	t.Helper()
	clients, heldByOthers := awsx.New(sb.Config()), q.InFlight()
	queue, err := clients.Queue(ctx, q.Name)
	if err != nil {
		t.Fatal(err)
	}
	var seen sync.Map
	coverage, err := lease.Scan(ctx, clients, queue, lease.Options{Visibility: 4 * time.Second}, func(batch []*message.Message) (bool, error) {
		for _, m := range batch {
			if _, again := seen.LoadOrStore(m.ID, true); again {
				t.Errorf("%s was shown twice", m.ID)
			}
		}
		return true, each()
	})
	if q.InFlight() != heldByOthers {
		t.Errorf("%d are hidden after the scan, and %d were before", q.InFlight(), heldByOthers)
	}
	return coverage, err
}

func TestScanCoverage(t *testing.T) {
	for name, c := range map[string]struct {
		queue   string
		options sandbox.QueueOptions
		setUp   func(*sandbox.Sandbox, *sandbox.Queue)
		want    lease.Coverage
	}{
		"false empties and repeats": {queue: "q", want: lease.Coverage{Read: 90, Depth: 90, Complete: true},
			setUp: func(sb *sandbox.Sandbox, _ *sandbox.Queue) {
				sb.SetConditions(sandbox.Conditions{FalseEmpties: 0.4, ShortReceives: 0.5, Duplicates: 0.5, CountLag: time.Minute})
			}},
		"longer than the visibility timeout": {queue: "q", want: lease.Coverage{Read: 90, Depth: 90, Complete: true},
			setUp: func(sb *sandbox.Sandbox, _ *sandbox.Queue) {
				sb.Fail("sqs:ReceiveMessage", sandbox.Fault{Delay: 5 * time.Second})
			}},
		"a long default wait": {queue: "q", options: sandbox.QueueOptions{ReceiveWait: 20 * time.Second}, want: lease.Coverage{Read: 90, Depth: 90, Complete: true}},
		"held by someone else": {queue: "q", want: lease.Coverage{Read: 85, Depth: 90, StoppedBecause: "about 5 are in flight with another reader, or delayed"},
			setUp: func(_ *sandbox.Sandbox, q *sandbox.Queue) { q.Hold(5, time.Hour) }},
		"one FIFO group": {queue: "q.fifo", want: lease.Coverage{Read: 10, Depth: 90, Sample: true, StoppedBecause: lease.FIFOHides}},
		"past the in-flight limit": {queue: "q", options: sandbox.QueueOptions{InFlightLimit: 40},
			want: lease.Coverage{Read: 40, Depth: 90, Sample: true, StoppedBecause: lease.ErrOverLimit.Error()}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sb := sandbox.New()
				defer sb.Close()
				q := sb.CreateQueue(c.queue, c.options)
				q.SeedN(90, func(int) sandbox.Message { return sandbox.Message{Body: "the same"} })
				if c.setUp != nil {
					c.setUp(sb, q)
				}
				if got, err := scan(t.Context(), t, sb, q, func() error { return nil }); got != c.want || err != nil {
					t.Errorf("got %+v, %v\nwant %+v", got, err, c.want)
				}
				for _, m := range q.Messages() {
					if m.Receives > 1 && !strings.Contains(name, "repeats") {
						t.Fatalf("a lease lapsed: %+v", m)
					}
				}
			})
		})
	}
}

func TestScanReleasesAfterAnErrorOrAnInterrupt(t *testing.T) {
	for _, want := range []error{context.Canceled, errors.New("disk full")} {
		synctest.Test(t, func(t *testing.T) {
			sb := sandbox.New()
			defer sb.Close()
			sb.SetConditions(sandbox.Conditions{Latency: 50 * time.Millisecond})
			q := sb.CreateQueue("q", sandbox.QueueOptions{})
			q.SeedN(500, func(i int) sandbox.Message { return sandbox.Message{Body: fmt.Sprint(i)} })
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			coverage, err := scan(ctx, t, sb, q, func() error {
				if errors.Is(want, context.Canceled) {
					cancel()
					return nil
				}
				return want
			})
			if !errors.Is(err, want) || coverage.Complete {
				t.Errorf("got %+v, %v", coverage, err)
			}
		})
	}
}

func TestNewcomersDoNotMakeUpForWhatAFIFOGroupHides(t *testing.T) {
	for name, c := range map[string]struct {
		lag                time.Duration
		inSecond, newcomer int
		heldBefore, sample bool
	}{
		"counts that lag":                 {lag: time.Minute, inSecond: 5, newcomer: 1, sample: true},
		"counts of an earlier reader":     {lag: time.Minute, inSecond: 5, newcomer: 1, heldBefore: true, sample: true},
		"counts that follow the scan":     {inSecond: 4, newcomer: 1},
		"counts that lag with no arrival": {lag: time.Minute, inSecond: 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sb := sandbox.New()
				defer sb.Close()
				sb.SetConditions(sandbox.Conditions{CountLag: c.lag, Latency: time.Millisecond})
				q := sb.CreateQueue("q.fifo", sandbox.QueueOptions{})
				// The first receive has room for only four of the second group.
				q.SeedN(6, func(int) sandbox.Message { return sandbox.Message{Body: "old", Group: "first"} })
				q.SeedN(c.inSecond, func(int) sandbox.Message { return sandbox.Message{Body: "old", Group: "second"} })
				if c.heldBefore {
					q.Hold(6, 50*time.Second)
					q.Hold(5, 50*time.Second)
				}
				time.Sleep(70 * time.Second)
				for range c.newcomer {
					if _, err := q.Send(sandbox.Message{Body: "new", Group: "third", DeduplicationID: "new"}); err != nil {
						t.Fatal(err)
					}
				}
				got, err := scan(t.Context(), t, sb, q, func() error { return nil })
				if err != nil || got.Read != 10+c.newcomer || got.Sample != c.sample || got.Complete == c.sample {
					t.Errorf("got %+v, %v", got, err)
				}
			})
		})
	}
}

func TestNewcomersDoNotMakeUpForWhatAnotherReaderTakesFirst(t *testing.T) {
	for _, newcomers := range []int{5, 6} {
		synctest.Test(t, func(t *testing.T) {
			sb := sandbox.New()
			defer sb.Close()
			q, clients := sb.CreateQueue("q", sandbox.QueueOptions{}), awsx.New(sb.Config())
			q.SeedN(20, func(int) sandbox.Message { return sandbox.Message{Body: "old"} })
			queue, err := clients.Queue(t.Context(), q.Name)
			if err != nil {
				t.Fatal(err)
			}
			q.Hold(5, time.Hour)
			q.SeedN(newcomers, func(int) sandbox.Message { return sandbox.Message{Body: "new"} })
			got, err := lease.Scan(t.Context(), clients, queue, lease.Options{Visibility: 4 * time.Second}, func([]*message.Message) (bool, error) { return true, nil })
			if err != nil || got.Complete || !strings.Contains(got.StoppedBecause, "another reader") {
				t.Errorf("with %d newcomers: %+v, %v", newcomers, got, err)
			}
		})
	}
}
