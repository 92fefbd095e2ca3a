package history

import (
	"slices"
	"strings"
	"sync"

	"github.com/undlq/undlq/dlq/internal/redact"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

// Masker keeps messages' own values out of the history, and so out of every report. The run
// itself still shows each text in full. It is safe for concurrent use, and nil masks nothing.
type Masker struct {
	learning sync.Mutex
	// noSave leaves out all that a text quotes, and not only the values.
	noSave bool
	// masked maps each text that was learnt to its masked form.
	masked sync.Map
}

// NewMasker takes whether the run may save no text at all.
func NewMasker(noSave bool) *Masker { return &Masker{noSave: noSave} }

// Learn notes how a text is to be written. It calls mask only for a new text.
func (m *Masker) Learn(text string, mask func() string) {
	if _, known := m.masked.Load(text); known || m.noSave || text == "" {
		return
	}
	// A mask can read many messages, and every batch in flight meets a new title at once.
	m.learning.Lock()
	defer m.learning.Unlock()
	if _, known := m.masked.Load(text); !known {
		m.masked.Store(text, mask())
	}
}

func (m *Masker) learnt(text string) string {
	if masked, known := m.masked.Load(text); known {
		return masked.(string)
	}
	return text
}

func (m *Masker) title(title string) string {
	if m.noSave && title != "" {
		return redact.BareTitle(title)
	}
	return m.learnt(title)
}

func (m *Masker) reason(text string) string {
	if m.noSave {
		return redact.WithoutDetail(text)
	}
	return m.learnt(text)
}

// sentence masks one of the engine's sentences that may quote a title or a reason.
func (m *Masker) sentence(text string) string {
	if m.noSave {
		return redact.WithoutDetail(text)
	}
	var quoted []string
	for plain := range m.masked.Range {
		if strings.Contains(text, plain.(string)) {
			quoted = append(quoted, plain.(string))
		}
	}
	// One text can be the start of another.
	slices.SortFunc(quoted, func(a, b string) int { return len(b) - len(a) })
	for _, plain := range quoted {
		text = strings.ReplaceAll(text, plain, m.learnt(plain))
	}
	return text
}

func (m *Masker) lines(lines []Line) []Line {
	if m == nil {
		return lines
	}
	lines = slices.Clone(lines)
	for i := range lines {
		title, reason := m.title(lines[i].CauseTitle), m.reason(lines[i].Reason)
		if m.noSave {
			reason = maskLine(lines[i]).Reason
		}
		lines[i].CauseTitle, lines[i].Reason = title, reason
	}
	return lines
}

func (m *Masker) record(record *Record) *Record {
	if m == nil {
		return record
	}
	masked := *record
	masked.Plan.Rules, masked.Attempts = slices.Clone(record.Plan.Rules), slices.Clone(record.Attempts)
	for i, rule := range masked.Plan.Rules {
		masked.Plan.Rules[i].Name = m.title(rule.Name)
	}
	for i, attempt := range masked.Attempts {
		masked.Attempts[i].StoppedBecause = m.sentence(attempt.StoppedBecause)
	}
	if record.Result == nil {
		return &masked
	}
	r := *record.Result
	r.StoppedBecause, r.CanaryReason = m.sentence(r.StoppedBecause), m.sentence(r.CanaryReason)
	r.Attention, r.LeftBecause, r.Advice = slices.Clone(r.Attention), slices.Clone(r.LeftBecause), slices.Clone(r.Advice)
	for i, attention := range r.Attention {
		r.Attention[i].Reason = m.reason(attention.Reason)
	}
	for i, left := range r.LeftBecause {
		r.LeftBecause[i].Label = m.reason(left.Label)
	}
	for i, step := range r.Advice {
		r.Advice[i] = m.sentence(step)
	}
	masked.Result = &r
	return &masked
}

// Local lists the runs that have a record in the state folder. One that cannot be read is an error.
func Local(ws *workspace.Workspace) ([]*Record, error) {
	ids, err := runIDs(ws)
	records := make([]*Record, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		records[i], err = readLocal(ws, ids[i])
	}
	return records, err
}
