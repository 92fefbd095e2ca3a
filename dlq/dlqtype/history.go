package dlqtype

import "time"

// MessageHistory is what the ledger knows of one message.
type MessageHistory struct {
	// Laps counts the times that it was sent on and came back, and LastRun is the run that last sent it.
	Laps    int
	LastRun string
	// RestoredFrom is the original's ID, if this is a restored copy.
	RestoredFrom string
	// Segment is the newest archive segment that holds it.
	Segment string
	// Notes describe the fields above and the message's own sends, in sentences.
	Notes []string
}

// RunStatus is how a run stands.
type RunStatus string

// The statuses.
const (
	// RunActive is a run whose process is still at work.
	RunActive RunStatus = "running"
	// RunComplete is a run that did all that it covers.
	RunComplete RunStatus = "complete"
	// RunIncomplete is a run that ended with messages remaining.
	RunIncomplete RunStatus = "incomplete"
	// RunInterrupted is a run that its caller stopped, cleanly.
	RunInterrupted RunStatus = "interrupted"
	// RunCrashed is a run whose process died. Its counts are those that it had recorded by then.
	RunCrashed RunStatus = "crashed"
)

// RunSummary is one run of the history, with all its resumes.
type RunSummary struct {
	ID       string `json:"run"`
	Incident string `json:"incident,omitempty"`
	// Source is a queue's ARN, or the full name of an archive or a file.
	Source string `json:"source"`
	Who    string `json:"who"`
	// Host is the machine that began a run with a shared ledger. Elsewhere means that this one has had no part in it.
	Host      string    `json:"host,omitempty"`
	Elsewhere bool      `json:"elsewhere,omitempty"`
	Started   time.Time `json:"started"`
	// Ended is zero for a run that is active or crashed.
	Ended  time.Time `json:"ended,omitzero"`
	Status RunStatus `json:"status"`
	// HeldBy is who is at work on an active run. If that process was killed, the run counts as crashed from HeldUntil.
	HeldBy    string    `json:"held_by,omitempty"`
	HeldUntil time.Time `json:"held_until,omitzero"`
	// Actions are those that the plan uses, each once.
	Actions []Action `json:"actions"`
	// Keep means that the run copied, and deleted nothing.
	Keep bool `json:"keep,omitempty"`
	// Rate is the limit that was asked for. It is zero if the run sends nothing.
	Rate Rate `json:"rate,omitempty"`

	// Selected is the sum of Outcomes.
	Selected  int      `json:"selected"`
	Outcomes  Outcomes `json:"outcomes"`
	Remaining int      `json:"remaining"`
	Bounced   int      `json:"bounced"`
	Canary    Verdict  `json:"canary"`
	// NothingToResume is as in Result.
	NothingToResume bool     `json:"nothing_to_resume,omitempty"`
	StoppedBecause  string   `json:"stopped_because,omitempty"`
	Archives        []string `json:"archives,omitempty"`
}

// Resumable reports whether the run has ended with work that a resume could do.
func (r RunSummary) Resumable() bool {
	return r.Status != RunActive && r.Status != RunComplete && !r.NothingToResume
}
