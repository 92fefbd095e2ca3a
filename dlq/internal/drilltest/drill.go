// Package drilltest gives the engine's tests a sandbox, a pair of queues and a state folder, on a fake clock.
package drilltest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// Drill is a queue, its dead-letter queue and a state folder, on a fake clock.
type Drill struct {
	T            *testing.T
	Sandbox      *sandbox.Sandbox
	Source, Dead *sandbox.Queue
	State        string

	mu       sync.Mutex
	Warnings []string
}

// Run runs a test in a new Drill. A queue name that ends in .fifo gives a FIFO pair.
func Run(t *testing.T, queue string, test func(d *Drill)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		d := &Drill{T: t, Sandbox: sandbox.New(), State: t.TempDir()}
		defer d.Sandbox.Close()
		d.Source, d.Dead = d.Sandbox.CreatePair(queue)
		test(d)
	})
}

// Engine returns a new engine on the same state folder, as another process would have.
func (d *Drill) Engine(change ...func(*dlq.Options)) *dlq.Engine {
	options := dlq.Options{AWS: d.Sandbox.Config(), StateDir: d.State, Warn: func(text string) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.Warnings = append(d.Warnings, text)
	}}
	for _, apply := range change {
		apply(&options)
	}
	engine, err := dlq.New(options)
	d.Must(err)
	return engine
}

// Must ends the test on an error.
func (d *Drill) Must(err error) {
	d.T.Helper()
	if err != nil {
		d.T.Fatal(err)
	}
}

// Plan has one rule, for the dead-letter queue.
func (d *Drill) Plan(action dlq.Action, to string) dlq.Plan {
	return dlq.Plan{Source: d.Dead.Name, Rules: []dlq.Rule{{Action: action, To: to}}}
}

// Redrive is the plan that sends every dead letter back.
func (d *Drill) Redrive() dlq.Plan { return d.Plan(dlq.Redrive, "") }

// FromStore is a plan with one rule, for an archive or a file.
func FromStore(place string, action dlq.Action) dlq.Plan {
	return dlq.Plan{Source: place, Rules: []dlq.Rule{{Action: action}}}
}

// CarryOut runs a proposal to its end. It takes the error of Prepare too.
func CarryOut(ctx context.Context, engine *dlq.Engine, proposal *dlq.Proposal, err error) (*dlq.Result, error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = proposal.Close() }()
	run, err := engine.Start(ctx, proposal, dlq.RunOptions{})
	if err != nil {
		return nil, err
	}
	return run.Wait()
}

// AttemptPlan prepares a plan and runs it to its end.
func AttemptPlan(ctx context.Context, engine *dlq.Engine, plan dlq.Plan) (*dlq.Result, error) {
	proposal, err := engine.Prepare(ctx, plan, dlq.PrepareOptions{})
	return CarryOut(ctx, engine, proposal, err)
}

// Run runs a plan to its end.
func (d *Drill) Run(plan dlq.Plan) *dlq.Result {
	d.T.Helper()
	result, err := AttemptPlan(d.T.Context(), d.Engine(), plan)
	d.Must(err)
	return result
}

// Resume runs the rest of the last run.
func (d *Drill) Resume(adjust func(*dlq.Plan)) *dlq.Result {
	d.T.Helper()
	engine := d.Engine()
	proposal, err := engine.PrepareResume(d.T.Context(), "", adjust, dlq.PrepareOptions{})
	result, err := CarryOut(d.T.Context(), engine, proposal, err)
	d.Must(err)
	return result
}

// Prepare returns a proposal that is closed when the test ends.
func (d *Drill) Prepare(engine *dlq.Engine, plan dlq.Plan, options dlq.PrepareOptions) *dlq.Proposal {
	d.T.Helper()
	proposal, err := engine.Prepare(d.T.Context(), plan, options)
	d.Must(err)
	d.T.Cleanup(func() { _ = proposal.Close() })
	return proposal
}

// Start starts a plan and returns at once.
func (d *Drill) Start(plan dlq.Plan, options dlq.RunOptions) *dlq.Run {
	d.T.Helper()
	engine := d.Engine()
	run, err := engine.Start(d.T.Context(), d.Prepare(engine, plan, dlq.PrepareOptions{Survey: options.Attended}), options)
	d.Must(err)
	return run
}

// Wait returns a run's result.
func (d *Drill) Wait(run *dlq.Run) *dlq.Result {
	d.T.Helper()
	result, err := run.Wait()
	d.Must(err)
	return result
}

// Refuses checks that a plan ends in an error with these words, and changes nothing.
func (d *Drill) Refuses(plan dlq.Plan, words ...string) {
	d.T.Helper()
	depth, arrivals := d.Dead.Len(), len(d.Source.Arrivals())
	_, err := AttemptPlan(d.T.Context(), d.Engine(), plan)
	if err == nil {
		d.T.Fatalf("no error, want one with %q", words)
	}
	d.Mentions(err.Error(), words...)
	d.Holds(arrivals, depth)
}

// Mentions checks that a text has each of these words.
func (d *Drill) Mentions(text string, words ...string) {
	d.T.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			d.T.Errorf("%q does not mention %q", text, word)
		}
	}
}

// Expect checks a result's outcomes, and that it is complete only if nothing remains.
func (d *Drill) Expect(result *dlq.Result, want dlq.Outcomes, remaining int) {
	d.T.Helper()
	if result.Outcomes != want || result.Selected != want.Total() || result.Remaining != remaining || result.Complete != (remaining == 0) {
		d.T.Fatalf("got %+v\nwant %+v with %d remaining", *result, want, remaining)
	}
}

// Holds checks the arrivals at the source, none twice, and the dead letters, none hidden.
func (d *Drill) Holds(arrived, dead int) {
	d.T.Helper()
	bodies := sandbox.Bodies(d.Source.Arrivals())
	slices.Sort(bodies)
	if distinct := len(slices.Compact(slices.Clone(bodies))); len(bodies) != arrived || distinct != arrived {
		d.T.Errorf("%d arrived, %d of them distinct; want %d", len(bodies), distinct, arrived)
	}
	if d.Dead.Len() != dead || d.Dead.InFlight() != 0 {
		d.T.Errorf("%d dead letters, %d of them hidden; want %d and none", d.Dead.Len(), d.Dead.InFlight(), dead)
	}
}

// Archived returns the lines of an archive, which may not exist.
func (d *Drill) Archived(place string) (lines []*dlq.Message) {
	d.T.Helper()
	opened, err := archive.Open(d.T.Context(), archive.Options{AWS: d.Sandbox.Config(), Place: place})
	d.Must(err)
	for line, err := range opened.Messages(d.T.Context()) {
		if err != nil && len(lines) == 0 {
			return nil
		}
		d.Must(err)
		lines = append(lines, line)
	}
	return lines
}

// Seed adds dead letters of the source with these bodies.
func (d *Drill) Seed(bodies ...string) []string {
	return d.Dead.SeedN(len(bodies), func(i int) sandbox.Message { return sandbox.Message{Body: bodies[i], SourceARN: d.Source.ARN} })
}
