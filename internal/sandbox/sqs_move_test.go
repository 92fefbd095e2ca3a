package sandbox

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

func (w world) startMove(from *Queue, to *string, rate int32) (*sqs.StartMessageMoveTaskOutput, error) {
	return w.sqs.StartMessageMoveTask(w.Context(), &sqs.StartMessageMoveTaskInput{SourceArn: &from.ARN, DestinationArn: to, MaxNumberOfMessagesPerSecond: &rate})
}

// moveAfter waits, a little past the tick that falls at d.
func (w world) moveAfter(d time.Duration, from *Queue) types.ListMessageMoveTasksResultEntry {
	time.Sleep(d + time.Millisecond)
	return ok(w.sqs.ListMessageMoveTasks(w.Context(), &sqs.ListMessageMoveTasksInput{SourceArn: &from.ARN})).Results[0]
}

func TestMoveKeepsItsRateAndSkipsWhatIsHeld(t *testing.T) {
	inWorld(t, func(w world) {
		q, dead := w.sb.CreatePair("q")
		ids := dead.SeedFrom(q, 25)
		dead.Hold(5, time.Hour)
		ok(w.startMove(dead, nil, 5))
		w.refused(errOf(w.startMove(dead, nil, 5)), "InvalidParameterValue")
		w.equal(w.moveAfter(2*time.Second, dead).ApproximateNumberOfMessagesMoved, int64(10))
		task := w.moveAfter(2*time.Second, dead)
		w.equal([]any{*task.Status, task.TaskHandle == nil, q.Len(), dead.Len()}, []any{"COMPLETED", true, 20, 5})
		moved := q.Messages()[0]
		w.equal([]any{moved.Body, moved.ID == ids[5], moved.SourceARN}, []any{`{"n":5}`, false, ""})
	})
}

func TestCancelledMoveGoesOnForAWhile(t *testing.T) {
	inWorld(t, func(w world) {
		q, dead := w.sb.CreatePair("q.fifo")
		dead.SeedFrom(q, 100)
		w.sb.SetConditions(Conditions{CancelLag: 10 * time.Second})
		cancel := &sqs.CancelMessageMoveTaskInput{TaskHandle: ok(w.startMove(dead, nil, 1)).TaskHandle}
		w.moveAfter(2*time.Second, dead)
		w.equal(ok(w.sqs.CancelMessageMoveTask(w.Context(), cancel)).ApproximateNumberOfMessagesMoved, int64(2))
		w.equal(*w.moveAfter(5*time.Second, dead).Status, "CANCELLING")
		w.equal([]any{*w.moveAfter(time.Minute, dead).Status, q.Len()}, []any{"CANCELLED", 12})
		w.refused(errOf(w.sqs.CancelMessageMoveTask(w.Context(), cancel)), "InvalidParameterValue")
		w.refused(errOf(w.sqs.CancelMessageMoveTask(w.Context(), &sqs.CancelMessageMoveTaskInput{TaskHandle: new("x")})), "ResourceNotFoundException")
	})
}

func TestMovesThatCannotWork(t *testing.T) {
	inWorld(t, func(w world) {
		q, dead := w.sb.CreatePair("q")
		fifo, far, near := w.sb.CreateQueue("q.fifo", QueueOptions{}), w.sb.CreateQueue("far", QueueOptions{Region: "eu-west-1"}), w.sb.CreateQueue("near", QueueOptions{})
		w.refused(errOf(w.startMove(q, nil, 5)), "InvalidParameterValue")
		w.refused(errOf(w.startMove(dead, &dead.ARN, 5)), "InvalidParameterValue")
		w.refused(errOf(w.startMove(dead, &fifo.ARN, 5)), "InvalidParameterValue")
		w.refused(errOf(w.startMove(dead, nil, 501)), "InvalidParameterValue")
		w.refused(errOf(w.startMove(dead, &far.ARN, 5)), "ResourceNotFoundException")

		dead.Seed(Message{Body: "sent directly"})
		ok(w.startMove(dead, nil, 5))
		w.equal(aws.ToString(w.moveAfter(time.Second, dead).FailureReason), "CouldNotDetermineMessageSource")
		ok(w.startMove(dead, &near.ARN, 5))
		near.Delete()
		w.equal([]any{aws.ToString(w.moveAfter(time.Second, dead).FailureReason), dead.Len()}, []any{errNoQueue.Code, 1})
	})
}
