package dlq_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
)

// runLimit is far longer than any outage, freeze or pause of the model.
const runLimit = 10 * time.Minute

// process is one invocation, with what is to go wrong for it. Calls are numbered from 1, and 0 is never.
type process struct {
	plan           dlq.Plan
	survey, resume bool
	// only narrows the plan, or the resume.
	only dlq.Selection
	// dryRunFirst has the run checked against its dry run and its confirmation.
	dryRunFirst bool
	// state is the state folder of another machine, and outsider means that its ledger is its own.
	state           string
	outsider, alone bool
	// readOnly sets that for the queue in the Config.
	readOnly bool

	random    *rand.Rand
	faultRate float64
	// At call endAt it is killed, or interrupted.
	endAt          int
	kill, killLate bool
	// outageAt and freezeAt count from the start of the run itself, or from its first send.
	troubleFromSend bool
	outageAt        int
	outage          outage
	freezeAt        int
	freezeFor       time.Duration
	// frozen is closed when the freeze begins.
	frozen               chan struct{}
	pauseAfter, pauseFor time.Duration

	// The model's lock guards the rest.
	name      string
	dryRun    *dlq.Proposal
	interrupt context.CancelFunc
	run       *dlq.Run
	// proposed is the plan as prepared, which in a resume is an earlier one.
	proposed                     dlq.Plan
	calls, runCalls              int
	dead                         bool
	outageEnds, thawAt, pausedAt time.Time
}

func (p *process) troubleFree() bool {
	return p.faultRate == 0 && p.endAt == 0 && p.outageAt == 0 && p.freezeAt == 0
}

// invoke returns nil if the process failed or was killed.
func (m *model) invoke(p *process) *dlq.Result {
	ctx, cancel := context.WithCancel(m.T.Context())
	defer cancel()
	m.lock.Lock()
	m.counts["runs"]++
	p.name, p.interrupt = fmt.Sprint("P", m.counts["runs"]), cancel
	m.processes[p.name], m.bypassed = p, m.bypassed || p.outsider
	m.lock.Unlock()
	m.trace("%s starts (resume %t, survey %t, outsider %t): %+v", p.name, p.resume, p.survey, p.outsider, p.plan)
	watchdog := time.AfterFunc(runLimit, func() {
		m.lock.Lock()
		defer m.lock.Unlock()
		m.violate("%s did not end in %s", p.name, runLimit)
		cancel()
	})
	defer watchdog.Stop()
	if stop := m.stopFilling; !p.troubleFree() {
		// Trouble can last minutes, and the newcomers of all that time would make the schedule slow.
		defer time.AfterFunc(15*time.Second, func() { stop() }).Stop()
	}

	covered := m.inSource(p)
	proposal, result, err := m.prepareAndRun(ctx, p)
	m.trace("%s ended: %+v, %v", p.name, result, err)

	m.lock.Lock()
	defer m.lock.Unlock()
	if p.run != nil && m.covered[p.run.ID()] == nil {
		m.covered[p.run.ID()] = covered
	}
	m.checkDeliveries(p)
	switch {
	case p.readOnly && !errors.Is(err, dlq.ErrReadOnly):
		m.violate("%s was not refused on a read-only queue: %v", p.name, err)
	case result != nil && !p.dead:
		m.checkResult(p, proposal, result)
		if p.dryRunFirst {
			m.checkForecast(p, "dry run", p.dryRun, result)
			m.checkForecast(p, "confirmation", proposal, result)
		}
		return result
	case p.troubleFree() && !p.readOnly && p.alone:
		m.violate("%s failed without a fault: %v", p.name, err)
	}
	return nil
}

func (m *model) prepareAndRun(ctx context.Context, p *process) (proposal *dlq.Proposal, result *dlq.Result, err error) {
	engine := m.engineFor(p)
	if p.dryRunFirst {
		if p.dryRun, err = m.prepare(ctx, engine, p, dlq.PrepareOptions{DryRun: true}); err != nil {
			return nil, nil, err
		}
		defer func() { _ = p.dryRun.Close() }()
	}
	if proposal, err = m.prepare(ctx, engine, p, dlq.PrepareOptions{Survey: p.survey}); err != nil {
		return nil, nil, err
	}
	defer func() { _ = proposal.Close() }()
	run, err := engine.Start(ctx, proposal, dlq.RunOptions{})
	if err != nil {
		return proposal, nil, err
	}
	m.lock.Lock()
	p.run, p.proposed = run, proposal.Plan
	m.lock.Unlock()
	var pausing sync.WaitGroup
	defer pausing.Wait()
	if p.pauseFor > 0 {
		pausing.Go(func() { m.pause(p) })
	}
	result, err = run.Wait()
	return proposal, result, err
}

func (m *model) prepare(ctx context.Context, engine *dlq.Engine, p *process, options dlq.PrepareOptions) (*dlq.Proposal, error) {
	if runs, _ := filepath.Glob(filepath.Join(m.State, "runs", "*", "run.json")); p.resume && len(runs) > 0 {
		return engine.PrepareResume(ctx, "", func(plan *dlq.Plan) { plan.Only = p.only }, options)
	}
	plan := p.plan
	plan.Only = p.only
	return engine.Prepare(ctx, plan, options)
}

func (m *model) engineFor(p *process) *dlq.Engine {
	return m.Engine(func(o *dlq.Options) {
		o.AWS, o.StateDir = m.Sandbox.ConfigFor(p.name), cmp.Or(p.state, m.State)
		if p.freezeAt > 0 {
			o.AWS.HTTPClient = freezingClient{o.AWS.HTTPClient, m, p}
		}
		if !p.outsider {
			o.Config = m.config()
		}
		if p.readOnly {
			own := o.Config.Queues[m.Dead.Name]
			own.ReadOnly = true
			o.Config.Queues[m.Dead.Name] = own
		}
		if m.mutate != nil {
			m.mutate.apply(m, o)
		}
	})
}

func (m *model) pause(p *process) {
	after := func(d time.Duration, paused bool) {
		select {
		case <-p.run.Done():
			return
		case <-time.After(d):
		}
		m.trace("%s paused: %t", p.name, paused)
		m.lock.Lock()
		if p.pausedAt = (time.Time{}); paused {
			p.pausedAt = time.Now()
			m.counts["pauses"]++
		}
		m.lock.Unlock()
		p.run.Pause(paused)
	}
	after(p.pauseAfter, true)
	after(p.pauseFor, false)
}

// freezingClient is as near as a test in one process gets to SIGSTOP: until the thaw no request
// leaves, no reply is read, and no timeout ends a call. The process's other timers still fire.
type freezingClient struct {
	aws.HTTPClient
	m *model
	p *process
}

func (c freezingClient) Do(request *http.Request) (*http.Response, error) {
	c.awaitThaw()
	defer c.awaitThaw()
	return c.HTTPClient.Do(request)
}

func (c freezingClient) awaitThaw() {
	c.m.lock.Lock()
	thawAt := c.p.thawAt
	c.m.lock.Unlock()
	time.Sleep(time.Until(thawAt))
}
