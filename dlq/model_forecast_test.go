package dlq_test

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq"
)

// foretell makes a dry run, a confirmation and the run itself, in a world that stands still.
func (m *model) foretell(plan dlq.Plan) {
	// By now the leases and claims of killed processes have run out, and the counts are right.
	time.Sleep(2*modelVisibility + m.conditions.CountLag)
	p := &process{plan: plan, survey: true, dryRunFirst: true, alone: true, resume: m.chance(0.5)}
	if ids := m.idsIn(plan.Source); len(ids) > 0 && m.chance(0.3) {
		p.only.IDs = []string{oneOf(m.random, ids...)}
	}
	var together sync.WaitGroup
	if m.ledger != "" && !m.fifo && m.conditions.CountLag == 0 && m.chance(0.4) {
		holder := &process{plan: m.plan(m.Dead.Name, dlq.Redrive), state: filepath.Join(m.State, "second"), pauseAfter: 300 * time.Millisecond, pauseFor: 2 * time.Minute}
		holder.plan.Rate, p.alone = 10, false
		together.Go(func() { m.invoke(holder) })
		time.Sleep(15 * time.Second)
	}
	m.invoke(p)
	together.Wait()
	m.check()
}

func (m *model) idsIn(source string) (ids []string) {
	if source != m.Dead.Name {
		for _, line := range m.lines {
			ids = append(ids, line.ID)
		}
		return ids
	}
	for _, message := range m.Dead.Messages() {
		ids = append(ids, message.ID)
	}
	return ids
}

// checkForecast wants the run to end as its forecast said.
func (m *model) checkForecast(p *process, kind string, forecast *dlq.Proposal, result *dlq.Result) {
	switch {
	// Only the run can learn a canary's verdict.
	case result.Canary != dlq.CanaryNone && result.Canary != dlq.CanaryPassed, result.Bounced > 0:
		return
	// What a FIFO group hides behind messages that stay differs from one reading to the next.
	case m.fifo && (!forecast.Exact || forecast.Prediction.Outcomes.NotFound > 0 || (result.InQueue != nil && (result.InQueue.Total > 0 || len(p.only.IDs) > 0))):
		return
	// A copy of a deleted message turns up in one reading and not in the next.
	case forecast.Plan.Source == m.Dead.ARN && (m.conditions.Duplicates > 0 || m.conditions.IgnoreStaleDeletes):
		return
	}
	m.counts["forecasts"]++
	want, got := forecast.Prediction, *result
	if want.Outcomes != got.Outcomes || want.Complete != got.Complete {
		m.violate("the %s of %s (resume %t, only %v, alone %t) said %+v, complete %t; the run gave %+v, complete %t",
			kind, p.name, p.resume, p.only.IDs, p.alone, want.Outcomes, want.Complete, got.Outcomes, got.Complete)
	}
}
