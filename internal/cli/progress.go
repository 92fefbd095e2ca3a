package cli

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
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

func speedText(speed float64, left time.Duration) string {
	if speed <= 0 {
		return ""
	}
	text := fmt.Sprintf("  %.0f/s", speed)
	if speed < 10 {
		text = fmt.Sprintf("  %.1f/s", speed)
	}
	if left > 0 {
		text += "  " + roughly(max(left, time.Second)) + " left"
	}
	return text
}

func (m *meter) run(p dlq.Progress) {
	var lines []string
	for _, action := range p.Actions {
		if action.Action != dlq.Leave {
			lines = append(lines, fmt.Sprintf("%-9s  %s", action.Action, m.bar(action.Outcomes.Done(), action.Expected)))
		}
	}
	if len(lines) > 0 && p.Phase == dlq.PhaseRunning {
		lines[len(lines)-1] += speedText(p.Speed, p.TimeLeft)
	}
	for _, line := range []string{m.phase(p), m.health(p)} {
		if line != "" {
			lines = append(lines, line)
		}
	}
	m.show(lines...)
}

func (m *meter) phase(p dlq.Progress) string {
	left := ""
	if !p.Until.IsZero() {
		left = ", " + roughly(time.Until(p.Until)) + " left"
	}
	switch p.Phase {
	case dlq.PhaseCanary:
		return fmt.Sprintf("canary: %d sent, watching for any to come back%s", p.CanarySent, left)
	case dlq.PhaseWaiting:
		return "waiting for messages that someone else holds" + left
	case dlq.PhaseBlind:
		return m.stream.yellow("sends are waiting until the dead-letter queue has been read again")
	case dlq.PhaseUnreachable:
		return m.stream.yellow("AWS cannot be reached; retrying")
	case dlq.PhaseWatching:
		return "all sent, watching for any to come back" + left
	case dlq.PhaseStopping:
		return "stopping: finishing the sends under way, releasing the rest"
	}
	if p.Throttled {
		return m.stream.yellow("throttled by AWS, so slowed down")
	}
	return ""
}

func (m *meter) health(p dlq.Progress) string {
	var parts []string
	for _, trouble := range []dlq.Tally{
		{Label: "bounced", Count: p.Bounced}, {Label: "failed", Count: p.Outcomes.Failed}, {Label: "in doubt", Count: p.Outcomes.InDoubt},
	} {
		if trouble.Count > 0 {
			parts = append(parts, m.stream.red(phrase.Number(trouble.Count)+" "+trouble.Label))
		}
	}
	for _, queue := range p.Destinations {
		parts = append(parts, fmt.Sprintf("%s: %s waiting, %s in flight", shortName(queue.ARN), phrase.Number(queue.Visible), phrase.Number(queue.InFlight)))
	}
	return strings.Join(parts, "   ")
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
		m.show(fmt.Sprintf("the task has ended; checking the depth again, as AWS's counts lag (%s now)", phrase.Number(move.Remaining)))
		return
	}
	total := move.Total
	if total == 0 {
		total = move.Moved + move.Remaining
	}
	m.show(strings.ToLower(safe.Line(string(move.Status))) + "  " + m.bar(move.Moved, total) + speedText(move.Speed, move.TimeLeft))
}
