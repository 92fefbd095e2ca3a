package dlq_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
)

var (
	schedules  = flag.Int("schedules", 40, "how many schedules TestModel runs")
	traceModel = flag.Bool("trace-model", false, "log TestModel's calls, faults and results")
	firstSeed  = flag.Int("first-seed", 1, "the seed of TestModel's first schedule")
)

// TestModel drains a queue through faults, stops, kills, freezes and rivals,
// and checks the guarantees after every run. A seed fixes the scenario and the
// faults by call number; which goroutine makes a call is up to the scheduler.
func TestModel(t *testing.T) {
	// The heap is tiny, so by default the collector would take a fifth of the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	total := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			violations, counts := playSchedule(t, uint64(seed), nil)
			for _, violation := range violations {
				t.Error(violation)
			}
			for event, n := range counts {
				total[event] += n
			}
		})
	}
	t.Logf("%d schedules: %v", *schedules, total)
}

// TestModelOnHardSchedules repeats schedules that take a rare turn only in some runs.
func TestModelOnHardSchedules(t *testing.T) {
	for name, seed := range map[string]uint64{
		"newcomers make up for what a lost reply hid":        145,
		"a bounce behind a held FIFO group":                  236,
		"newcomers make up for what a FIFO group hides":      1949,
		"a move task takes a message before its late delete": 6388,
	} {
		for range 4 {
			if violations, _ := playSchedule(t, seed, nil); len(violations) > 0 {
				t.Errorf("%s: %s", name, violations[0])
			}
		}
	}
}

// TestModelCatchesADeleteBeforeTheSend shows that the model can fail.
func TestModelCatchesADeleteBeforeTheSend(t *testing.T) {
	wantViolation(t, "lost", func(ctx context.Context, m *model, received *sqs.ReceiveMessageOutput) {
		for _, message := range received.Messages {
			m.deleteUnseen(ctx, message)
		}
	})
}

func TestModelCatchesABounceThatTheCanaryMissed(t *testing.T) {
	wantViolation(t, "passed its canary", func(ctx context.Context, m *model, received *sqs.ReceiveMessageOutput) {
		bounces := m.bounces()
		received.Messages = slices.DeleteFunc(received.Messages, func(message types.Message) bool {
			_, bounced := bounces[*message.MessageId]
			if bounced {
				m.deleteUnseen(ctx, message)
			}
			return bounced
		})
	})
}

func (m *model) deleteUnseen(ctx context.Context, message types.Message) {
	// A delete that fails leaves the mutation to a later receive.
	_, _ = sqs.NewFromConfig(m.Sandbox.Config()).DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &m.Dead.URL, ReceiptHandle: message.ReceiptHandle})
}

// mutation tampers with what a process receives.
type mutation func(context.Context, *model, *sqs.ReceiveMessageOutput)

func wantViolation(t *testing.T, words string, mutate mutation) {
	for seed := range uint64(60) {
		violations, _ := playSchedule(t, seed, mutate)
		if slices.ContainsFunc(violations, func(v string) bool { return strings.Contains(v, words) }) {
			return
		}
	}
	t.Errorf("no schedule said %q", words)
}

func (mutate mutation) apply(m *model, options *dlq.Options) {
	options.AWS.APIOptions = append(options.AWS.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("mutation",
			func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
				out, metadata, err := next.HandleInitialize(ctx, in)
				if received, ok := out.Result.(*sqs.ReceiveMessageOutput); ok && err == nil {
					mutate(ctx, m, received)
				}
				return out, metadata, err
			}), middleware.Before)
	})
}

func playSchedule(t *testing.T, seed uint64, mutate mutation) (violations []string, counts map[string]int) {
	random := rand.New(rand.NewPCG(seed, 1))
	drilltest.Run(t, []string{"orders", "orders.fifo"}[random.IntN(2)], func(d *drilltest.Drill) {
		m := newModel(d, seed, random, mutate)
		m.play()
		violations, counts = m.violations, m.counts
	})
	return violations, counts
}
