package queues

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/sandbox"
)

// account is an engine on an empty sandbox, for tests that read no messages.
type account struct {
	*sandbox.Sandbox
	ws *workspace.Workspace

	mu       sync.Mutex
	warnings string
}

func inAccount(t *testing.T, name string, test func(*testing.T, *account)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			a := &account{Sandbox: sandbox.New()}
			defer a.Close()
			var err error
			a.ws, err = workspace.New(dlqtype.Options{AWS: a.Config(), StateDir: t.TempDir(), Warn: func(text string) {
				a.mu.Lock()
				defer a.mu.Unlock()
				a.warnings += text + "\n"
			}})
			if err != nil {
				t.Fatal(err)
			}
			test(t, a)
		})
	})
}

func (a *account) filled(name string, depth int) *sandbox.Queue {
	queue := a.CreateQueue(name, sandbox.QueueOptions{})
	queue.SeedN(depth, func(int) sandbox.Message { return sandbox.Message{Body: "x"} })
	return queue
}

func (a *account) list(t *testing.T, options dlqtype.ListOptions) []dlqtype.Queue {
	t.Helper()
	queues, err := List(t.Context(), a.ws, options)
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

func (a *account) oneOfEachFeeder() {
	orders, dead := a.CreatePair("orders")
	dead.SeedFrom(orders, 9)
	dead.Hold(2, time.Hour)
	a.CreateQueue("refunds", sandbox.QueueOptions{DeadLetter: dead})
	a.CreateTopic("events", sandbox.TopicOptions{}).Subscribe(sandbox.SubscriptionOptions{Queue: orders, DeadLetter: a.filled("undelivered", 5)})
	f := a.CreateFunction("resize", sandbox.FunctionOptions{DeadLetterARN: a.filled("async", 4).ARN, OnFailureARN: a.filled("records", 3).ARN})
	f.Map("arn:aws:kinesis:us-east-1:123456789012:stream/s", sandbox.MappingOptions{OnFailureARN: a.filled("pointers", 2).ARN})
	a.Bus("shop").PutRule("placed", sandbox.Target{ARN: orders.ARN, DeadLetterARN: a.filled("missed", 0).ARN})
	a.filled("submit_error", 1)
	a.filled("unused-dlq", 0)
	a.filled("dlq-reports", 50)
}

func TestList(t *testing.T) {
	inAccount(t, "every kind of feeder, worst first", func(t *testing.T, a *account) {
		a.oneOfEachFeeder()
		a.SetConditions(sandbox.Conditions{PageSize: 2, Latency: 20 * time.Millisecond})
		var partial [][]dlqtype.Queue
		got := a.list(t, dlqtype.ListOptions{Partial: func(queues []dlqtype.Queue) { partial = append(partial, queues) }})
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
		if got[0].FedBy[0] != a.Queue("orders").ARN || got[0].Alarm != dlqtype.AlarmNone || a.warnings != "" || a.Calls("sqs:ReceiveMessage") != 0 {
			t.Errorf("got %+v, with the warnings %q", got[0], a.warnings)
		}
		if all := a.list(t, dlqtype.ListOptions{All: true}); len(all) != 11 {
			t.Errorf("all:\n%s", listedAs(all))
		}
	})
	inAccount(t, "optional calls denied", func(t *testing.T, a *account) {
		a.oneOfEachFeeder()
		a.Hook(func(c sandbox.Call) *sandbox.Fault {
			if !strings.HasPrefix(c.Action, "sqs:") || c.Resource == a.Queue("refunds").ARN {
				return &sandbox.Fault{Err: sandbox.ErrDenied}
			}
			return nil
		})
		got := a.list(t, dlqtype.ListOptions{})
		if listedAs(got) != "orders-dlq 7+2 [\"orders\"]\nsubmit_error 1+0 []" || got[0].Alarm != dlqtype.AlarmUnchecked {
			t.Errorf("got %+v", got)
		}
		for _, want := range []string{"refunds is not listed", "denied: sns:", "denied: lambda:ListFunctions", "denied: events:", "denied: cloudwatch:DescribeAlarms"} {
			if strings.Count(a.warnings, want) != 1 {
				t.Errorf("%q is not once in\n%s", want, a.warnings)
			}
		}
		a.Deny("sqs:GetQueueAttributes")
		if _, err := List(t.Context(), a.ws, dlqtype.ListOptions{}); err == nil || !strings.Contains(err.Error(), "sqs:GetQueueAttributes") {
			t.Errorf("with no queue readable: %v", err)
		}
	})
	inAccount(t, "more queues than a page, and functions than the wait allows", func(t *testing.T, a *account) {
		const pairs = 550
		for i := range pairs {
			a.CreatePair(fmt.Sprint("q", i))
		}
		for i := range 100 {
			a.CreateFunction(fmt.Sprintf("f%03d", i), sandbox.FunctionOptions{})
		}
		a.CreateFunction("last", sandbox.FunctionOptions{OnFailureARN: a.filled("records", 1).ARN})
		if got := a.list(t, dlqtype.ListOptions{}); len(got) != pairs || !strings.Contains(a.warnings, "on-failure destinations checked only in part") {
			t.Errorf("%d queues, and the warnings %q", len(got), a.warnings)
		}
		if calls := a.Calls(); calls > 2*pairs+100 {
			t.Errorf("too many calls: %v", a.CallCounts())
		}
		if got := a.list(t, dlqtype.ListOptions{Thorough: true}); got[0].Name != "records" {
			t.Errorf("a thorough list began with %+v", got[0])
		}
	})
	inAccount(t, "trend, alarm and first expiry", func(t *testing.T, a *account) {
		a.oneOfEachFeeder()
		growing, old := a.Queue("records"), a.Queue("pointers")
		a.PutMetric(growing.ARN, "ApproximateNumberOfMessagesVisible", 0, 10, 20, 30)
		a.PutAlarm(sandbox.Alarm{Name: "depth", ResourceARN: growing.ARN, Metric: "ApproximateNumberOfMessagesVisible"})
		old.Seed(sandbox.Message{Body: "x", SentAt: time.Now().Add(-95 * time.Hour)})
		snapshot, err := scan.Peek(t.Context(), a.ws, dlqtype.PeekOptions{Source: old.Name})
		if err != nil {
			t.Fatal(err)
		}
		if err := snapshot.Close(); err != nil {
			t.Fatal(err)
		}
		got := a.list(t, dlqtype.ListOptions{})
		if left := time.Until(got[0].FirstExpiry); got[0].Name != old.Name || left > time.Hour || left < 58*time.Minute {
			t.Errorf("first: %+v", got[0])
		}
		if q := got[1]; q.Name != growing.Name || !slices.Equal(q.Trend, []float64{0, 10, 20, 30}) || q.Growth < 1 || q.Alarm != dlqtype.AlarmFiring || !q.FirstExpiry.IsZero() {
			t.Errorf("second: %+v", q)
		}
	})
	inAccount(t, "refreshing depths", func(t *testing.T, a *account) {
		a.oneOfEachFeeder()
		before := a.list(t, dlqtype.ListOptions{})
		a.Queue("async").Delete()
		a.Queue("missed").SeedFrom(a.Queue("orders"), 30)
		a.ResetCalls()
		got, err := RefreshDepths(t.Context(), a.ws, before)
		if err != nil || len(got) != 6 || listedAs(got[:1]) != `missed 30+0 ["EventBridge: placed"]` || a.Calls() != 7 || before[0].Name != "orders-dlq" {
			t.Errorf("after %d calls: %v\n%s", a.Calls(), err, listedAs(got))
		}
		if names, err := Names(t.Context(), a.ws, "ord"); err != nil || !slices.Equal(names, []string{"orders", "orders-dlq"}) {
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
