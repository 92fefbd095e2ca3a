package queues

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/workspace/workspacetest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestDeadLetterNames(t *testing.T) {
	for want, names := range map[bool]string{
		true: `orders-dlq orders_DLQ.fifo ordersdlq OrdersDlq dlq orders-dlq-prod orders-dlq2 orders-dead-letters dead-letter-orders
			HooksDeadLetterQueue-1A2B3C shop-OrdersDLQ-x7Kq2LmN9pRs Shop-OrdersDLQ3F2A91BC-aBcDeFgHiJkL.fifo
			push-failed push_failures push-failed-prod submit_error submit_skipped error orders-error-queue jobs-poison jobs-dead
			PushFailedQueue shop-PushErrorQueue-1A2B3C4D5E6F Shop-PushFailures3F2A91BC-aBcDeFgHiJkL failed-messages`,
		false: `orders dlq-reports error-reports failed-payments terror deadline-reminders undead push-failed-handler
			shop-OrdersQueue-1A2B3C4D5E6F ErrorReports-1A2B3C error-Reports`,
	} {
		for name := range strings.FieldsSeq(names) {
			if hasDeadLetterName(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func regionsAndDepths(queues []dlqtype.Queue) string {
	var rows []string
	for _, q := range queues {
		rows = append(rows, fmt.Sprint(q.Region, " ", q.Visible, " ", q.Feeders))
	}
	return strings.Join(rows, ", ")
}

func TestSeveralRegions(t *testing.T) {
	regions := []string{"us-east-1", "eu-west-1", "ap-south-1", "eu-west-1"}
	fill := func(a *workspacetest.Account) {
		for i, region := range regions[:3] {
			dead := a.CreateQueue("orders-dlq", sandbox.QueueOptions{Region: region})
			dead.SeedN(i+1, func(int) sandbox.Message { return sandbox.Message{Body: "x"} })
			a.CreateFunction("f", sandbox.FunctionOptions{Region: region, DeadLetterARN: dead.ARN})
		}
	}
	const whole = "ap-south-1 3 [Lambda: f], eu-west-1 2 [Lambda: f], us-east-1 1 [Lambda: f]"
	const withoutEurope = "ap-south-1 3 [Lambda: f], us-east-1 1 [Lambda: f]"

	workspacetest.Run(t, "one list, read side by side", func(t *testing.T, a *workspacetest.Account) {
		fill(a)
		a.SetConditions(sandbox.Conditions{Latency: 100 * time.Millisecond})
		began := time.Now()
		list(t, a, dlqtype.ListOptions{})
		one := time.Since(began)
		if got := regionsAndDepths(list(t, a, dlqtype.ListOptions{Regions: regions})); got != whole || time.Since(began) > 2*one+one/2 {
			t.Errorf("after %s on the fake clock, where one region took %s: %s", time.Since(began)-one, one, got)
		}
	})
	workspacetest.Run(t, "one fails, and comes back", func(t *testing.T, a *workspacetest.Account) {
		fill(a)
		before, broken := list(t, a, dlqtype.ListOptions{Regions: regions}), true
		a.Hook(func(c sandbox.Call) *sandbox.Fault {
			if broken && c.Region == "eu-west-1" {
				return &sandbox.Fault{Err: sandbox.ErrDenied}
			}
			return nil
		})
		rest := list(t, a, dlqtype.ListOptions{Regions: regions})
		if regionsAndDepths(rest) != withoutEurope || !strings.Contains(a.Warnings, "eu-west-1 is not listed") {
			t.Errorf("%s, with the warnings %q", regionsAndDepths(rest), a.Warnings)
		}
		if got, err := RefreshDepths(t.Context(), a.WS, before); regionsAndDepths(got) != whole || !strings.Contains(a.Warnings, "depths in eu-west-1 not refreshed") {
			t.Errorf("refreshed: %s, %v, with the warnings %q", regionsAndDepths(got), err, a.Warnings)
		}
		if _, err := List(t.Context(), a.WS, dlqtype.ListOptions{Regions: regions[1:2]}); err == nil || !strings.Contains(err.Error(), "eu-west-1") {
			t.Errorf("with no region readable: %v", err)
		}
		broken = false
		if got := regionsAndDepths(list(t, a, dlqtype.ListOptions{Regions: regions, Earlier: rest})); got != whole {
			t.Errorf("afterwards: %s", got)
		}
	})
	workspacetest.Run(t, "not a region", func(t *testing.T, a *workspacetest.Account) {
		if _, err := List(t.Context(), a.WS, dlqtype.ListOptions{Regions: []string{"us-east-1", "eu west"}}); err == nil || a.Calls() > 0 {
			t.Errorf("%v, after %d calls", err, a.Calls())
		}
	})
}
