//go:build interop

package interop

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
)

// deadLetter has n messages really fail in the source, so that the server knows where they came from.
func (w *world) deadLetter(source, dead *awsx.Queue, n int) {
	w.t.Helper()
	for i := range n {
		w.send(source, sqs.SendMessageInput{MessageBody: new(fmt.Sprint(i))})
	}
	for deadline := time.Now().Add(time.Minute); must(w.Refresh(w.t.Context(), dead))(w.t).Visible < n; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatal("the messages were not dead-lettered")
		}
		must(w.SQS("").ReceiveMessage(w.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &source.URL, MaxNumberOfMessages: 10, VisibilityTimeout: 1}))(w.t)
	}
}

func TestMoveTaskTakesARateAndEmptiesTheQueue(t *testing.T) {
	w := onLocalSQS(t)
	source, dead := w.createPair("orders")
	w.deadLetter(source, dead, 30)

	var move dlq.Move
	w.undlq(0, "move", "start", dead.Name, "--rate", "10", "--wait", "--yes", "--json").decode(&move)
	if !move.OK() || move.Moved != 30 || move.Rate != 10 {
		t.Errorf("got %+v", move)
	}
	w.wantDepth(source, 30)
	w.wantDepth(dead, 0)
}

func TestMoveTaskBarsARunUntilItIsCancelled(t *testing.T) {
	w := onLocalSQS(t)
	source, dead := w.createPair("orders")
	w.deadLetter(source, dead, 100)

	var move dlq.Move
	w.undlq(0, "move", "start", dead.Name, "--rate", "1", "--yes")
	w.undlq(0, "move", "status", dead.Name, "--json").decode(&move)
	if move.Status != dlq.MoveRunning || move.Rate != 1 {
		t.Errorf("got %+v", move)
	}
	w.undlq(1, "redrive", dead.Name, "--yes")

	w.undlq(0, "move", "cancel", dead.Name, "--wait", "--json").decode(&move)
	moved := must(w.Refresh(t.Context(), source))(t).Visible
	if move.Status != dlq.MoveCancelled || moved == 100 || move.Remaining != 100-moved {
		t.Errorf("with %d in the source, got %+v", moved, move)
	}
	w.wantOutcomes(dlq.Outcomes{Sent: 100 - moved}, "redrive", dead.Name, "--rate", "max")
	w.wantDepth(source, 100)
}
