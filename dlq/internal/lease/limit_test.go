package lease_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestALeaseLapsesAtSQSsLimitOfTwelveHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		q := sb.CreateQueue("q", sandbox.QueueOptions{})
		q.SeedN(1, func(int) sandbox.Message { return sandbox.Message{Body: "held"} })
		clients := awsx.New(sb.Config())
		queue, err := clients.Queue(t.Context(), q.Name)
		if err != nil {
			t.Fatal(err)
		}
		holder := lease.Hold(clients, queue, lease.Options{Visibility: 10 * time.Minute})
		defer holder.Release()
		if _, err := holder.Pump(t.Context(), lease.Reader{Take: func(batch []*message.Message) (int, error) { return len(batch), nil }}); err != nil {
			t.Fatal(err)
		}
		if time.Sleep(11*time.Hour + 45*time.Minute); holder.Lapsed() || q.InFlight() != 1 {
			t.Error("the lease ended early")
		}
		if time.Sleep(15 * time.Minute); !holder.Lapsed() {
			t.Error("the lease still counts as good")
		}
	})
}
