package pace_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/dlq/internal/pace"
)

func TestOnlyAsManyCallsAsTheRateNeeds(t *testing.T) {
	for _, c := range []struct {
		rate         float64
		batch, calls int
	}{{0.5, 1, 2}, {50, 5, 2}, {500, 10, 6}, {-1, 10, 128}} {
		p := pace.New(c.rate)
		if batch, calls := p.Batch(), p.Calls(p.Batch()); batch != c.batch || calls != c.calls {
			t.Errorf("rate %v: %d calls of %d, want %d of %d", c.rate, calls, batch, c.calls, c.batch)
		}
	}
}

func TestThrottlingSlowsThePaceUntilItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pace.New(100)
		if p.Refused(); p.Throttled() {
			t.Error("one refusal slowed the pace")
		}
		for range 10 {
			p.Refused()
		}
		if !p.Throttled() || p.Batch() != 5 {
			t.Errorf("after refusals at one moment, batches are of %d, want the pace halved once", p.Batch())
		}
		for range 5 {
			time.Sleep(time.Second)
			p.Answered(20 * time.Millisecond)
		}
		if p.Throttled() {
			t.Error("still throttled after five good seconds")
		}
	})
}
