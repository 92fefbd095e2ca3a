package dlq_test

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"path"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// outage fails every call of one action, or of all if the action is empty.
type outage struct {
	action string
	fault  sandbox.Fault
	lasts  time.Duration
}

func drawOutage(random *rand.Rand) outage {
	unavailable := &sandbox.Error{Status: http.StatusServiceUnavailable, Code: "ServiceUnavailable"}
	return outage{
		action: oneOf(random, "", "", "sqs:ReceiveMessage", "sqs:ReceiveMessage", "sqs:ChangeMessageVisibility", "sqs:SendMessage"),
		fault:  oneOf(random, sandbox.Fault{Err: unavailable}, sandbox.Fault{Unreachable: true}, sandbox.Fault{Hang: true}, sandbox.Fault{HangReply: true}),
		lasts:  oneOf(random, 3*time.Second, 10*time.Second, 30*time.Second),
	}
}

// delivery is an arrival that a process made.
type delivery struct {
	sandbox.Message
	by     *process
	queue  *sandbox.Queue
	canary bool
}

// intercept sees every call: it chooses the fault, and notes what a process may not do and what it delivers.
func (m *model) intercept(call sandbox.Call) *sandbox.Fault {
	m.lock.Lock()
	p := m.processes[call.Caller]
	if p == nil {
		m.lock.Unlock()
		return nil
	}
	fault, run := m.faultFor(p, call), p.run
	m.checkCall(p, call)
	m.lock.Unlock()
	if *traceModel {
		m.traceCall(call, fault)
	}
	if !isSend(call) || call.Resource == m.Dead.ARN {
		return fault
	}
	canary := run != nil && run.Progress().Canary == dlq.CanaryNone && p.proposed.Canary > 0
	noted := *cmp.Or(fault, &sandbox.Fault{})
	noted.Then = func() { m.noteDeliveries(p, call, canary) }
	return &noted
}

func isSend(call sandbox.Call) bool {
	return call.Action == "sqs:SendMessage" || call.Action == "sns:Publish"
}

// noteDeliveries runs as the call takes effect, so its arrivals are those of this instant.
func (m *model) noteDeliveries(p *process, call sandbox.Call, canary bool) {
	queue := m.Source
	if call.Resource == m.mirror.ARN {
		queue = m.mirror
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	for _, arrival := range queue.Arrivals() {
		if _, known := m.deliveries[arrival.ID]; known || !arrival.ArrivedAt.Equal(m.Sandbox.Now()) {
			continue
		}
		for _, entry := range call.Entries {
			if serialOf(entry.Attributes) == serialOf(arrival.Attributes) {
				m.deliveries[arrival.ID] = delivery{arrival, p, queue, canary}
			}
		}
	}
}

func (m *model) faultFor(p *process, call sandbox.Call) *sandbox.Fault {
	p.calls++
	if p.run != nil && (!p.troubleFromSend || p.runCalls > 0 || isSend(call)) {
		p.runCalls++
	}
	if p.freezeAt > 0 && p.runCalls == p.freezeAt {
		m.counts["freezes"]++
		m.trace("%s is frozen for %s", p.name, p.freezeFor)
		p.thawAt = time.Now().Add(p.freezeFor)
		close(p.frozen)
	}
	if p.outageAt > 0 && p.runCalls == p.outageAt {
		m.counts["outages"]++
		p.outageEnds = time.Now().Add(p.outage.lasts)
	}
	if p.calls == p.endAt {
		p.interrupt()
		if p.dead = p.kill; p.kill {
			m.counts["kills"]++
			m.trace("%s is killed", p.name)
			return &sandbox.Fault{LoseReply: p.killLate, LoseRequest: !p.killLate}
		}
	}
	switch {
	case p.dead:
		return &sandbox.Fault{LoseRequest: true}
	case time.Now().Before(p.outageEnds) && (p.outage.action == "" || p.outage.action == call.Action):
		return &p.outage.fault
	case p.faultRate == 0 || p.random.Float64() >= p.faultRate:
		return nil
	}
	m.counts["faults"]++
	faults := []sandbox.Fault{
		{LoseReply: true}, {LoseRequest: true}, {Unreachable: true}, {Err: sandbox.ErrThrottled}, {Err: sandbox.ErrInternal},
		{ErrAfter: sandbox.ErrInternal}, {Err: sandbox.ErrExpiredToken}, {Delay: 7 * time.Second}, {DelayReply: 7 * time.Second},
	}
	if len(call.Entries) > 0 {
		entry := p.random.IntN(len(call.Entries))
		faults = append(faults, sandbox.Fault{FailEntries: map[int]*sandbox.Error{entry: {Code: "InvalidParameterValue"}}}, sandbox.Fault{OmitEntries: []int{entry}})
	}
	if call.Action == "s3:GetObject" {
		faults = append(faults, sandbox.Fault{Rewrite: func(body []byte) []byte { return body[:len(body)/2] }}, sandbox.Fault{HangBody: true})
	}
	return &faults[p.random.IntN(len(faults))]
}

func (m *model) traceCall(call sandbox.Call, fault *sandbox.Fault) {
	var entries []string
	for _, entry := range call.Entries {
		entries = append(entries, cmp.Or(entry.Attributes[serialAttribute].StringValue, entry.MessageID))
	}
	if len(entries) > 0 && call.Action == "sqs:ChangeMessageVisibility" {
		entries = append(entries, "to "+call.Entries[0].Visibility.String())
	}
	if fault != nil {
		m.trace("%s %s %s %v %+v", call.Caller, call.Operation, path.Base(call.Resource), entries, *fault)
	} else {
		m.trace("%s %s %s %v", call.Caller, call.Operation, path.Base(call.Resource), entries)
	}
}
