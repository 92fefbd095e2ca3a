package dlq_test

import (
	"slices"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// checkResult holds what a run reported against what happened.
func (m *model) checkResult(p *process, proposal *dlq.Proposal, result *dlq.Result) {
	wrong := func(what string) { m.violate("%s %s: %+v", p.name, what, *result) }
	m.noteNamed(result)
	o, named := result.Outcomes, 0
	for _, attention := range result.Attention {
		if attention.Outcome == dlq.InDoubt || attention.Outcome == dlq.Failed || attention.Outcome == dlq.NotFound {
			named++
		}
	}
	switch {
	case len(result.Resent) > 0 && proposal.Plan.InDoubt != dlq.ChooseResend:
		wrong("resent without being asked")
	case o.Total() != result.Selected || result.Remaining < o.Total()-o.Done():
		wrong("does not add up")
	case named != o.InDoubt+o.Failed+o.NotFound:
		wrong("does not name all that needs attention")
	case result.Complete && o.Done() != result.Selected:
		wrong("is complete with something undone")
	case len(result.Exposed) > 0 && result.OK():
		wrong("is OK with messages exposed")
	}
	if left := m.leftBy(p, result); result.Complete && len(left) > 0 {
		m.violate("%s is complete and left %v: %+v", p.name, left, *result)
	}
	if back := m.canariesBack(p, proposal.Watch); result.Canary == dlq.CanaryPassed && len(back) > 0 {
		m.violate("%s passed its canary, though %v came back: %+v", p.name, back, *result)
	}
}

// noteNamed records the doubles that a result warns of.
func (m *model) noteNamed(result *dlq.Result) {
	m.counts["canaries "+string(result.Canary)]++
	m.counts["in doubt"] += result.Outcomes.InDoubt
	m.counts["duplicates"] += result.Outcomes.Duplicate
	m.counts["exposed"] += len(result.Exposed)
	for _, id := range result.Resent {
		m.resent[m.serialOfID(id)]++
	}
	for _, id := range result.Exposed {
		m.exposed[m.serialOfID(id)]++
	}
	for _, attention := range result.Attention {
		// One that was sent is named because it could not be deleted.
		if attention.Outcome == dlq.InDoubt || attention.Outcome == dlq.Sent || attention.Outcome == dlq.AlreadySent {
			m.exposed[m.serialOfID(attention.ID)]++
		}
	}
}

// serialOfID finds a dead letter, a bounce or a restored copy.
func (m *model) serialOfID(id string) int {
	if n, original := m.serials[id]; original {
		return n
	}
	for _, arrival := range m.Dead.Arrivals() {
		if arrival.ID == id {
			return serialOf(arrival.Attributes)
		}
	}
	panic("the dead-letter queue never had a message " + id)
}

// inSource has the IDs that a plan which starts now covers at the least. Once newcomers
// can make up the counts, that leaves out what someone else holds, or takes while the counts lag.
func (m *model) inSource(p *process) map[string]bool {
	ids, plan := map[string]bool{}, p.plan
	if plan.Source != m.Dead.Name {
		for _, line := range m.lines {
			ids[line.ID] = true
		}
		return ids
	}
	quiet := m.fillRate == 0 && len(m.Dead.Arrivals()) == 0
	for _, message := range m.Dead.Messages() {
		ids[message.ID] = quiet || (!message.Hidden && (p.alone || m.conditions.CountLag == 0))
	}
	return ids
}

// leftBy lists the messages that the run covers and has not dealt with.
func (m *model) leftBy(p *process, result *dlq.Result) (left []string) {
	plan := p.proposed
	remaining := m.Dead.Messages()
	gone := func(id string) bool {
		return !slices.ContainsFunc(remaining, func(message sandbox.Message) bool { return message.ID == id })
	}
	done := gone
	switch {
	case !p.alone:
		return nil
	case plan.Keep:
		copied := m.orderIn(m.mirror.Arrivals())
		done = func(id string) bool { return copied(id) || gone(id) }
	case plan.Rules[0].Action == dlq.Restore:
		done = m.orderIn(append(m.Dead.Arrivals(), m.Source.Arrivals()...))
	case plan.Source != m.Dead.ARN:
		done = m.orderIn(m.Source.Arrivals())
	case m.conditions.IgnoreStaleDeletes:
		// SQS may acknowledge a delete and keep the message.
		return nil
	}
	for id, covered := range m.covered[result.Run] {
		// SQS answers a FIFO retry with the first send's ID, so the run rightly takes that send's bounce for its own.
		if _, cameBack := m.deliveries[id]; cameBack && m.fifo && result.Bounced > 0 {
			continue
		}
		if covered && !done(id) && (len(plan.Only.IDs) == 0 || slices.Contains(plan.Only.IDs, id)) {
			left = append(left, id)
		}
	}
	slices.Sort(left)
	return left
}

// orderIn returns a test for whether a message, or a duplicate of it, is among the arrivals.
func (m *model) orderIn(arrivals []sandbox.Message) func(id string) bool {
	return func(id string) bool {
		order := m.letters[m.serialOfID(id)].order
		return slices.ContainsFunc(arrivals, func(arrival sandbox.Message) bool { return m.letters[serialOf(arrival.Attributes)].order == order })
	}
}

// canariesBack lists the process's canaries that were dead-lettered within the watch that followed the last.
func (m *model) canariesBack(p *process, watch time.Duration) (back []int) {
	var (
		canaries []string
		last     time.Time
	)
	for id, made := range m.deliveries {
		if made.by == p && made.canary {
			if canaries = append(canaries, id); made.ArrivedAt.After(last) {
				last = made.ArrivedAt
			}
		}
	}
	for id, bounce := range m.bounces() {
		if slices.Contains(canaries, id) && !bounce.ArrivedAt.After(last.Add(watch)) {
			back = append(back, serialOf(bounce.Attributes))
		}
	}
	slices.Sort(back)
	return back
}
