package sandbox

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
)

func init() {
	handleOn("sqs", "StartMessageMoveTask", (*Sandbox).moveSourceOf, (*Queue).startMoveTask)
	handleOn("sqs", "ListMessageMoveTasks", (*Sandbox).moveSourceOf, (*Queue).listMoveTasks)
	handleOn("sqs", "CancelMessageMoveTask", (*Sandbox).moveSourceOf, (*Queue).cancelMoveTask)
}

const (
	maxMoveRate     = 500
	defaultMoveRate = 300
	maxActiveMoves  = 100
	moveTicks       = 10 // Steps a second.
)

// moveStatus is a task as ListMessageMoveTasks shows it.
type moveStatus struct {
	TaskHandle     string `json:",omitempty"`
	Status         string
	SourceArn      string
	DestinationArn string `json:",omitempty"`
	Rate           *int   `json:"MaxNumberOfMessagesPerSecond,omitempty"`
	Moved          int    `json:"ApproximateNumberOfMessagesMoved"`
	ToMove         int    `json:"ApproximateNumberOfMessagesToMove"`
	FailureReason  string `json:",omitempty"`
	Started        int64  `json:"StartedTimestamp"`
}

type moveTask struct {
	moveStatus
	source   *Queue
	counts   lagged[int]
	cancelAt time.Time
}

func (t *moveTask) active() bool { return t.Status == "RUNNING" || t.Status == "CANCELLING" }

func (t *moveTask) reportedMoved() int {
	sb := t.source.sb
	return t.counts.read(sb.Now(), sb.conditions.CountLag, t.Moved)
}

type onSource struct{ SourceArn string }

func (in *onSource) describe(_ *Sandbox, c *call) { c.Resource = in.SourceArn }

func noResource(parameter string) *Error {
	return errorf(http.StatusNotFound, "ResourceNotFoundException", "The resource that you specified for the %s parameter doesn't exist.", parameter)
}

// regionalQueue returns nil for a queue of another region.
func (sb *Sandbox) regionalQueue(arn, region string) *Queue {
	if q := sb.queue(arn); q != nil && q.options.Region == region {
		return q
	}
	return nil
}

func (sb *Sandbox) moveSourceOf(c *call) (*Queue, error) {
	if q := sb.regionalQueue(c.Resource, c.Region); q != nil {
		return q, nil
	}
	return nil, noResource("SourceArn or TaskHandle")
}

type startMoveInput struct {
	onSource
	DestinationArn string
	Rate           *int `json:"MaxNumberOfMessagesPerSecond"`
}

type moveHandle struct{ TaskHandle string }

// describe finds the task's queue, which the handle ends with.
func (in *moveHandle) describe(_ *Sandbox, c *call) {
	_, c.Resource, _ = strings.Cut(in.TaskHandle, "/")
}

// StartMove starts a move task as someone else would, at rate messages a second, each to its own source.
func (q *Queue) StartMove(rate int) error {
	defer q.lock()()
	_, err := q.startMoveTask(nil, &startMoveInput{Rate: &rate})
	return err
}

func (q *Queue) startMoveTask(_ *call, in *startMoveInput) (moveHandle, error) {
	if err := q.checkMove(in); err != nil {
		return moveHandle{}, err
	}
	q.advance()
	task := &moveTask{source: q, moveStatus: moveStatus{
		TaskHandle: q.sb.newID() + "/" + q.ARN, Status: "RUNNING", SourceArn: q.ARN, DestinationArn: in.DestinationArn,
		Rate: in.Rate, ToMove: q.reportedDepth().visible, Started: q.sb.Now().UnixMilli(),
	}}
	q.moves = append(q.moves, task)
	q.sb.spawn(task.run)
	return moveHandle{task.TaskHandle}, nil
}

func (q *Queue) checkMove(in *startMoveInput) *Error {
	isDeadLetterQueue, active := false, 0
	for _, other := range q.sb.queues {
		isDeadLetterQueue = isDeadLetterQueue || other.options.DeadLetter == q
		if other.options.Account == q.options.Account && slices.ContainsFunc(other.moves, (*moveTask).active) {
			active++
		}
	}
	to := q.sb.regionalQueue(in.DestinationArn, q.options.Region)
	switch {
	case !isDeadLetterQueue:
		return invalidValue("Source queue must be configured as a Dead Letter Queue.")
	case in.DestinationArn != "" && to == nil:
		return noResource("DestinationArn")
	case to == q || to != nil && to.fifo != q.fifo:
		return invalidValue("The destination must be another queue of the same type as the source.")
	case in.Rate != nil && (*in.Rate < 1 || *in.Rate > maxMoveRate):
		return invalidValue("MaxNumberOfMessagesPerSecond must be between 1 and %d.", maxMoveRate)
	case slices.ContainsFunc(q.moves, (*moveTask).active):
		return invalidValue("There is already a task running. Only one active task is allowed for a source queue arn at a given time.")
	case active >= maxActiveMoves:
		return errorf(400, "RequestThrottled", "The account has %d active move tasks.", active)
	}
	return nil
}

func (t *moveTask) run(ctx context.Context) {
	rate := *cmp.Or(t.Rate, new(defaultMoveRate))
	for tick := 1; t.source.sb.wait(ctx, time.Second/moveTicks, nil) == nil; tick++ {
		if !t.step(tick * rate / moveTicks) {
			return
		}
	}
}

// step moves messages until due have gone, and reports whether the task goes on.
// A task is sized from the count at its start, and skips what is in flight.
func (t *moveTask) step(due int) bool {
	q := t.source
	defer q.lock()()
	now := q.sb.Now()
	if t.Status == "CANCELLING" && !now.Before(t.cancelAt) {
		t.Status = "CANCELLED"
		return false
	}
	t.counts.record(now, q.sb.conditions.CountLag, t.Moved)
	for t.Moved < t.ToMove && q.ready.first() != nil {
		if t.Moved >= due {
			return true
		}
		if t.FailureReason = t.move(q.ready.first()); t.FailureReason != "" {
			t.Status = "FAILED"
			return false
		}
	}
	if t.Status == "CANCELLING" {
		return true
	}
	t.Status = "COMPLETED"
	return false
}

func (t *moveTask) move(it *item) (failure string) {
	arn := cmp.Or(t.DestinationArn, it.SourceARN)
	to := t.source.sb.queue(arn)
	switch {
	case arn == "":
		return "CouldNotDetermineMessageSource"
	case to == nil || !t.source.exists():
		return errNoQueue.Code
	}
	if err := cmp.Or(t.source.keyError(), to.keyError(), to.checkSend(it.Message)); err != nil {
		return err.Code
	}
	to.advance()
	to.send(it.Message, to.options.Delay)
	t.source.remove(it)
	t.Moved++
	return ""
}

type listMovesInput struct {
	onSource
	MaxResults *int
}

func (q *Queue) listMoveTasks(_ *call, in *listMovesInput) (out struct{ Results []moveStatus }, err error) {
	most := *cmp.Or(in.MaxResults, new(1))
	if most < 1 || most > 10 {
		return out, invalidValue("MaxResults must be between 1 and 10.")
	}
	for _, task := range slices.Backward(q.moves[max(len(q.moves)-most, 0):]) {
		status := task.moveStatus
		status.Moved = task.reportedMoved()
		if status.Status != "RUNNING" {
			status.TaskHandle = ""
		}
		out.Results = append(out.Results, status)
	}
	return out, nil
}

func (q *Queue) cancelMoveTask(_ *call, in *moveHandle) (out struct{ ApproximateNumberOfMessagesMoved int }, err error) {
	task := find(q.moves, func(t *moveTask) bool { return t.TaskHandle == in.TaskHandle })
	if task == nil {
		return out, noResource("TaskHandle")
	}
	if task.Status != "RUNNING" {
		return out, invalidValue("Only active tasks can be cancelled.")
	}
	task.Status, task.cancelAt = "CANCELLING", q.sb.Now().Add(q.sb.conditions.CancelLag)
	out.ApproximateNumberOfMessagesMoved = task.reportedMoved()
	return out, nil
}
