package cli

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestAPeekThatFailsLatePrintsWhatItReadAndExits1(t *testing.T) {
	withOrders(t, 100, func(t *testing.T, o orders) {
		o.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sqs:ReceiveMessage" && call.N > 4 {
				return &sandbox.Fault{Err: sandbox.ErrThrottled}
			}
			return nil
		})
		var got dlq.Snapshot
		err := json.Unmarshal([]byte(o.run(exitError, "peek", "orders-dlq", "--json").stdout), &got)
		if err != nil || !got.Failed || got.Scanned != 40 || len(got.Causes) == 0 {
			t.Errorf("got %+v, %v", got, err)
		}
		o.want(0, 100)
	})
}

func TestAnExposedMessageExits3(t *testing.T) {
	withOrders(t, 1, func(t *testing.T, o orders) {
		o.sb.Fail("sqs:ChangeMessageVisibility", sandbox.Fault{Err: sandbox.ErrInternal})
		o.sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{DelayReply: 10 * time.Second})
		time.AfterFunc(8*time.Second, func() {
			if err := o.dead.StartMove(500); err != nil {
				t.Error(err)
			}
		})
		var got dlq.Result
		err := json.Unmarshal([]byte(o.run(exitIncomplete, "redrive", "orders-dlq", "--visibility", "3s", "--yes", "--json").stdout), &got)
		if err != nil || got.Outcomes.Sent != 1 || len(got.Exposed) != 1 {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
