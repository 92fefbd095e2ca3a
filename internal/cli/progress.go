package cli

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

const (
	frameInterval = 100 * time.Millisecond
	// logInterval keeps a log of an hour's run to a few hundred lines.
	logInterval = 10 * time.Second
)

// meter shows progress: in place on a terminal, and elsewhere as a plain line
// now and then. It is safe for concurrent use.
type meter struct {
	stream *stream
	mu     sync.Mutex
	last   time.Time
}

func (a *app) newMeter() *meter { return &meter{stream: a.err, last: time.Now()} }

func (m *meter) show(lines ...string) {
	interval := logInterval
	if m.stream.live {
		interval = frameInterval / 2
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.last) < interval {
		return
	}
	m.last = time.Now()
	if m.stream.live {
		m.stream.status(lines...)
		return
	}
	m.stream.linef("%s", strings.Join(strings.Fields(strings.Join(lines, "; ")), " "))
}

// bar is "███░░░  30/60", or only the counts where it could not be drawn again.
func (m *meter) bar(done, total int) string {
	total = max(total, done)
	whole := phrase.Number(total)
	counts := fmt.Sprintf("%*s/%s", len(whole), phrase.Number(done), whole)
	if !m.stream.live {
		return counts
	}
	width := min(max(m.stream.width()-56, 10), 40)
	full := width * done / max(total, 1)
	return m.stream.cyan(strings.Repeat("█", full)) + m.stream.dim(strings.Repeat("░", width-full)) + "  " + counts
}

func (m *meter) reading(read, about int) { m.show("reading  " + m.bar(read, about)) }

func (m *meter) run(p dlq.Progress) {
	var lines []string
	for _, action := range p.Actions {
		if action.Action != dlq.Leave {
			lines = append(lines, fmt.Sprintf("%-9s  %s", action.Action, m.bar(action.Outcomes.Done(), action.Expected)))
		}
	}
	if len(lines) > 0 && p.Phase == dlq.PhaseRunning {
		lines[len(lines)-1] += "  " + m.stream.say(present.Speed(p.Speed, p.TimeLeft))
	}
	health := present.Trouble(p)
	for _, queue := range p.Destinations {
		health = present.Join("   ", health, present.Depth(queue))
	}
	for _, text := range []present.Text{present.Phase(p), health} {
		if text != nil {
			lines = append(lines, m.stream.say(text))
		}
	}
	m.show(lines...)
}

func (m *meter) peek(p dlq.PeekProgress) {
	lines := []string{"reading  " + m.bar(p.Scanned, p.ApproximateDepth)}
	if p.SearchingLogs != "" {
		lines[0] = "searching " + safe.Line(p.SearchingLogs)
	}
	if m.stream.live {
		for _, cause := range p.Causes[:min(len(p.Causes), 5)] {
			lines = append(lines, m.stream.dim(fmt.Sprintf("%7s  %s", phrase.Number(cause.Count), clip(cause.Title, 100))))
		}
	}
	m.show(lines...)
}

func (m *meter) move(move dlq.Move) {
	if move.Rechecking {
		m.show(m.stream.say(present.Move(&move)))
		return
	}
	m.show(strings.ToLower(safe.Line(string(move.Status))) + "  " + m.bar(move.Moved, present.MoveTotal(&move)) + "  " + m.stream.say(present.Speed(move.Speed, move.TimeLeft)))
}
