package dlq_test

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

// drill is a queue, its dead-letter queue and a state folder, on a fake clock.
type drill struct {
	t            *testing.T
	sb           *sandbox.Sandbox
	source, dead *sandbox.Queue
	state        string

	mu       sync.Mutex
	warnings []string
}

func inDrill(t *testing.T, queue string, test func(d *drill)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		d := &drill{t: t, sb: sandbox.New(), state: t.TempDir()}
		defer d.sb.Close()
		d.source, d.dead = d.sb.CreatePair(queue)
		test(d)
	})
}

func (d *drill) engine(change ...func(*dlq.Options)) *dlq.Engine {
	options := dlq.Options{AWS: d.sb.Config(), StateDir: d.state, Warn: func(text string) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.warnings = append(d.warnings, text)
	}}
	for _, apply := range change {
		apply(&options)
	}
	engine, err := dlq.New(options)
	d.must(err)
	return engine
}

func (d *drill) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// plan has one rule, for the dead-letter queue.
func (d *drill) plan(action dlq.Action, to string) dlq.Plan {
	return dlq.Plan{Source: d.dead.Name, Rules: []dlq.Rule{{Action: action, To: to}}}
}

func (d *drill) redrive() dlq.Plan { return d.plan(dlq.Redrive, "") }

func fromStore(place string, action dlq.Action) dlq.Plan {
	return dlq.Plan{Source: place, Rules: []dlq.Rule{{Action: action}}}
}

func carryOut(ctx context.Context, engine *dlq.Engine, proposal *dlq.Proposal, err error) (*dlq.Result, error) {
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

func attemptPlan(ctx context.Context, engine *dlq.Engine, plan dlq.Plan) (*dlq.Result, error) {
	proposal, err := engine.Prepare(ctx, plan, dlq.PrepareOptions{})
	return carryOut(ctx, engine, proposal, err)
}

func (d *drill) run(plan dlq.Plan) *dlq.Result {
	d.t.Helper()
	result, err := attemptPlan(d.t.Context(), d.engine(), plan)
	d.must(err)
	return result
}

func (d *drill) resume(adjust func(*dlq.Plan)) *dlq.Result {
	d.t.Helper()
	engine := d.engine()
	proposal, err := engine.PrepareResume(d.t.Context(), "", adjust, dlq.PrepareOptions{})
	result, err := carryOut(d.t.Context(), engine, proposal, err)
	d.must(err)
	return result
}

func (d *drill) prepare(engine *dlq.Engine, plan dlq.Plan, options dlq.PrepareOptions) *dlq.Proposal {
	d.t.Helper()
	proposal, err := engine.Prepare(d.t.Context(), plan, options)
	d.must(err)
	d.t.Cleanup(func() { _ = proposal.Close() })
	return proposal
}

func (d *drill) start(plan dlq.Plan, options dlq.RunOptions) *dlq.Run {
	d.t.Helper()
	engine := d.engine()
	run, err := engine.Start(d.t.Context(), d.prepare(engine, plan, dlq.PrepareOptions{Survey: options.Attended}), options)
	d.must(err)
	return run
}

func (d *drill) wait(run *dlq.Run) *dlq.Result {
	d.t.Helper()
	result, err := run.Wait()
	d.must(err)
	return result
}

// refuses checks that a plan ends in an error with these words, and changes nothing.
func (d *drill) refuses(plan dlq.Plan, words ...string) {
	d.t.Helper()
	depth, arrivals := d.dead.Len(), len(d.source.Arrivals())
	_, err := attemptPlan(d.t.Context(), d.engine(), plan)
	if err == nil {
		d.t.Fatalf("no error, want one with %q", words)
	}
	d.mentions(err.Error(), words...)
	d.holds(arrivals, depth)
}

func (d *drill) mentions(text string, words ...string) {
	d.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			d.t.Errorf("%q does not mention %q", text, word)
		}
	}
}

func (d *drill) expect(result *dlq.Result, want dlq.Outcomes, remaining int) {
	d.t.Helper()
	if result.Outcomes != want || result.Selected != want.Total() || result.Remaining != remaining || result.Complete != (remaining == 0) {
		d.t.Fatalf("got %+v\nwant %+v with %d remaining", *result, want, remaining)
	}
}

// holds checks the arrivals at the source, none twice, and the dead letters, none hidden.
func (d *drill) holds(arrived, dead int) {
	d.t.Helper()
	bodies := sandbox.Bodies(d.source.Arrivals())
	slices.Sort(bodies)
	if distinct := len(slices.Compact(slices.Clone(bodies))); len(bodies) != arrived || distinct != arrived {
		d.t.Errorf("%d arrived, %d of them distinct; want %d", len(bodies), distinct, arrived)
	}
	if d.dead.Len() != dead || d.dead.InFlight() != 0 {
		d.t.Errorf("%d dead letters, %d of them hidden; want %d and none", d.dead.Len(), d.dead.InFlight(), dead)
	}
}

func (d *drill) archived(place string) (lines []*dlq.Message) {
	d.t.Helper()
	opened, err := archive.Open(d.t.Context(), archive.Options{AWS: d.sb.Config(), Place: place})
	d.must(err)
	for line, err := range opened.Messages(d.t.Context()) {
		if err != nil && len(lines) == 0 {
			return nil
		}
		d.must(err)
		lines = append(lines, line)
	}
	return lines
}

// seed adds dead letters of the source with these bodies.
func (d *drill) seed(bodies ...string) []string {
	return d.dead.SeedN(len(bodies), func(i int) sandbox.Message { return sandbox.Message{Body: bodies[i], SourceARN: d.source.ARN} })
}
