package dlq_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq"
)

// play struggles through faults, then repairs the consumer and finishes the job without any.
func (m *model) play() {
	// A FIFO group that is split between a queue and an archive has no one order, so it is archived whole first.
	viaArchive := m.chance(0.3)
	source := m.Dead.Name
	if viaArchive {
		m.struggle(func() dlq.Plan { return m.plan(m.Dead.Name, dlq.Archive) })
		if m.chance(0.3) {
			m.foretell(m.plan(m.Dead.Name, dlq.Archive))
		}
		m.calmly(m.plan(m.Dead.Name, dlq.Archive))
		// A move task may have left nothing to archive.
		if len(m.lines) > 0 {
			source = m.place
		}
		if m.fifo {
			m.fillRate = 0
		}
	}
	if m.failEvery > 0 && m.chance(0.6) {
		m.round(func() { m.troubleTheWatch(m.plan(source, dlq.Redrive)) })
	}
	m.struggle(func() dlq.Plan { return m.watched(m.anyPlan(source)) })

	m.repaired.Store(true)
	// Sometimes long enough for a FIFO send in doubt to be past retrying.
	time.Sleep(time.Duration(m.random.IntN(2)) * 5 * time.Minute)
	if m.chance(0.6) {
		m.foretell(m.anyPlan(source))
	}
	m.archiveToReplay = len(m.lines) > 0
	m.calmly(m.plan(m.Dead.Name, dlq.Redrive))
	if m.archiveToReplay = false; len(m.lines) > 0 {
		m.calmly(m.plan(m.place, dlq.Redrive))
	}
	if m.dedupe && m.Dead.Len() > 0 {
		m.calmly(m.plan(m.Dead.Name, dlq.Redrive))
	}
	m.checkEnd()
}

func (m *model) plan(source string, action dlq.Action) dlq.Plan {
	plan := dlq.Plan{Source: source, Visibility: modelVisibility, Rate: oneOf[dlq.Rate](m.random, 10, 200, dlq.MaxRate)}
	if !m.perQueue {
		plan.ArchiveTo, plan.Ledger = m.place, m.ledger
	}
	rule := dlq.Rule{Action: action}
	if action == dlq.Redrive {
		if m.republish {
			rule = dlq.Rule{Action: dlq.Republish, To: m.topic.ARN}
		}
		if m.fix {
			rule.Fix = ".fixed = true"
		}
		if m.dedupe {
			plan.DedupeBy = ".order"
		}
	}
	plan.Rules = []dlq.Rule{rule}
	return plan
}

// anyPlan is mostly a redrive of the source.
func (m *model) anyPlan(source string) dlq.Plan {
	if m.chance(0.1) {
		copies := m.plan(m.Dead.Name, dlq.Redrive)
		copies.Keep, copies.DedupeBy, copies.Rules = true, "", []dlq.Rule{{Action: dlq.Redrive, To: m.mirror.ARN}}
		return copies
	}
	if m.fifo || m.chance(0.5) {
		return m.plan(source, dlq.Redrive)
	}
	mixed := m.plan(m.Dead.Name, dlq.Redrive)
	mixed.Rules = slices.Insert(mixed.Rules, 0, dlq.Rule{Action: dlq.Archive, Select: dlq.Selection{Where: []string{".order % 3 == 0"}}})
	if len(m.lines) == 0 {
		return mixed
	}
	return oneOf(m.random, mixed, m.plan(m.place, dlq.Redrive), m.plan(m.place, dlq.Restore))
}

// watched puts some plans behind a canary, more of them where there is a consumer.
func (m *model) watched(plan dlq.Plan) dlq.Plan {
	if (m.failEvery > 0 && m.chance(0.4)) || m.chance(0.1) {
		return m.behindCanary(plan)
	}
	return plan
}

func (m *model) behindCanary(plan dlq.Plan) dlq.Plan {
	plan.Canary, plan.Watch = 1+m.random.IntN(3), oneOf(m.random, 0, 0, 6*time.Second)
	return plan
}

// troubleTheWatch aims at a canary's verdict, which most other runs do not live to give.
func (m *model) troubleTheWatch(plan dlq.Plan) {
	p := &process{plan: m.behindCanary(plan), survey: m.chance(0.3), alone: true, troubleFromSend: true, random: m.fork()}
	switch call := 1 + m.random.IntN(25); m.random.IntN(5) {
	case 0:
		p.outageAt, p.outage = call, drawOutage(m.random)
	case 1:
		p.freezeAt, p.freezeFor, p.frozen = call, oneOf(m.random, 2*time.Second, 4*time.Second, 9*time.Second), make(chan struct{})
	case 2:
		p.faultRate = 0.05
	}
	m.invoke(p)
}

func (m *model) fork() *rand.Rand { return rand.New(rand.NewPCG(m.seed, m.random.Uint64())) }

// struggle makes a few rounds of runs with faults.
func (m *model) struggle(plan func() dlq.Plan) {
	for range 1 + m.random.IntN(3) {
		m.round(func() {
			switch {
			case m.chance(0.15) || (m.outsiders && m.chance(0.5)):
				m.freezeOne(plan())
			case m.perQueue && m.chance(0.2):
				m.invoke(&process{plan: plan(), readOnly: true})
			default:
				m.race(plan)
			}
		})
	}
}

func (m *model) round(runs func()) {
	m.fill()
	runs()
	m.stopFilling()
	m.check()
	time.Sleep(time.Duration(m.random.IntN(7)) * time.Second)
}

// troubled draws a process, and what is to go wrong for it.
func (m *model) troubled(plan dlq.Plan) *process {
	p := &process{
		plan: plan, survey: m.chance(0.3), random: m.fork(),
		faultRate: oneOf(m.random, 0, 0, 0.03, 0.15), kill: m.chance(0.6), killLate: m.chance(0.5),
	}
	if m.chance(0.55) {
		p.endAt = m.anyCall()
	}
	if m.chance(0.15) {
		p.outageAt, p.outage = 1+m.anyCall()/2, drawOutage(m.random)
	}
	if m.chance(0.1) {
		p.pauseAfter, p.pauseFor = time.Duration(m.random.IntN(1500))*time.Millisecond, oneOf(m.random, 2*time.Second, 12*time.Second)
	}
	return p
}

func (m *model) anyCall() int { return 1 + m.random.IntN(30+3*min(m.Dead.Len()+5, 30)) }

// race runs one process, or two at once.
func (m *model) race(plan func() dlq.Plan) {
	rivals := make([]*process, 1+m.random.IntN(2))
	for i := range rivals {
		rivals[i] = m.troubled(plan())
		rivals[i].alone = len(rivals) == 1
		rivals[i].resume = rivals[i].alone && m.chance(0.3)
	}
	var together sync.WaitGroup
	for _, p := range rivals {
		delay := time.Duration(m.random.IntN(1500)) * time.Millisecond
		together.Go(func() {
			time.Sleep(delay)
			m.invoke(p)
		})
	}
	together.Wait()
}

// freezeOne freezes a process past its lease, and lets someone else work meanwhile.
func (m *model) freezeOne(plan dlq.Plan) {
	// At a slow pace there is most still to send.
	plan.Rate = oneOf(m.random, plan.Rate, 10)
	p := m.troubled(plan)
	if m.chance(0.6) {
		p.endAt, p.faultRate = 0, 0
	}
	p.freezeAt, p.freezeFor, p.frozen = 1+m.anyCall()/2, oneOf(m.random, 7*time.Second, 15*time.Second, 50*time.Second), make(chan struct{})
	second := &process{plan: m.plan(m.Dead.Name, dlq.Redrive), state: filepath.Join(m.State, "second")}
	var meanwhile func()
	switch {
	// An outsider would split a FIFO group that is on its way to an archive.
	case m.fifo && plan.Rules[0].Action == dlq.Archive:
	case m.outsiders && m.chance(0.5):
		meanwhile = m.moveAll
	case m.outsiders:
		second.outsider, second.state = true, m.T.TempDir()
		second.plan = dlq.Plan{Source: m.Dead.Name, Rules: []dlq.Rule{{Action: dlq.Redrive}}, Visibility: modelVisibility, Rate: 200}
		meanwhile = func() { m.invoke(second) }
	case m.ledger != "" && m.chance(0.6):
		meanwhile = func() { m.invoke(second) }
	}
	p.alone = meanwhile == nil

	var together sync.WaitGroup
	ended := make(chan struct{})
	together.Go(func() {
		select {
		case <-ended:
		case <-p.frozen:
			if time.Sleep(modelVisibility + 500*time.Millisecond); meanwhile != nil {
				meanwhile()
			}
		}
	})
	m.invoke(p)
	close(ended)
	together.Wait()
}

// moveAll returns when a move task has had time to end.
func (m *model) moveAll() {
	m.lock.Lock()
	m.bypassed = true
	m.counts["move tasks"]++
	m.lock.Unlock()
	m.trace("a move task starts")
	m.Must(m.Dead.StartMove(500))
	time.Sleep(time.Second)
}

// calmly runs without faults until all is done, and asks for a resend once a run has named messages in doubt.
func (m *model) calmly(plan dlq.Plan) {
	run := func(inDoubt dlq.Choice) *dlq.Result {
		plan.InDoubt = inDoubt
		defer m.check()
		return m.invoke(&process{plan: plan, survey: m.chance(0.3), alone: true})
	}
	for attempt := range 8 {
		// Later attempts wait for the counts to catch up.
		time.Sleep(10*time.Second + time.Duration(min(attempt, 1))*m.conditions.CountLag)
		result := run(dlq.ChooseLeave)
		if result != nil && result.Outcomes.InDoubt > 0 {
			result = run(dlq.ChooseResend)
		}
		if result != nil && m.finished(result, plan) {
			return
		}
	}
	m.violate("runs without faults never finished %s", plan.Source)
}

func (m *model) finished(result *dlq.Result, plan dlq.Plan) bool {
	if plan.Source == m.Dead.Name {
		// Duplicates rightly wait while their keeper is in doubt in the archive.
		if m.dedupe && m.archiveToReplay && result.Remaining > 0 && result.Remaining == result.Outcomes.Left {
			return true
		}
		// A survey can name a stray copy of a deleted message, which the run then does not find.
		return m.Dead.Len() == 0 && (result.Complete || result.Remaining == result.Outcomes.NotFound)
	}
	// An archive's duplicates stay where they are.
	return result.Complete || (m.dedupe && result.Remaining == result.Outcomes.Left && len(m.undelivered()) == 0)
}
