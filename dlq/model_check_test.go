package dlq_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/sandbox"
)

func (m *model) violate(format string, args ...any) {
	if violation := fmt.Sprintf(format, args...); !slices.Contains(m.violations, violation) {
		m.trace("VIOLATION: %s", violation)
		m.violations = append(m.violations, violation)
	}
}

// bounces has, by ID, the arrivals that were dead-lettered again. A restored copy has no source.
func (m *model) bounces() map[string]sandbox.Message {
	bounces := map[string]sandbox.Message{}
	for _, message := range m.Dead.Arrivals() {
		if !strings.HasPrefix(message.ID, letterPrefix) && message.SourceARN != "" {
			bounces[message.ID] = message
		}
	}
	return bounces
}

// stayed lists the arrivals in the queue that did not come back.
func (m *model) stayed(queue *sandbox.Queue) []sandbox.Message {
	bounces := m.bounces()
	return slices.DeleteFunc(queue.Arrivals(), func(arrival sandbox.Message) bool { _, bounced := bounces[arrival.ID]; return bounced })
}

// check holds the sandbox against the guarantees, whatever the runs reported. No process is running.
func (m *model) check() {
	m.lines = m.Archived(m.place)
	m.checkNothingIsLost()
	m.checkNothingIsDoubled(m.Source)
	m.checkNothingIsDoubled(m.mirror)
	if m.fifo {
		m.checkOrder()
	}
}

// checkNothingIsLost wants each original somewhere. A copy that was fixed or went through a topic is no original.
func (m *model) checkNothingIsLost() {
	safe := map[int]bool{}
	for _, message := range m.Dead.Messages() {
		safe[serialOf(message.Attributes)] = true
	}
	for _, line := range m.lines {
		safe[serialOf(line.MessageAttributes)] = true
	}
	for _, arrival := range m.stayed(m.Source) {
		if made, known := m.deliveries[arrival.ID]; !known || made.by.outsider || (!m.fix && !m.republish) {
			safe[serialOf(arrival.Attributes)] = true
		}
	}
	for n := range m.letters {
		if !safe[n] {
			m.violate("lost message %d", n)
		}
	}
}

func (m *model) checkNothingIsDoubled(queue *sandbox.Queue) {
	times := map[int]int{}
	for _, arrival := range m.stayed(queue) {
		times[serialOf(arrival.Attributes)]++
	}
	for n, arrived := range times {
		most := 1 + m.resent[n]
		if m.bypassed {
			// No ledger knows that an outsider took a message that was in an archive too, and has been restored since.
			most += m.exposed[n] + m.timesRestored(n)
		}
		if queue == m.mirror {
			// A bounce is a dead letter of its own, and is copied as one.
			most += m.timesBack(n)
		}
		if arrived > most {
			m.violate("message %d arrived %d times in %s", n, arrived, queue.Name)
		}
	}
}

func (m *model) timesRestored(n int) (times int) {
	for _, message := range m.Dead.Arrivals() {
		if message.SourceARN == "" && serialOf(message.Attributes) == n {
			times++
		}
	}
	return times
}

func (m *model) timesBack(n int) (times int) {
	for _, bounce := range m.bounces() {
		if serialOf(bounce.Attributes) == n {
			times++
		}
	}
	return times
}

// checkOrder goes by first arrivals, as doubles are judged apart.
func (m *model) checkOrder() {
	latest, met := map[string]int{}, map[int]bool{}
	for _, arrival := range m.Source.Arrivals() {
		l := m.letters[serialOf(arrival.Attributes)]
		if met[l.order] {
			continue
		}
		if met[l.order] = true; l.order < latest[l.group] {
			m.violate("order %d arrived after %d of its group", l.order, latest[l.group])
		}
		latest[l.group] = l.order
	}
}

// undelivered lists the orders of which no copy has stayed with the consumer.
func (m *model) undelivered() []int {
	missing := map[int]bool{}
	for _, l := range m.letters {
		missing[l.order] = true
	}
	for _, arrival := range m.stayed(m.Source) {
		delete(missing, m.letters[serialOf(arrival.Attributes)].order)
	}
	return slices.Sorted(maps.Keys(missing))
}

func (m *model) checkEnd() {
	if missing := m.undelivered(); len(missing) > 0 {
		m.violate("orders %v never arrived", missing)
	}
	if m.Dead.Len() > 0 {
		m.violate("%d dead letters remain after a complete run", m.Dead.Len())
	}
}

// checkCall judges a call as it is made.
func (m *model) checkCall(p *process, call sandbox.Call) {
	deletes := call.Action == "sqs:DeleteMessage"
	switch {
	case deletes && p.proposed.Keep:
		m.violate("%s deleted what it was to keep", p.name)
	case (deletes || isSend(call)) && p.readOnly:
		m.violate("%s changed a read-only queue", p.name)
	case strings.HasSuffix(call.Resource, "table/decoy"):
		m.violate("%s used another queue's ledger", p.name)
	// Without faults, a send that was claimed before the pause leaves within a second.
	case isSend(call) && p.troubleFree() && !p.pausedAt.IsZero() && time.Since(p.pausedAt) > time.Second:
		m.violate("%s sent while it was paused", p.name)
	}
}

// checkDeliveries judges what a process sent, whether or not it lived to report it.
func (m *model) checkDeliveries(p *process) {
	sentAs := map[int]int{}
	for _, made := range m.deliveries {
		n := serialOf(made.Attributes)
		// Nobody could name what a killed process sent, and no ledger knows that an outsider took an archived message.
		if made.by == p && (p.dead || p.proposed.Source != m.Dead.ARN) {
			m.exposed[n]++
		}
		if p.run == nil || made.by.run.ID() != p.run.ID() || p.proposed.DedupeBy == "" {
			continue
		}
		order := m.letters[n].order
		if other, sent := sentAs[order]; sent && other != n {
			m.violate("run of %s sent order %d twice, as messages %d and %d", p.name, order, min(n, other), max(n, other))
		}
		sentAs[order] = n
	}
}
