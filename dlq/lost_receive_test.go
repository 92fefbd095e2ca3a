package dlq_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

// withLostReceive has dead letters that the counts do not show yet, and loses the reply to one receive.
func withLostReceive(t *testing.T, test func(d *drilltest.Drill)) {
	for _, queue := range []string{"orders", "orders.fifo"} {
		for _, nth := range []int64{1, 3, 9} {
			t.Run(fmt.Sprint(queue, "/", nth), func(t *testing.T) {
				drilltest.Run(t, queue, func(d *drilltest.Drill) {
					d.Sandbox.SetConditions(sandbox.Conditions{CountLag: time.Minute, Latency: 20 * time.Millisecond})
					stop := d.Dead.Fill(60, func(i int) sandbox.Message {
						message := sandbox.Message{Body: fmt.Sprint(i), SourceARN: d.Source.ARN}
						if queue != "orders" {
							message.Group = fmt.Sprint("g", i%12)
						}
						return message
					})
					time.Sleep(time.Second)
					stop()
					var receives atomic.Int64
					d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
						if call.Action == "sqs:ReceiveMessage" && receives.Add(1) == nth {
							return &sandbox.Fault{LoseReply: true}
						}
						return nil
					})
					test(d)
				})
			})
		}
	}
}

func TestARunWaitsForWhatItsOwnLostReceiveHid(t *testing.T) {
	withLostReceive(t, func(d *drilltest.Drill) {
		plan, depth := d.Redrive(), d.Dead.Len()
		plan.Visibility = 5 * time.Second
		d.Expect(d.Run(plan), dlq.Outcomes{Sent: depth}, 0)
		d.Holds(depth, 0)
	})
}

func TestAScanIsNotCompleteWithoutWhatItsOwnLostReceiveHid(t *testing.T) {
	withLostReceive(t, func(d *drilltest.Drill) {
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
		d.Must(err)
		if snapshot.Complete && snapshot.Scanned != d.Dead.Len() {
			d.T.Errorf("complete with %d of %d", snapshot.Scanned, d.Dead.Len())
		}
		d.Must(snapshot.Close())
	})
}
