package scan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/wiring"
)

// deadOrder seeds an order that the source queue gave up on.
func (l *lookout) deadOrder(n int, at time.Time) (orderID string) {
	orderID = fmt.Sprint("ord-", 100_000+n)
	l.dead.Seed(sandbox.Message{Body: `{"orderId":"` + orderID + `"}`, SourceARN: l.source.ARN, SentAt: at})
	return orderID
}

func TestTheConsumerIsToldFromOtherServices(t *testing.T) {
	const url = "https://sqs.us-east-1.amazonaws.com/123456789012/orders"
	service := func(name, variable, value string, command ...string) wiring.Container {
		return wiring.Container{Service: name, LogGroup: "/ecs", Environment: map[string]string{variable: value}, Command: command}
	}
	for want, containers := range map[string][]wiring.Container{
		"": {
			service("a", "QUEUE_URL", url+"-archive"), service("b", "DB_NAME", "orders"), service("c", "API", "https://shop.example/orders"),
			service("d", "TOPIC", "arn:aws:sns:us-east-1:123456789012:orders"), service("e", "OUTPUT_QUEUE", url), service("publisher", "QUEUE", url),
		},
		"a b c": {service("a", "X", "arn:aws:sqs:us-east-1:123456789012:orders"), service("b", "SQS_QUEUES", "mail,orders"), service("c", "", "", "sh", "-c", "shoryuken -q orders")},
		"shop":  {service("shop-api", "QUEUE_URL", url), service("shop", "QUEUE_URL", url)},
		"api":   {service("api", "CONFIG", `{"queue":"`+url+`"}`)},
		"jobs":  {service("checkout", "QUEUE_URL", url), service("jobs", "QUEUE_URL", url, "node", "worker.js")},
	} {
		var got []string
		for _, consumer := range consumersOf("orders", "orders-dlq", containers) {
			got = append(got, consumer.Service)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnECSServicesStreamsAreFoundInASharedGroup(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		for i := range 25 {
			l.CreateService(fmt.Sprint("other", i), sandbox.ServiceOptions{Cluster: fmt.Sprint("c", i%2), LogGroup: "/shared"})
		}
		l.CreateService("packer", sandbox.ServiceOptions{Cluster: "c1", LogGroup: "/shared", Environment: map[string]string{"QUEUE": l.source.URL}})
		order := l.deadOrder(1, time.Now())
		l.LogGroup("/shared").Put("ecs/packer/1", time.Now(), "ERROR "+order+" KeyError: 'box'")
		l.LogGroup("/shared").Put("ecs/other1/1", time.Now().Add(time.Minute), "ERROR "+order+" KeyError: 'email'")
		l.wantCauses(l.peek(dlqtype.PeekOptions{}), "1 logs KeyError: 'box'")
	})
}

func TestLogGroupsAreGuessedByName(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		want := []string{"/eks/order-worker", "/eks/orders-api", "/eks/mail-worker", "/eks/mail", "/aws/rds/orders"}
		for _, group := range slices.Backward(want) {
			l.LogGroup(group)
		}
		l.deadOrder(1, time.Now())
		if got := mustGet(LogGroups(t.Context(), l.ws, l.dead.Name))(t); !slices.Equal(got, want) {
			t.Errorf("%q", got)
		}
		if advice := l.peek(dlqtype.PeekOptions{}).Advice; len(advice) != 1 || !strings.HasSuffix(advice[0], "may be /eks/order-worker or /eks/orders-api.") {
			t.Errorf("%q", advice)
		}
	})
}

func TestADeployJustBeforeTheFirstFailureIsShown(t *testing.T) {
	const none = time.Duration(0)
	for want, deploys := range map[time.Duration][]time.Duration{
		-5 * time.Minute:  {-40 * time.Minute, -5 * time.Minute},
		-30 * time.Minute: {-30 * time.Minute, 10 * time.Minute},
		// The message waited for two minutes before its first attempt.
		time.Minute: {time.Minute},
		none:        {-2 * time.Hour, 3 * time.Minute},
	} {
		onLookout(t, func(t *testing.T, l *lookout) {
			sent := time.Now().Add(-time.Hour)
			worker := l.CreateFunction("worker", sandbox.FunctionOptions{})
			worker.Map(l.source.ARN, sandbox.MappingOptions{})
			for _, after := range deploys {
				worker.Deploy(sent.Add(after))
			}
			l.LogGroup("/aws/lambda/worker").Put("s", sent.Add(2*time.Minute), "ERROR "+l.deadOrder(1, sent)+" KeyError: 'a'")
			s := l.peek(dlqtype.PeekOptions{})
			for _, s := range []*Snapshot{s, l.peek(dlqtype.PeekOptions{Select: dlqtype.Selection{Causes: []string{s.Causes[0].ID}}})} {
				if got := s.Causes[0].Deploy; (got == nil) != (want == none) || (got != nil && (got.Function != "worker" || got.At.Sub(sent) != want)) {
					t.Errorf("after %v: %+v", deploys, got)
				}
			}
		})
	}
}

func TestMessagesWithoutASourceGetTheDeployOfTheOnlySourceQueue(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		worker := l.CreateFunction("worker", sandbox.FunctionOptions{})
		worker.Map(l.source.ARN, sandbox.MappingOptions{})
		worker.Deploy(time.Now().Add(-time.Minute))
		l.dead.Seed(sandbox.Message{Body: "{}"})
		if got := l.peek(dlqtype.PeekOptions{}).Causes[0].Deploy; got == nil || got.Function != "worker" {
			t.Errorf("with one source queue: %+v", got)
		}
		l.CreateQueue("refunds", sandbox.QueueOptions{DeadLetter: l.dead, MaxReceives: 3})
		l.ws.Wiring.Forget()
		if got := l.peek(dlqtype.PeekOptions{}).Causes[0].Deploy; got != nil {
			t.Errorf("with two source queues: %+v", got)
		}
	})
}

func TestLogsOnStandardInput(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.ws.Options.Stdin = strings.NewReader("[pod/w-1/app] ERROR " + l.deadOrder(1, time.Now()) + " KeyError: 'a'\n")
		l.wantCauses(l.peek(dlqtype.PeekOptions{Logs: []string{"-"}}), "1 logs KeyError: 'a'")
		if s := l.peek(dlqtype.PeekOptions{}); len(s.Logs) != 0 {
			t.Errorf("remembered as a group: %+v", s.Logs)
		}
		l.peek(dlqtype.PeekOptions{Logs: []string{"-"}})
		l.wantWarning("logs in standard input not fully checked (nothing could be read")
		if _, err := Peek(t.Context(), l.ws, dlqtype.PeekOptions{Source: "-", Logs: []string{"-"}}); err == nil || !strings.Contains(err.Error(), "both") {
			t.Error(err)
		}
	})
}

// busyLayouts log one attempt at an order. An empty failure is a success.
var busyLayouts = map[string]func(order, request, failure string) []string{
	"named": func(order, _, failure string) []string {
		if failure == "" {
			return []string{"INFO placed " + order}
		}
		return []string{"ERROR could not place " + order + ": " + failure}
	},
	"request": func(order, request, failure string) []string {
		lines := []string{"START RequestId: " + request, "[INFO]\t" + request + "\tplacing " + order}
		if failure != "" {
			lines = append(lines, "[ERROR]\t"+request+"\t"+failure)
		}
		return append(lines, "END RequestId: "+request)
	},
	"order of lines": func(order, _, failure string) []string {
		if failure == "" {
			return []string{"INFO placing " + order}
		}
		return []string{"INFO placing " + order, "ERROR handler failed", "Traceback (most recent call last):", `  File "app.py", line 9, in place`, failure}
	},
}

// peekBusy spreads dead letters and healthy lines over two hours. It returns how many were explained rightly, and in what time.
func (l *lookout) peekBusy(layout string, dead, healthyBytes int) (right int, took time.Duration) {
	const lineBytes = 400
	failures := []string{"KeyError: 'amount'", "TimeoutError: inventory did not answer"}
	group, start, padding := l.LogGroup("/busy"), time.Now().Add(-3*time.Hour), "DEBUG "+strings.Repeat("cache hit ", lineBytes/10-1)
	attempts := healthyBytes / lineBytes / dead * dead
	for i := range attempts {
		at := start.Add(2 * time.Hour / time.Duration(attempts) * time.Duration(i))
		order, failure := fmt.Sprint("ord-", 100_000+i), ""
		if every := attempts / dead; i%every == 0 {
			order, failure = l.deadOrder(i, at), failures[i/every%2]
		}
		request := fmt.Sprintf("%08x-0a1b-4c2d-8e3f-a1b2c3d4e5f6", i)
		group.Put(fmt.Sprint("worker/", i%7), at, append(busyLayouts[layout](order, request, failure), padding)...)
	}
	group.ScanPerPage(10_000)
	l.SetConditions(sandbox.Conditions{LogsCallsPerSecond: sandbox.LogsQuota, Latency: 100 * time.Millisecond})
	l.Deny("logs:StartQuery")
	began := time.Now()
	s := l.peek(dlqtype.PeekOptions{Logs: []string{"/busy"}})
	for i := range s.Len() {
		if cause := s.Causes[s.Entry(i).Cause]; cause.Title == failures[i%2] {
			right++
		} else if !cause.Guess {
			l.Fatalf("%s: message %d is shown under %q", layout, i, cause.Title)
		}
	}
	return right, time.Since(began)
}

func TestABusyGroupExplainsItsMessages(t *testing.T) {
	for layout := range busyLayouts {
		onLookout(t, func(t *testing.T, l *lookout) {
			if right, _ := l.peekBusy(layout, 40, 9<<19); right != 40 {
				t.Errorf("%s: %d of 40", layout, right)
			}
		})
	}
}
