package lease

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestLeaseLapsesByTheWallClockWhenTheMonotonicOneStoodStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		ids := sb.CreateQueue("q", sandbox.QueueOptions{}).Seed(sandbox.Message{Body: "order"})
		clients := awsx.New(sb.Config())
		queue, err := clients.Queue(t.Context(), "q")
		if err != nil {
			t.Fatal(err)
		}
		h := Hold(clients, queue, Options{})
		defer h.Release()
		if _, _, err := h.receive(t.Context(), false, 0); err != nil {
			t.Fatal(err)
		}
		if time.Sleep(time.Hour); h.Lapsed() || h.Sight().Lost {
			t.Error("a lease that was renewed has lapsed")
		}
		h.lock()
		h.clock.wall = func() time.Time { return time.Now().Add(time.Minute) }
		h.mu.Unlock()
		if failures, _ := h.Delete(ids); !h.Lapsed() || !h.Sight().Lost || len(failures) != 1 {
			t.Errorf("after a minute's sleep: lapsed %t, %+v, delete failures %v", h.Lapsed(), h.Sight(), failures)
		}
	})
}
