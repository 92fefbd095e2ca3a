//go:build interop && unix

package interop

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

// TestLiveIncident goes from peek through archive to a redrive behind a canary,
// while dead letters keep arriving, and freezes the redrive past its visibility timeout.
func TestLiveIncident(t *testing.T) {
	const backlog, poison, upstream = 70, 10, 200
	w := onMoto(t)
	dead := w.createQueue("dlq-orders", nil)
	feeder := func(name string) *awsx.Queue {
		policy := fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":1}`, dead.ARN)
		return w.createQueue(name, map[string]string{"RedrivePolicy": policy, "VisibilityTimeout": "2"})
	}
	source, failing := feeder("orders"), feeder("failing")
	w.sendOrders(dead, 0, poison, "BadOrder")
	w.sendOrders(dead, poison, backlog, "Timeout")
	w.sendOrders(failing, backlog, backlog+upstream, "Timeout")
	stopFilling := w.fill(failing)
	consumed := w.consume(source)

	var peek struct {
		Scanned int
		Filling bool
		Causes  []dlq.Cause
	}
	w.undlq(0, "peek", dead.Name, "--json").decode(&peek)
	bad := slices.IndexFunc(peek.Causes, func(c dlq.Cause) bool { return c.Code == "BadOrder" })
	if !peek.Filling || peek.Scanned < backlog || bad < 0 || peek.Causes[bad].Count != poison {
		t.Fatalf("peek shows %+v", peek)
	}
	w.wantOutcomes(dlq.Outcomes{Archived: poison}, "archive", dead.Name, "--cause", peek.Causes[bad].ID, "--to", "./poison")

	before := must(w.Refresh(t.Context(), dead))(t).Visible
	result := w.frozenMidway(dead, func() bool { return len(consumed()) >= 20 },
		"redrive", dead.Name, "--to", source.ARN, "--canary", "5", "--rate", "20", "--visibility", "5s", "--yes", "--json")
	if result.Canary != dlq.CanaryPassed || !result.Complete || result.Outcomes.Sent < before {
		t.Errorf("with %d dead letters at the start, redrive gave %+v", before, result)
	}
	w.until("the consumer", func() bool { return len(consumed()) >= result.Outcomes.Sent })
	for n := poison; n < poison+before; n++ {
		if !slices.Contains(consumed(), orderBody(n)) {
			t.Fatalf("order %d was there before the run, and is left by %+v", n, result)
		}
	}

	stopFilling()
	w.undlq(0, "redrive", dead.Name, "--to", source.ARN, "--rate", "max", "--yes")
	w.wantDepth(dead, 0)
	w.until("the consumer", func() bool { return must(w.Refresh(t.Context(), source))(t).Depth() == 0 })
	bodies := consumed()
	for m, err := range must(archive.Open(t.Context(), archive.Options{Place: filepath.Join(w.dir, "poison")}))(t).Messages(t.Context()) {
		bodies = append(bodies, must(m, err)(t).Body)
	}
	var want []string
	for n := range backlog + upstream - must(w.Refresh(t.Context(), failing))(t).Depth() {
		want = append(want, orderBody(n))
	}
	if slices.Sort(bodies); !slices.Equal(bodies, want) {
		t.Errorf("want each of %d orders consumed or archived once, got %v", len(want), bodies)
	}
}

func orderBody(n int) string { return fmt.Sprintf(`{"order":"%03d"}`, n) }

func (w *world) sendOrders(queue *awsx.Queue, from, to int, errorCode string) {
	attributes := map[string]types.MessageAttributeValue{"ErrorCode": {DataType: new("String"), StringValue: &errorCode}}
	for n := from; n < to; n += 10 {
		input := &sqs.SendMessageBatchInput{QueueUrl: &queue.URL}
		for i := n; i < min(n+10, to); i++ {
			input.Entries = append(input.Entries, types.SendMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), MessageBody: new(orderBody(i)), MessageAttributes: attributes})
		}
		must(w.SQS("").SendMessageBatch(w.t.Context(), input))(w.t)
	}
}

// repeatedly calls step with pauses until stop or the test's end. A step is never cut off.
func (w *world) repeatedly(gap time.Duration, step func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for pause.For(ctx, gap) == nil {
			if err := step(context.WithoutCancel(ctx)); err != nil {
				w.t.Error(err)
				return
			}
		}
	})
	w.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

// fill has the queue's messages fail in turn, up to five a second, so that each dead letter has an old SentTimestamp.
func (w *world) fill(queue *awsx.Queue) (stop func()) {
	receive := &sqs.ReceiveMessageInput{QueueUrl: &queue.URL, MaxNumberOfMessages: 10, VisibilityTimeout: 3600}
	var held []types.Message
	for depth := must(w.Refresh(w.t.Context(), queue))(w.t).Visible; len(held) < depth; {
		held = append(held, must(w.SQS("").ReceiveMessage(w.t.Context(), receive))(w.t).Messages...)
	}
	return w.repeatedly(200*time.Millisecond, func(ctx context.Context) error {
		if len(held) == 0 {
			return nil
		}
		_, err := w.SQS("").ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: &queue.URL, ReceiptHandle: held[0].ReceiptHandle})
		if held = held[1:]; err == nil {
			_, err = w.SQS("").ReceiveMessage(ctx, receive)
		}
		return err
	})
}

// consume is a healthy consumer. It returns a function that lists the bodies so far.
func (w *world) consume(queue *awsx.Queue) (consumed func() []string) {
	var (
		mu     sync.Mutex
		bodies []string
	)
	w.repeatedly(100*time.Millisecond, func(ctx context.Context) error {
		out, err := w.SQS("").ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &queue.URL, MaxNumberOfMessages: 10})
		if err != nil || len(out.Messages) == 0 {
			return err
		}
		done := &sqs.DeleteMessageBatchInput{QueueUrl: &queue.URL}
		mu.Lock()
		for _, m := range out.Messages {
			bodies = append(bodies, *m.Body)
			done.Entries = append(done.Entries, types.DeleteMessageBatchRequestEntry{Id: m.MessageId, ReceiptHandle: m.ReceiptHandle})
		}
		mu.Unlock()
		_, err = w.SQS("").DeleteMessageBatch(ctx, done)
		return err
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(bodies)
	}
}

// frozenMidway runs undlq, and stops it from midway until all that it held is visible again.
func (w *world) frozenMidway(dead *awsx.Queue, midway func() bool, args ...string) (result dlq.Result) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), 3*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, must(binary())(w.t), args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = w.dir, w.env, &stdout, &stderr
	must(0, command.Start())(w.t)
	go func() {
		defer cancel()
		_ = command.Wait() // The result says how it went.
	}()
	if w.until("the middle of the run", func() bool { return ctx.Err() != nil || midway() }); ctx.Err() != nil {
		w.t.Fatalf("the run ended early:\n%s\n%s", &stdout, &stderr)
	}
	must(0, command.Process.Signal(syscall.SIGSTOP))(w.t)
	w.until("the visibility timeout", func() bool { return must(w.Refresh(ctx, dead))(w.t).InFlight == 0 })
	must(0, command.Process.Signal(syscall.SIGCONT))(w.t)
	<-ctx.Done()
	output{w.t, stdout.String(), stderr.String()}.decode(&result)
	return result
}

func (w *world) until(what string, reached func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !reached(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
