package demo

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/google/go-cmp/cmp"
	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/sandbox"
)

func staged(t *testing.T, options Options, test func(*testing.T, *Incident)) {
	synctest.Test(t, func(t *testing.T) {
		in, err := Start(options)
		if err != nil {
			t.Fatal(err)
		}
		defer in.Close()
		test(t, in)
	})
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func send(t *testing.T, q *sandbox.Queue, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		if _, err := q.Send(sandbox.Message{Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	time.Sleep(BounceTime)
	synctest.Wait()
}

func TestTheIncidentIsAsDescribed(t *testing.T) {
	staged(t, Options{}, func(t *testing.T, in *Incident) {
		causes, evidence, payloads, bodies := map[Cause]int{}, map[Evidence]int{}, map[string]bool{}, map[string]bool{}
		for _, m := range in.OrdersDLQ.Messages() {
			fact := in.Truth[m.ID]
			equal(t, []any{unwrap(m.Body), payloads[fact.Payload]}, []any{fact.Payload, fact.Repeat})
			causes[fact.Cause]++
			evidence[fact.Evidence]++
			payloads[fact.Payload], bodies[m.Body] = true, true
		}
		equal(t, causes, map[Cause]int{Timeout: 170, SchemaChange: 80, MissingCustomer: 30, NotJSON: 20})
		equal(t, evidence, map[Evidence]int{InAttribute: 28, ByMessageID: 214, ByRequestID: 47, NoEvidence: 11})
		equal(t, []int{len(bodies), len(payloads), in.BillingDLQ.Len(), in.PaymentsDLQ.Len()}, []int{300, 285, 12, 75})
		equal(t, in.ShipmentEvents.Counts(), sandbox.TopicCounts{Published: 40, Failed: 40, NotDeadLettered: 40})
	})
}

func TestLogsHoldTheEvidenceThatTheTruthClaims(t *testing.T) {
	staged(t, Options{}, func(t *testing.T, in *Incident) {
		out, err := cloudwatchlogs.NewFromConfig(in.Config()).FilterLogEvents(t.Context(), &cloudwatchlogs.FilterLogEventsInput{LogGroupName: &in.OrderLogs.Name})
		if err != nil || out.NextToken != nil {
			t.Fatalf("want one page, got error %v", err)
		}
		for _, m := range in.OrdersDLQ.Messages() {
			fact, snsID, found := in.Truth[m.ID], gjson.Get(m.Body, "MessageId").Str, NoEvidence
			if m.Attributes["ErrorCode"].StringValue == string(fact.Cause) {
				found = InAttribute
			}
			request := ""
			for _, e := range out.Events {
				switch text := *e.Message; {
				case strings.Contains(text, "Received message "+m.ID):
					request = strings.Split(text, "\t")[2]
				case request == "" || !strings.Contains(text, string(fact.Cause)+": "):
				case strings.Contains(text, m.ID) || strings.Contains(text, snsID):
					found = ByMessageID
				case strings.Contains(text, request):
					found = ByRequestID
				}
			}
			equal(t, found, fact.Evidence)
		}
	})
}

func TestOnlyTimeoutsAndRepairedOrdersSucceed(t *testing.T) {
	staged(t, Options{}, func(t *testing.T, in *Incident) {
		send(t, in.Orders, sandbox.Bodies(in.OrdersDLQ.Messages())...)
		equal(t, []int{len(in.Handled(in.Orders)), len(in.PlacedOrders()), len(in.OrdersDLQ.Arrivals())}, []int{170, 155, 130})

		fix, err := gojq.Parse(SchemaFix)
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range in.IDs(SchemaChange) {
			fixed, _ := fix.Run(gjson.Parse(in.Truth[id].Payload).Value()).Next()
			body, err := json.Marshal(fixed)
			if err != nil {
				t.Fatal(err)
			}
			send(t, in.Orders, string(body))
		}
		equal(t, []int{len(in.PlacedOrders()), len(in.OrdersDLQ.Arrivals())}, []int{235, 130})
	})
}

func TestABrokenConsumerBouncesUntilItIsMended(t *testing.T) {
	staged(t, Options{BrokenConsumer: true}, func(t *testing.T, in *Incident) {
		order := in.Truth[in.IDs(Timeout)[0]]
		send(t, in.Orders, order.Payload)
		in.SetBroken(false)
		send(t, in.Orders, order.Payload)
		equal(t, []any{len(in.OrdersDLQ.Arrivals()), in.PlacedOrders()}, []any{1, map[string]int{order.OrderID: 1}})
	})
}
