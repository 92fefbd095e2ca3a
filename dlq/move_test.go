package dlq

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

func (a *account) backlog(n int) (orders, dead *sandbox.Queue) {
	orders, dead = a.CreatePair("orders")
	dead.SeedFrom(orders, n)
	return orders, dead
}

func (a *account) startMove(t *testing.T, options MoveOptions) *Move {
	t.Helper()
	options.Queue = "orders-dlq"
	move, err := a.engine.StartMove(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return move
}

func (a *account) waitMove(t *testing.T, move *Move) (last *Move, seen []Move) {
	t.Helper()
	last, err := a.engine.WaitMove(t.Context(), move, WaitMoveOptions{Progress: func(m Move) { seen = append(seen, m) }})
	if err != nil {
		t.Fatal(err)
	}
	return last, seen
}

func TestMoveTask(t *testing.T) {
	inAccount(t, "live progress, and no wait once the queue is empty", func(t *testing.T, a *account) {
		orders, _ := a.backlog(100)
		last, seen := a.waitMove(t, a.startMove(t, MoveOptions{Rate: 10}))
		if !last.OK() || last.Moved != 100 || orders.Len() != 100 || len(last.Advice) != 0 || len(seen) > 12 {
			t.Errorf("got %+v after %d looks", last, len(seen))
		}
		if mid := seen[5]; !mid.Active() || mid.Total != 100 || mid.Speed < 9 || mid.Speed > 10 || mid.TimeLeft != 5*time.Second {
			t.Errorf("halfway: %+v", mid)
		}
	})
	inAccount(t, "lagging counts get time", func(t *testing.T, a *account) {
		a.backlog(20)
		a.SetConditions(sandbox.Conditions{CountLag: 45 * time.Second})
		last, seen := a.waitMove(t, a.startMove(t, MoveOptions{}))
		if !last.OK() || last.Rechecking || !seen[10].Rechecking {
			t.Errorf("got %+v", last)
		}
	})
	inAccount(t, "completed with messages left", func(t *testing.T, a *account) {
		_, dead := a.backlog(20)
		dead.Hold(5, time.Hour)
		last, _ := a.waitMove(t, a.startMove(t, MoveOptions{}))
		if last.OK() || last.Status != MoveCompleted || last.Remaining != 5 || !strings.Contains(fmt.Sprint(last.Advice), "About 5 messages are still") {
			t.Errorf("got %+v", last)
		}
	})
	inAccount(t, "a message of no known source", func(t *testing.T, a *account) {
		_, dead := a.backlog(0)
		dead.Seed(sandbox.Message{Body: "sent directly"})
		last, _ := a.waitMove(t, a.startMove(t, MoveOptions{}))
		if last.Status != MoveFailed || last.Remaining != 1 || !strings.Contains(fmt.Sprint(last.Advice), "undlq redrive orders-dlq") {
			t.Errorf("got %+v", last)
		}
		a.wantMoveCheck(t, MoveOptions{}, CheckWarning, "the last task failed")
		if last, _ := a.waitMove(t, a.startMove(t, MoveOptions{To: "orders"})); !last.OK() {
			t.Errorf("with a destination: %+v", last)
		}
	})
	inAccount(t, "someone else's task is shown and cancelled", func(t *testing.T, a *account) {
		orders, dead := a.backlog(100)
		a.SetConditions(sandbox.Conditions{CancelLag: 10 * time.Second})
		for _, call := range []func(context.Context, string) (*Move, error){a.engine.MoveStatus, a.engine.CancelMove} {
			if _, err := call(t.Context(), dead.Name); !errors.Is(err, errNoMove) {
				t.Errorf("before any task: %v", err)
			}
		}
		if err := dead.StartMove(1); err != nil {
			t.Fatal(err)
		}
		a.wantMoveCheck(t, MoveOptions{}, CheckFailed, "already has a move task")
		move, err := a.engine.CancelMove(t.Context(), dead.URL)
		if err != nil || move.Status != MoveCancelling {
			t.Fatalf("got %+v, %v", move, err)
		}
		queue, _ := a.engine.clients.Queue(t.Context(), dead.Name)
		if running, err := a.engine.activeMove(t.Context(), queue); !running || err != nil {
			t.Errorf("a cancelling task still moves, but got %v, %v", running, err)
		}
		if last, _ := a.waitMove(t, move); last.Status != MoveCancelled || last.Moved != orders.Len() || last.Moved+last.Remaining != 100 {
			t.Errorf("got %+v", last)
		}
		if _, err := a.engine.CancelMove(t.Context(), dead.Name); !errors.Is(err, errNoMove) {
			t.Errorf("after its end: %v", err)
		}
	})
	inAccount(t, "waiting stays with its own task", func(t *testing.T, a *account) {
		orders, dead := a.backlog(10)
		mine := a.startMove(t, MoveOptions{})
		time.Sleep(time.Minute)
		dead.SeedFrom(orders, 30)
		if err := dead.StartMove(1); err != nil {
			t.Fatal(err)
		}
		if last, _ := a.waitMove(t, mine); last.Moved != 10 {
			t.Errorf("got %+v", last)
		}
	})
	inAccount(t, "waiting outlasts faults, and its end stops nothing", func(t *testing.T, a *account) {
		orders, _ := a.backlog(100)
		move := a.startMove(t, MoveOptions{Rate: 1})
		a.FailNext("sqs:ListMessageMoveTasks", 6, sandbox.Fault{Err: sandbox.ErrInternal})
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
		defer cancel()
		last, err := a.engine.WaitMove(ctx, move, WaitMoveOptions{})
		time.Sleep(time.Minute)
		if !errors.Is(err, context.DeadlineExceeded) || last.Moved < 45 || orders.Len() != 100 {
			t.Errorf("got %+v, %v", last, err)
		}
	})
	inAccount(t, "denied optional calls block nothing", func(t *testing.T, a *account) {
		a.backlog(10)
		a.Deny("sqs:ListMessageMoveTasks", "sqs:ListDeadLetterSourceQueues")
		a.wantMoveCheck(t, MoveOptions{}, CheckUnchecked, "denied: sqs:ListMessageMoveTasks")
		move := a.startMove(t, MoveOptions{})
		if last, err := a.engine.WaitMove(t.Context(), move, WaitMoveOptions{}); err == nil || !strings.Contains(err.Error(), "goes on") || last.OK() {
			t.Errorf("got %+v, %v", last, err)
		}
	})
	inAccount(t, "a lost reply", func(t *testing.T, a *account) {
		a.backlog(100)
		a.FailNext("sqs:StartMessageMoveTask", 1, sandbox.Fault{LoseReply: true})
		if _, err := a.engine.StartMove(t.Context(), MoveOptions{Queue: "orders-dlq"}); err == nil || !strings.Contains(err.Error(), "may have started") {
			t.Errorf("got %v", err)
		}
	})
}

func (a *account) wantMoveCheck(t *testing.T, options MoveOptions, status CheckStatus, text string) {
	t.Helper()
	if options.Queue == "" {
		options.Queue = "orders-dlq"
	}
	proposal, err := a.engine.CheckMove(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	if status == CheckFailed {
		if _, err := a.engine.StartMove(t.Context(), options); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("starting gave %v, want %q", err, text)
		}
	}
	for _, check := range proposal.Checks {
		if check.Status == status && strings.Contains(check.Summary, text) && (proposal.Refusal() != nil) == (status == CheckFailed) {
			return
		}
	}
	t.Errorf("no %s check with %q in %+v", status, text, proposal.Checks)
}

func TestMoveChecks(t *testing.T) {
	inAccount(t, "why a task cannot work", func(t *testing.T, a *account) {
		orders, dead := a.backlog(10)
		a.CreatePair("pay.fifo")
		topic := a.CreateTopic("events", sandbox.TopicOptions{})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: orders, DeadLetter: a.filled("undelivered", 1)})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: a.filled("billing", 0), DeadLetter: dead})
		far := a.CreateQueue("far", sandbox.QueueOptions{Region: "eu-west-1"})
		dead.Hold(3, time.Hour)

		a.wantMoveCheck(t, MoveOptions{Queue: "undelivered", To: "orders"}, CheckFailed, "undlq redrive undelivered")
		a.wantMoveCheck(t, MoveOptions{To: dead.URL}, CheckFailed, "its own destination")
		a.wantMoveCheck(t, MoveOptions{To: far.ARN}, CheckFailed, "undlq redrive orders-dlq --to "+far.ARN)
		a.wantMoveCheck(t, MoveOptions{To: "pay.fifo"}, CheckFailed, "standard queue to a FIFO")
		a.wantMoveCheck(t, MoveOptions{Queue: "pay-dlq.fifo", To: "orders"}, CheckFailed, "--allow-reorder")
		a.wantMoveCheck(t, MoveOptions{}, CheckWarning, "also fed by SNS: billing")
		a.wantMoveCheck(t, MoveOptions{}, CheckWarning, "about 3 messages are hidden")
		for _, options := range []MoveOptions{{Rate: 501}, {Rate: -1}, {To: topic.ARN}} {
			options.Queue = dead.Name
			if _, err := a.engine.StartMove(t.Context(), options); !errors.As(err, new(*UsageError)) {
				t.Errorf("%+v: got %v", options, err)
			}
		}
		if calls := a.Calls("sqs:StartMessageMoveTask", "sqs:ReceiveMessage"); calls != 0 {
			t.Errorf("checking made %d calls that change something", calls)
		}
	})
	inAccount(t, "the ledger", func(t *testing.T, a *account) {
		orders, dead := a.backlog(1)
		ctx := t.Context()
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		ledger, err := a.engine.openLedger(ctx, "", false)
		check(err)
		defer func() { check(ledger.Close()) }()
		owner, err := ledger.Join(ctx, idempotency.OwnerOptions{Run: "run-1", Queue: dead.ARN, Silence: time.Minute})
		check(err)
		a.wantMoveCheck(t, MoveOptions{Force: true}, CheckFailed, "run-1")

		entries, err := ledger.Lookup(ctx, []idempotency.Query{{Key: idempotency.Key{Queue: dead.ARN, ID: dead.Messages()[0].ID}}})
		check(err)
		_, err = owner.Claim(ctx, []idempotency.Intent{{Entry: entries[0], InQueue: true, Send: idempotency.Send{Kind: idempotency.Move, Destination: orders.ARN}}})
		check(err)
		time.Sleep(time.Hour)
		a.wantMoveCheck(t, MoveOptions{}, CheckFailed, "in doubt")
		a.startMove(t, MoveOptions{Force: true})
	})
	inAccount(t, "read-only, however the queue is named", func(t *testing.T, a *account) {
		_, dead := a.backlog(100)
		a.engine.options.Config = Config{Queues: map[string]QueueConfig{dead.Name: {ReadOnly: true}}}
		a.wantMoveCheck(t, MoveOptions{}, CheckFailed, "read-only")
		if err := dead.StartMove(1); err != nil {
			t.Fatal(err)
		}
		_, startErr := a.engine.StartMove(t.Context(), MoveOptions{Queue: dead.URL})
		_, cancelErr := a.engine.CancelMove(t.Context(), dead.URL)
		if !errors.Is(startErr, ErrReadOnly) || !errors.Is(cancelErr, ErrReadOnly) || a.Calls("sqs:StartMessageMoveTask", "sqs:CancelMessageMoveTask") != 0 {
			t.Errorf("got %v and %v", startErr, cancelErr)
		}
	})
}
