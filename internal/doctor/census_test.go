package doctor_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/sandbox"
)

func (s *shop) census(topic string) *doctor.Census {
	s.t.Helper()
	census, err := s.doctor().Census(s.t.Context(), topic)
	if err != nil {
		s.t.Fatal(err)
	}
	return census
}

func TestCensusFlagsEveryPageWithThreePermissions(t *testing.T) {
	inShop(t, func(s *shop) {
		const filter = `{"a": ["b"]}`
		s.SetConditions(sandbox.Conditions{PageSize: 2})
		s.CreateTopic("empty", sandbox.TopicOptions{})
		other := s.CreateTopic("other", sandbox.TopicOptions{})
		other.Subscribe(subscriber{Protocol: "https", Endpoint: "https://ops:hunter2@example.com/", Filter: filter})
		s.subscribe(subscriber{Protocol: "email", Endpoint: "pending", Pending: true})
		s.subscribe(subscriber{Protocol: "email", Endpoint: "deleted", Deleted: true})
		s.subscribe(subscriber{Protocol: "sqs", Endpoint: "empty filter", Filter: "{ }"})
		s.subscribe(subscriber{Protocol: "sqs", Endpoint: "body", Filter: filter, FilterScope: "MessageBody", Raw: true})
		s.subscribe(subscriber{Protocol: "sqs", Endpoint: "fine", Filter: filter})

		census := s.census("")
		flagged := map[string]string{}
		for _, row := range census.Flagged {
			flagged[row.Endpoint] = fmt.Sprint(row.Flags)
		}
		if diff := cmp.Diff(map[string]string{
			s.orders.ARN: "[no_filter]", "pending": "[pending]", "deleted": "[deleted]", "empty filter": "[no_filter]",
			"body": "[body_scope raw]", "https://ops:****@example.com/": "[no_dlq]",
		}, flagged); diff != "" {
			t.Error(diff)
		}
		if census.Topics != 3 || census.Subscriptions != 7 || len(census.Rows) != 7 || !maps.Equal(census.Protocols, map[string]int{"sqs": 4, "email": 2, "https": 1}) {
			t.Errorf("got %+v", census)
		}
		if diff := cmp.Diff(map[string]int{"sns:ListTopics": 2, "sns:ListSubscriptionsByTopic": 5, "sns:GetSubscriptionAttributes": 5}, s.CallCounts()); diff != "" {
			t.Error(diff)
		}
		if one := s.census("other"); one.Topics != 1 || one.Subscriptions != 1 || strings.Contains(asJSON(t, one), "hunter2") {
			t.Errorf("got %+v", one)
		}
	})
}

func TestCensusGoesOnPastWhatIsDeniedOrVanishes(t *testing.T) {
	inShop(t, func(s *shop) {
		denied, vanishing, veiled := s.CreateTopic("denied", sandbox.TopicOptions{}), s.CreateTopic("vanishing", sandbox.TopicOptions{}), s.CreateTopic("veiled", sandbox.TopicOptions{})
		hidden := veiled.Subscribe(subscriber{Queue: s.orders})
		s.Fail("sns:ListTopics", sandbox.Fault{Then: vanishing.Delete})
		s.Hook(func(c sandbox.Call) *sandbox.Fault {
			return pick(c.Resource == denied.ARN || (c.Resource == veiled.ARN && c.Operation == "GetSubscriptionAttributes"), &sandbox.Fault{Err: sandbox.ErrDenied}, nil)
		})
		census := s.census("")
		if diff := cmp.Diff([]doctor.Skipped{
			{Resource: denied.ARN, Reason: "denied: sns:ListSubscriptionsByTopic"},
			{Resource: vanishing.ARN, Reason: "deleted while the list was read"},
			{Resource: hidden.ARN, Reason: "denied: sns:GetSubscriptionAttributes"},
		}, census.Skipped); diff != "" {
			t.Error(diff)
		}
		if census.Subscriptions != 2 || len(census.Flagged) != 1 || census.Rows[1].Unchecked == "" {
			t.Errorf("got %+v", census)
		}
		for _, topic := range []string{"denied", "nope"} {
			if _, err := s.doctor().Census(s.t.Context(), topic); err == nil {
				t.Errorf("the census of %s did not fail", topic)
			}
		}
	})
}

func crowd(sb *sandbox.Sandbox, region string, topics, each int) {
	for i := range topics {
		topic := sb.CreateTopic(fmt.Sprint("topic-", i), sandbox.TopicOptions{Region: region})
		for j := range each {
			topic.Subscribe(subscriber{Protocol: "https", Endpoint: fmt.Sprint("https://example.com/", j)})
		}
	}
}

func TestCensusKeepsWithinSNSsRates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const region, quota = "eu-north-1", 30
		sb := sandbox.New()
		defer sb.Close()
		crowd(sb, region, 80, 2)
		var mu sync.Mutex
		times := map[string][]time.Time{}
		sb.Hook(func(c sandbox.Call) *sandbox.Fault {
			mu.Lock()
			defer mu.Unlock()
			times[c.Action] = append(times[c.Action], time.Now())
			return nil
		})
		settings := sb.Config()
		settings.Region = region
		if census, err := doctor.New(settings).Census(t.Context(), ""); err != nil || census.Subscriptions != 160 {
			t.Fatalf("got %+v, %v", census, err)
		}
		for action, at := range times {
			slices.SortFunc(at, time.Time.Compare)
			for i := quota; i < len(at); i++ {
				if at[i].Sub(at[i-quota]) < time.Second {
					t.Fatalf("%s was called over %d times in a second", action, quota)
				}
			}
		}
	})
}

// BenchmarkCensus walks 1,000 subscriptions at 20 ms a call, beside the same calls made one after another.
func BenchmarkCensus(b *testing.B) {
	for _, topics := range []int{1, 10, 50} {
		b.Run(fmt.Sprint(topics, "-topics"), func(b *testing.B) {
			sb := sandbox.New()
			defer sb.Close()
			crowd(sb, sandbox.Region, topics, 1000/topics)
			sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
			start := time.Now()
			if n, err := walkSerially(b.Context(), sns.NewFromConfig(sb.Config())); n != 1000 || err != nil {
				b.Fatal(n, err)
			}
			serial := time.Since(start)
			for b.Loop() {
				if census, err := doctor.New(sb.Config()).Census(b.Context(), ""); err != nil || census.Subscriptions != 1000 || len(census.Skipped) > 0 {
					b.Fatal(census, err)
				}
			}
			b.ReportMetric(serial.Seconds(), "serial-s")
			b.ReportMetric(float64(b.N)*serial.Seconds()/b.Elapsed().Seconds(), "times-as-fast")
		})
	}
}

func walkSerially(ctx context.Context, client *sns.Client) (n int, err error) {
	topics, err := client.ListTopics(ctx, &sns.ListTopicsInput{})
	if err != nil {
		return 0, err
	}
	for _, topic := range topics.Topics {
		for pages := sns.NewListSubscriptionsByTopicPaginator(client, &sns.ListSubscriptionsByTopicInput{TopicArn: topic.TopicArn}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return n, err
			}
			for _, row := range page.Subscriptions {
				if _, err := client.GetSubscriptionAttributes(ctx, &sns.GetSubscriptionAttributesInput{SubscriptionArn: row.SubscriptionArn}); err != nil {
					return n, err
				}
				n++
			}
		}
	}
	return n, nil
}
