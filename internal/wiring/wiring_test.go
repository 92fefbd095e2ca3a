package wiring_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/wiring"
)

func withReader(t *testing.T, test func(*testing.T, *sandbox.Sandbox, *wiring.Reader)) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		test(t, sb, wiring.New(awsx.New(sb.Config())))
	})
}

func wantLen[T any](t *testing.T, what string, want int) func([]T, error) []T {
	return func(got []T, err error) []T {
		t.Helper()
		if err != nil || len(got) != want {
			t.Fatalf("%s: got %d, %v; want %d", what, len(got), err, want)
		}
		return got
	}
}

func TestEveryListingFollowsItsPages(t *testing.T) {
	withReader(t, func(t *testing.T, sb *sandbox.Sandbox, r *wiring.Reader) {
		const n = 5
		sb.SetConditions(sandbox.Conditions{PageSize: 2})
		dead := sb.CreateQueue("dead", sandbox.QueueOptions{})
		first := sb.CreateTopic("first", sandbox.TopicOptions{})
		for i := range n {
			name := fmt.Sprint("n", i)
			queue := sb.CreateQueue(name, sandbox.QueueOptions{DeadLetter: dead})
			first.Subscribe(sandbox.SubscriptionOptions{Queue: queue, DeadLetter: dead, Raw: true})
			sb.CreateTopic(name, sandbox.TopicOptions{}).Subscribe(sandbox.SubscriptionOptions{Queue: queue})
			sb.CreateFunction(name, sandbox.FunctionOptions{OnFailureARN: dead.ARN}).Map(dead.ARN, sandbox.MappingOptions{Disabled: i > 0})
			sb.Bus(name).PutRule("r", slices.Repeat([]sandbox.Target{{ARN: queue.ARN, DeadLetterARN: dead.ARN}}, 3)...)
			sb.Bus("default").PutRule(name, sandbox.Target{ARN: queue.ARN})
		}
		ctx := t.Context()
		described, err := r.Queue(ctx, "dead")
		if err != nil {
			t.Fatal(err)
		}
		wantLen[string](t, "queues", n)(r.QueueURLs(ctx, "n"))
		if sources := wantLen[string](t, "sources", n)(r.SourceQueues(ctx, described)); sources[0] != sb.Queue("n0").ARN {
			t.Errorf("sources: %q", sources)
		}
		if s := wantLen[wiring.Subscription](t, "one topic", n)(r.Subscriptions(ctx, first.ARN))[n-1]; !s.Raw || s.DeadLetterARN != dead.ARN {
			t.Errorf("subscription: %+v", s)
		}
		wantLen[wiring.Subscription](t, "all topics", 2*n)(r.AllSubscriptions(ctx, ""))
		wantLen[wiring.Subscription](t, "own", 2*n)(r.OwnSubscriptions(ctx, ""))
		wantLen[wiring.FailureDestination](t, "destinations", n)(r.AllFailureDestinations(ctx, ""))
		wantLen[wiring.Target](t, "targets", 4*n)(r.AllTargets(ctx, ""))
		mappings := wantLen[wiring.Mapping](t, "mappings", n)(r.Mappings(ctx, dead.ARN))
		if disabled := slices.DeleteFunc(slices.Clone(mappings), wiring.Mapping.Enabled); len(disabled) != n-1 {
			t.Errorf("mappings: %+v", mappings)
		}
	})
}

func TestPlaceholdersAreNotAskedAboutAndSecretsAreMasked(t *testing.T) {
	withReader(t, func(t *testing.T, sb *sandbox.Sandbox, r *wiring.Reader) {
		topic := sb.CreateTopic("events", sandbox.TopicOptions{})
		for i := range 3 {
			topic.Subscribe(sandbox.SubscriptionOptions{Protocol: "https", Endpoint: "https://ops:secret@example.com/?key=secret", Pending: i == 1, Deleted: i == 2})
		}
		rows := wantLen[wiring.Subscription](t, "rows", 3)(r.Subscriptions(t.Context(), topic.ARN))
		if !rows[0].Confirmed() || !rows[1].Pending() || !rows[2].Deleted() || rows[1].Confirmed() || rows[2].Confirmed() {
			t.Errorf("rows: %+v", rows)
		}
		if calls := sb.Calls("sns:GetSubscriptionAttributes"); calls != 1 || strings.Contains(fmt.Sprint(rows), "secret") {
			t.Errorf("%d calls for %+v", calls, rows)
		}
	})
}

func TestAWalkGoesOnPastAFailure(t *testing.T) {
	withReader(t, func(t *testing.T, sb *sandbox.Sandbox, r *wiring.Reader) {
		for _, name := range []string{"denied", "gone", "open"} {
			sb.CreateTopic(name, sandbox.TopicOptions{}).Subscribe(sandbox.SubscriptionOptions{Protocol: "email", Endpoint: name + "@example.com"})
		}
		sb.Deny("sns:ListSubscriptions")
		sb.Hook(func(c sandbox.Call) *sandbox.Fault {
			return map[string]*sandbox.Fault{
				"denied": {Err: sandbox.ErrDenied}, "gone": {Err: &sandbox.Error{Status: 404, Code: "NotFound"}},
			}[awsx.Name(c.Resource)]
		})
		if rows, err := r.OwnSubscriptions(t.Context(), ""); len(rows) != 1 || !awsx.IsDenied(err) {
			t.Errorf("got %+v, %v", rows, err)
		}
	})
}

func TestNoSecondExceedsAQuota(t *testing.T) {
	withReader(t, func(t *testing.T, sb *sandbox.Sandbox, r *wiring.Reader) {
		const region, topics, quota = "sa-east-1", 100, 30
		for i := range topics {
			sb.CreateTopic(fmt.Sprint("t", i), sandbox.TopicOptions{Region: region}).Subscribe(sandbox.SubscriptionOptions{Protocol: "sms", Endpoint: "+15550100"})
		}
		var mu sync.Mutex
		times := map[string][]time.Time{}
		sb.Hook(func(c sandbox.Call) *sandbox.Fault {
			mu.Lock()
			defer mu.Unlock()
			times[c.Action] = append(times[c.Action], time.Now())
			return nil
		})
		wantLen[wiring.Subscription](t, "rows", topics)(r.AllSubscriptions(t.Context(), region))
		for action, at := range times {
			for i := quota; i < len(at); i++ {
				if at[i].Sub(at[i-quota]) < time.Second {
					t.Fatalf("%s: more than %d calls in a second", action, quota)
				}
			}
		}
	})
}

func TestAnswersAreSharedAndExpire(t *testing.T) {
	withReader(t, func(t *testing.T, sb *sandbox.Sandbox, r *wiring.Reader) {
		sb.SetConditions(sandbox.Conditions{Latency: time.Second})
		impatient, cancel := context.WithTimeout(t.Context(), time.Second/4)
		defer cancel()
		var all sync.WaitGroup
		all.Go(func() {
			if _, err := r.Topics(impatient, ""); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the caller who gave up got %v", err)
			}
		})
		synctest.Wait()
		for range 20 {
			all.Go(func() {
				if _, err := r.Topics(t.Context(), ""); err != nil {
					t.Errorf("a caller who waited got %v", err)
				}
			})
		}
		all.Wait()
		if calls := sb.Calls(); calls > 2 {
			t.Errorf("%d calls", calls)
		}
		sb.CreateTopic("new", sandbox.TopicOptions{})
		wantLen[string](t, "remembered", 0)(r.Topics(t.Context(), sandbox.Region))
		time.Sleep(wiring.Freshness)
		wantLen[string](t, "expired", 1)(r.Topics(t.Context(), ""))

		r.Forget()
		allow := sb.Deny("sns:ListTopics")
		if _, err := r.Topics(t.Context(), ""); !awsx.IsDenied(err) {
			t.Errorf("got %v", err)
		}
		allow()
		time.Sleep(wiring.Freshness / 10)
		wantLen[string](t, "allowed again", 1)(r.Topics(t.Context(), ""))
	})
}
