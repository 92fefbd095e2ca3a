package movetask

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/dlq/internal/workspace/workspacetest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

func backlog(a *workspacetest.Account, n int) (orders, dead *sandbox.Queue) {
	orders, dead = a.CreatePair("orders")
	dead.SeedFrom(orders, n)
	return orders, dead
}

func startMove(t *testing.T, a *workspacetest.Account, options dlqtype.MoveOptions) *dlqtype.Move {
	t.Helper()
	options.Queue = "orders-dlq"
	move, err := Start(t.Context(), a.WS, options)
	if err != nil {
		t.Fatal(err)
	}
	return move
}

func waitMove(t *testing.T, a *workspacetest.Account, move *dlqtype.Move) (last *dlqtype.Move, seen []dlqtype.Move) {
	t.Helper()
	last, err := Wait(t.Context(), a.WS, move, dlqtype.WaitMoveOptions{Progress: func(m dlqtype.Move) { seen = append(seen, m) }})
	if err != nil {
		t.Fatal(err)
	}
	return last, seen
}

func TestMoveTask(t *testing.T) {
	workspacetest.Run(t, "live progress, and no wait once the queue is empty", func(t *testing.T, a *workspacetest.Account) {
		orders, _ := backlog(a, 100)
		last, seen := waitMove(t, a, startMove(t, a, dlqtype.MoveOptions{Rate: 10}))
		if !last.OK() || last.Moved != 100 || orders.Len() != 100 || len(last.Advice) != 0 || len(seen) > 12 {
			t.Errorf("got %+v after %d looks", last, len(seen))
		}
		if mid := seen[5]; !mid.Active() || mid.Total != 100 || mid.Speed < 9 || mid.Speed > 10 || mid.TimeLeft != 5*time.Second {
			t.Errorf("halfway: %+v", mid)
		}
	})
	workspacetest.Run(t, "lagging counts get time", func(t *testing.T, a *workspacetest.Account) {
		backlog(a, 20)
		a.SetConditions(sandbox.Conditions{CountLag: 45 * time.Second})
		last, seen := waitMove(t, a, startMove(t, a, dlqtype.MoveOptions{}))
		if !last.OK() || last.Rechecking || !seen[10].Rechecking {
			t.Errorf("got %+v", last)
		}
	})
	workspacetest.Run(t, "completed with messages left", func(t *testing.T, a *workspacetest.Account) {
		_, dead := backlog(a, 20)
		dead.Hold(5, time.Hour)
		last, _ := waitMove(t, a, startMove(t, a, dlqtype.MoveOptions{}))
		if last.OK() || last.Status != dlqtype.MoveCompleted || last.Remaining != 5 || !strings.Contains(fmt.Sprint(last.Advice), "About 5 messages are still") {
			t.Errorf("got %+v", last)
		}
	})
	workspacetest.Run(t, "a message of no known source", func(t *testing.T, a *workspacetest.Account) {
		_, dead := backlog(a, 0)
		dead.Seed(sandbox.Message{Body: "sent directly"})
		last, _ := waitMove(t, a, startMove(t, a, dlqtype.MoveOptions{}))
		if last.Status != dlqtype.MoveFailed || last.Remaining != 1 || !strings.Contains(fmt.Sprint(last.Advice), "undlq redrive orders-dlq") {
			t.Errorf("got %+v", last)
		}
		wantMoveCheck(t, a, dlqtype.MoveOptions{}, dlqtype.CheckWarning, "the last task failed")
		if last, _ := waitMove(t, a, startMove(t, a, dlqtype.MoveOptions{To: "orders"})); !last.OK() {
			t.Errorf("with a destination: %+v", last)
		}
	})
	workspacetest.Run(t, "someone else's task is shown and cancelled", func(t *testing.T, a *workspacetest.Account) {
		orders, dead := backlog(a, 100)
		a.SetConditions(sandbox.Conditions{CancelLag: 10 * time.Second})
		for _, call := range []func(context.Context, *workspace.Workspace, string) (*dlqtype.Move, error){Status, Cancel} {
			if _, err := call(t.Context(), a.WS, dead.Name); !errors.Is(err, errNoMove) {
				t.Errorf("before any task: %v", err)
			}
		}
		if err := dead.StartMove(1); err != nil {
			t.Fatal(err)
		}
		wantMoveCheck(t, a, dlqtype.MoveOptions{}, dlqtype.CheckFailed, "already has a move task")
		move, err := Cancel(t.Context(), a.WS, dead.URL)
		if err != nil || move.Status != dlqtype.MoveCancelling {
			t.Fatalf("got %+v, %v", move, err)
		}
		queue, _ := a.WS.Clients.Queue(t.Context(), dead.Name)
		if running, err := IsActive(t.Context(), a.WS, queue); !running || err != nil {
			t.Errorf("a cancelling task still moves, but got %v, %v", running, err)
		}
		if last, _ := waitMove(t, a, move); last.Status != dlqtype.MoveCancelled || last.Moved != orders.Len() || last.Moved+last.Remaining != 100 {
			t.Errorf("got %+v", last)
		}
		if _, err := Cancel(t.Context(), a.WS, dead.Name); !errors.Is(err, errNoMove) {
			t.Errorf("after its end: %v", err)
		}
	})
	workspacetest.Run(t, "waiting stays with its own task", func(t *testing.T, a *workspacetest.Account) {
		orders, dead := backlog(a, 10)
		mine := startMove(t, a, dlqtype.MoveOptions{})
		time.Sleep(time.Minute)
		dead.SeedFrom(orders, 30)
		if err := dead.StartMove(1); err != nil {
			t.Fatal(err)
		}
		if last, _ := waitMove(t, a, mine); last.Moved != 10 {
			t.Errorf("got %+v", last)
		}
	})
	workspacetest.Run(t, "waiting outlasts faults, and its end stops nothing", func(t *testing.T, a *workspacetest.Account) {
		orders, _ := backlog(a, 100)
		move := startMove(t, a, dlqtype.MoveOptions{Rate: 1})
		a.FailNext("sqs:ListMessageMoveTasks", 6, sandbox.Fault{Err: sandbox.ErrInternal})
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
		defer cancel()
		last, err := Wait(ctx, a.WS, move, dlqtype.WaitMoveOptions{})
		time.Sleep(time.Minute)
		if !errors.Is(err, context.DeadlineExceeded) || last.Moved < 45 || orders.Len() != 100 {
			t.Errorf("got %+v, %v", last, err)
		}
	})
	workspacetest.Run(t, "denied optional calls block nothing", func(t *testing.T, a *workspacetest.Account) {
		backlog(a, 10)
		a.Deny("sqs:ListMessageMoveTasks", "sqs:ListDeadLetterSourceQueues")
		wantMoveCheck(t, a, dlqtype.MoveOptions{}, dlqtype.CheckUnchecked, "denied: sqs:ListMessageMoveTasks")
		move := startMove(t, a, dlqtype.MoveOptions{})
		if last, err := Wait(t.Context(), a.WS, move, dlqtype.WaitMoveOptions{}); err == nil || !strings.Contains(err.Error(), "continues") || last.OK() {
			t.Errorf("got %+v, %v", last, err)
		}
	})
	workspacetest.Run(t, "a lost reply", func(t *testing.T, a *workspacetest.Account) {
		backlog(a, 100)
		a.FailNext("sqs:StartMessageMoveTask", 1, sandbox.Fault{LoseReply: true})
		if _, err := Start(t.Context(), a.WS, dlqtype.MoveOptions{Queue: "orders-dlq"}); err == nil || !strings.Contains(err.Error(), "may have started") {
			t.Errorf("got %v", err)
		}
	})
}

func wantMoveCheck(t *testing.T, a *workspacetest.Account, options dlqtype.MoveOptions, status dlqtype.CheckStatus, text string) {
	t.Helper()
	if options.Queue == "" {
		options.Queue = "orders-dlq"
	}
	proposal, err := Check(t.Context(), a.WS, options)
	if err != nil {
		t.Fatal(err)
	}
	if status == dlqtype.CheckFailed {
		if _, err := Start(t.Context(), a.WS, options); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("starting gave %v, want %q", err, text)
		}
	}
	for _, check := range proposal.Checks {
		if check.Status == status && strings.Contains(check.Summary, text) && (proposal.Refusal() != nil) == (status == dlqtype.CheckFailed) {
			return
		}
	}
	t.Errorf("no %s check with %q in %+v", status, text, proposal.Checks)
}

func TestMoveChecks(t *testing.T) {
	workspacetest.Run(t, "why a task cannot work", func(t *testing.T, a *workspacetest.Account) {
		orders, dead := backlog(a, 10)
		a.CreatePair("pay.fifo")
		topic := a.CreateTopic("events", sandbox.TopicOptions{})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: orders, DeadLetter: a.Filled("undelivered", 1)})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: a.Filled("billing", 0), DeadLetter: dead})
		far := a.CreateQueue("far", sandbox.QueueOptions{Region: "eu-west-1"})
		dead.Hold(3, time.Hour)

		wantMoveCheck(t, a, dlqtype.MoveOptions{Queue: "undelivered", To: "orders"}, dlqtype.CheckFailed, "undlq redrive undelivered")
		wantMoveCheck(t, a, dlqtype.MoveOptions{To: dead.URL}, dlqtype.CheckFailed, "its own destination")
		wantMoveCheck(t, a, dlqtype.MoveOptions{To: far.ARN}, dlqtype.CheckFailed, "undlq redrive orders-dlq --to "+far.ARN)
		wantMoveCheck(t, a, dlqtype.MoveOptions{To: "pay.fifo"}, dlqtype.CheckFailed, "standard queue to a FIFO")
		wantMoveCheck(t, a, dlqtype.MoveOptions{Queue: "pay-dlq.fifo", To: "orders"}, dlqtype.CheckFailed, "--allow-reorder")
		wantMoveCheck(t, a, dlqtype.MoveOptions{}, dlqtype.CheckWarning, "also fed by SNS: billing")
		wantMoveCheck(t, a, dlqtype.MoveOptions{}, dlqtype.CheckWarning, "about 3 messages are in flight")
		for _, options := range []dlqtype.MoveOptions{{Rate: 501}, {Rate: -1}, {To: topic.ARN}} {
			options.Queue = dead.Name
			if _, err := Start(t.Context(), a.WS, options); !errors.As(err, new(*dlqtype.UsageError)) {
				t.Errorf("%+v: got %v", options, err)
			}
		}
		if calls := a.Calls("sqs:StartMessageMoveTask", "sqs:ReceiveMessage"); calls != 0 {
			t.Errorf("checking made %d calls that change something", calls)
		}
	})
	workspacetest.Run(t, "the ledger", func(t *testing.T, a *workspacetest.Account) {
		orders, dead := backlog(a, 1)
		ctx := t.Context()
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		ledger, err := a.WS.OpenLedger(ctx, "", false)
		check(err)
		defer func() { check(ledger.Close()) }()
		owner, err := ledger.Join(ctx, idempotency.OwnerOptions{Run: "run-1", Queue: dead.ARN, Silence: time.Minute})
		check(err)
		wantMoveCheck(t, a, dlqtype.MoveOptions{Force: true}, dlqtype.CheckFailed, "run-1")

		entries, err := ledger.Lookup(ctx, []idempotency.Query{{Key: idempotency.Key{Queue: dead.ARN, ID: dead.Messages()[0].ID}}})
		check(err)
		_, err = owner.Claim(ctx, []idempotency.Intent{{Entry: entries[0], InQueue: true, Send: idempotency.Send{Kind: idempotency.Move, Destination: orders.ARN}}})
		check(err)
		time.Sleep(time.Hour)
		wantMoveCheck(t, a, dlqtype.MoveOptions{}, dlqtype.CheckFailed, "in doubt")
		startMove(t, a, dlqtype.MoveOptions{Force: true})
	})
	workspacetest.Run(t, "read-only, however the queue is named", func(t *testing.T, a *workspacetest.Account) {
		_, dead := backlog(a, 100)
		a.WS.Options.Config = dlqtype.Config{Queues: map[string]dlqtype.QueueConfig{dead.Name: {ReadOnly: true}}}
		wantMoveCheck(t, a, dlqtype.MoveOptions{}, dlqtype.CheckFailed, "read-only")
		if err := dead.StartMove(1); err != nil {
			t.Fatal(err)
		}
		_, startErr := Start(t.Context(), a.WS, dlqtype.MoveOptions{Queue: dead.URL})
		_, cancelErr := Cancel(t.Context(), a.WS, dead.URL)
		if !errors.Is(startErr, workspace.ErrReadOnly) || !errors.Is(cancelErr, workspace.ErrReadOnly) || a.Calls("sqs:StartMessageMoveTask", "sqs:CancelMessageMoveTask") != 0 {
			t.Errorf("got %v and %v", startErr, cancelErr)
		}
	})
}
