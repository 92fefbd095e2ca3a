package queues

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/dlq/internal/workspace/workspacetest"
	"github.com/undlq/undlq/internal/sandbox"
)

func list(t *testing.T, a *workspacetest.Account, options dlqtype.ListOptions) []dlqtype.Queue {
	t.Helper()
	queues, err := List(t.Context(), a.WS, options)
	if err != nil {
		t.Fatal(err)
	}
	return queues
}

func listedAs(queues []dlqtype.Queue) string {
	var rows []string
	for _, q := range queues {
		rows = append(rows, fmt.Sprintf("%s %d+%d %q", q.Name, q.Visible, q.InFlight, q.Feeders))
	}
	return strings.Join(rows, "\n")
}

func oneOfEachFeeder(a *workspacetest.Account) {
	orders, dead := a.CreatePair("orders")
	dead.SeedFrom(orders, 9)
	dead.Hold(2, time.Hour)
	a.CreateQueue("refunds", sandbox.QueueOptions{DeadLetter: dead})
	a.CreateTopic("events", sandbox.TopicOptions{}).Subscribe(sandbox.SubscriptionOptions{Queue: orders, DeadLetter: a.Filled("undelivered", 5)})
	f := a.CreateFunction("resize", sandbox.FunctionOptions{DeadLetterARN: a.Filled("async", 4).ARN, OnFailureARN: a.Filled("records", 3).ARN})
	f.Map("arn:aws:kinesis:us-east-1:123456789012:stream/s", sandbox.MappingOptions{OnFailureARN: a.Filled("pointers", 2).ARN})
	a.Bus("shop").PutRule("placed", sandbox.Target{ARN: orders.ARN, DeadLetterARN: a.Filled("missed", 0).ARN})
	a.Filled("submit_error", 1)
	a.Filled("unused-dlq", 0)
	a.Filled("dlq-reports", 50)
}

func TestList(t *testing.T) {
	workspacetest.Run(t, "every kind of feeder, worst first", func(t *testing.T, a *workspacetest.Account) {
		oneOfEachFeeder(a)
		a.SetConditions(sandbox.Conditions{PageSize: 2, Latency: 20 * time.Millisecond})
		var partial [][]dlqtype.Queue
		got := list(t, a, dlqtype.ListOptions{Partial: func(queues []dlqtype.Queue) { partial = append(partial, queues) }})
		want := `orders-dlq 7+2 ["orders" "refunds"]
undelivered 5+0 ["SNS: orders"]
async 4+0 ["Lambda: resize"]
records 3+0 ["Lambda: resize"]
pointers 2+0 ["Lambda: resize"]
submit_error 1+0 []
missed 0+0 ["EventBridge: placed"]`
		if listedAs(got) != want || listedAs(partial[len(partial)-1]) != want {
			t.Errorf("got\n%s\nwant\n%s", listedAs(got), want)
		}
		if got[0].FedBy[0] != a.Queue("orders").ARN || got[0].Alarm != dlqtype.AlarmNone || a.Warnings != "" || a.Calls("sqs:ReceiveMessage") != 0 {
			t.Errorf("got %+v, with the warnings %q", got[0], a.Warnings)
		}
		if all := list(t, a, dlqtype.ListOptions{All: true}); len(all) != 11 {
			t.Errorf("all:\n%s", listedAs(all))
		}
	})
	workspacetest.Run(t, "optional calls denied", func(t *testing.T, a *workspacetest.Account) {
		oneOfEachFeeder(a)
		a.Hook(func(c sandbox.Call) *sandbox.Fault {
			if !strings.HasPrefix(c.Action, "sqs:") || c.Resource == a.Queue("refunds").ARN {
				return &sandbox.Fault{Err: sandbox.ErrDenied}
			}
			return nil
		})
		got := list(t, a, dlqtype.ListOptions{})
		if listedAs(got) != "orders-dlq 7+2 [\"orders\"]\nsubmit_error 1+0 []" || got[0].Alarm != dlqtype.AlarmUnchecked {
			t.Errorf("got %+v", got)
		}
		for _, want := range []string{"refunds is not listed", "denied: sns:", "denied: lambda:ListFunctions", "denied: events:", "denied: cloudwatch:DescribeAlarms"} {
			if strings.Count(a.Warnings, want) != 1 {
				t.Errorf("%q is not once in\n%s", want, a.Warnings)
			}
		}
		a.Deny("sqs:GetQueueAttributes")
		if _, err := List(t.Context(), a.WS, dlqtype.ListOptions{}); err == nil || !strings.Contains(err.Error(), "sqs:GetQueueAttributes") {
			t.Errorf("with no queue readable: %v", err)
		}
	})
	workspacetest.Run(t, "more queues than a page, and functions than the wait allows", func(t *testing.T, a *workspacetest.Account) {
		const pairs = 550
		for i := range pairs {
			a.CreatePair(fmt.Sprint("q", i))
		}
		for i := range 100 {
			a.CreateFunction(fmt.Sprintf("f%03d", i), sandbox.FunctionOptions{})
		}
		a.CreateFunction("last", sandbox.FunctionOptions{OnFailureARN: a.Filled("records", 1).ARN})
		if got := list(t, a, dlqtype.ListOptions{}); len(got) != pairs || !strings.Contains(a.Warnings, "on-failure destinations checked only in part") {
			t.Errorf("%d queues, and the warnings %q", len(got), a.Warnings)
		}
		if calls := a.Calls(); calls > 2*pairs+100 {
			t.Errorf("too many calls: %v", a.CallCounts())
		}
		if got := list(t, a, dlqtype.ListOptions{Thorough: true}); got[0].Name != "records" {
			t.Errorf("a thorough list began with %+v", got[0])
		}
	})
	workspacetest.Run(t, "trend, alarm and first expiry", func(t *testing.T, a *workspacetest.Account) {
		oneOfEachFeeder(a)
		growing, old := a.Queue("records"), a.Queue("pointers")
		a.PutMetric(growing.ARN, "ApproximateNumberOfMessagesVisible", 0, 10, 20, 30)
		a.PutAlarm(sandbox.Alarm{Name: "depth", ResourceARN: growing.ARN, Metric: "ApproximateNumberOfMessagesVisible"})
		old.Seed(sandbox.Message{Body: "x", SentAt: time.Now().Add(-95 * time.Hour)})
		snapshot, err := scan.Peek(t.Context(), a.WS, dlqtype.PeekOptions{Source: old.Name})
		if err != nil {
			t.Fatal(err)
		}
		if err := snapshot.Close(); err != nil {
			t.Fatal(err)
		}
		got := list(t, a, dlqtype.ListOptions{})
		if left := time.Until(got[0].FirstExpiry); got[0].Name != old.Name || left > time.Hour || left < 58*time.Minute {
			t.Errorf("first: %+v", got[0])
		}
		if q := got[1]; q.Name != growing.Name || !slices.Equal(q.Trend, []float64{0, 10, 20, 30}) || q.Growth < 1 || q.Alarm != dlqtype.AlarmFiring || !q.FirstExpiry.IsZero() {
			t.Errorf("second: %+v", q)
		}
	})
	workspacetest.Run(t, "refreshing depths", func(t *testing.T, a *workspacetest.Account) {
		oneOfEachFeeder(a)
		before := list(t, a, dlqtype.ListOptions{})
		a.Queue("async").Delete()
		a.Queue("missed").SeedFrom(a.Queue("orders"), 30)
		a.ResetCalls()
		got, err := RefreshDepths(t.Context(), a.WS, before)
		if err != nil || len(got) != 6 || listedAs(got[:1]) != `missed 30+0 ["EventBridge: placed"]` || a.Calls() != 7 || before[0].Name != "orders-dlq" {
			t.Errorf("after %d calls: %v\n%s", a.Calls(), err, listedAs(got))
		}
		if names, err := Names(t.Context(), a.WS, "ord"); err != nil || !slices.Equal(names, []string{"orders", "orders-dlq"}) {
			t.Errorf("names: %q, %v", names, err)
		}
	})
}

func TestWorstFirst(t *testing.T) {
	now := time.Now()
	want := []dlqtype.Queue{
		{Name: "expires in an hour", Visible: 1, FirstExpiry: now.Add(time.Hour)},
		{Name: "expires today", Visible: 5, FirstExpiry: now.Add(20 * time.Hour)},
		{Name: "growing", Visible: 20, Growth: 3},
		{Name: "deep", InFlight: 900, FirstExpiry: now.Add(72 * time.Hour)},
		{Name: "shallow", Visible: 2},
		{Name: "drained", Growth: 3},
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	if sortWorstFirst(got); listedAs(got) != listedAs(want) {
		t.Errorf("got\n%s", listedAs(got))
	}
}

func BenchmarkList(b *testing.B) {
	sb := sandbox.New()
	defer sb.Close()
	for i := range 500 {
		sb.CreatePair(fmt.Sprint("q", i))
	}
	sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
	for b.Loop() {
		ws, err := workspace.New(dlqtype.Options{AWS: sb.Config(), StateDir: b.TempDir()})
		if err != nil {
			b.Fatal(err)
		}
		if queues, err := List(b.Context(), ws, dlqtype.ListOptions{}); err != nil || len(queues) != 500 {
			b.Fatalf("%d queues, %v", len(queues), err)
		}
	}
}
