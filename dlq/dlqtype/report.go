package dlqtype

import "time"

// ReportOptions say what a Report covers. With neither Runs nor Incident it is
// the Engine's incident, or else the last run.
type ReportOptions struct {
	// Runs are run IDs. They outrank Incident.
	Runs     []string
	Incident string
	// ShowValues leaves the values in the bug drafts unmasked, and those in a cause's title while its scan is saved.
	ShowValues bool
}

// Report holds the fields of dlq.Report, the write-up of one or more runs. Its JSON form is the output of
// report. It counts each dead letter once, by how it stands after all the runs,
// so Outcomes, Causes and Actions each add up to Selected.
type Report struct {
	Incident string   `json:"incident,omitempty"`
	Sources  []string `json:"sources"`
	Who      []string `json:"who"`
	// Covers says whose runs are taken in: this machine's alone, or those of all that share a ledger.
	Covers  string    `json:"covers"`
	Started time.Time `json:"started"`
	// Ended is the last moment that a run recorded.
	Ended time.Time `json:"ended"`

	// Complete means that no message remains, and that no run has work left that another did not do.
	Complete bool     `json:"complete"`
	Selected int      `json:"selected"`
	Outcomes Outcomes `json:"outcomes"`
	// Remaining counts those of Selected that are not done, or could not be deleted.
	Remaining int `json:"remaining"`
	// Overlap counts the messages that more than one run handled.
	Overlap int `json:"overlap"`
	// Returned counts the messages that had been sent before and had come back.
	Returned int `json:"returned"`
	// Bounced counts the messages that the runs sent, and that a run, a scan or a verification saw come back.
	Bounced int `json:"bounced"`
	// Consumed counts the sends that are shown to have been handled, and Evidence says how.
	Consumed int      `json:"consumed"`
	Evidence []string `json:"evidence,omitempty"`
	// Unverified counts the sends that are known neither to have been consumed nor to have come back.
	Unverified int `json:"unverified"`
	// Failing counts those of Unverified for which the consumer logged a failure.
	Failing int `json:"failing,omitempty"`
	// Bounces link the messages that came back to their first lives.
	Bounces []Bounce `json:"bounces,omitempty"`

	// Runs are oldest first, each with its own counts.
	Runs []ReportRun `json:"runs"`
	// Causes and Actions are largest first.
	Causes  []ReportCause  `json:"causes"`
	Actions []ReportAction `json:"actions"`
	// Attention names each message that is in doubt, failed, was not found or could not be deleted.
	Attention   []Attention `json:"attention"`
	LeftBecause []Tally     `json:"left_because"`
	// Archives count the messages written to each place, originals and duplicates included.
	Archives []Tally    `json:"archives"`
	Bugs     []BugDraft `json:"bugs"`
	// Notes say what the counts cannot show.
	Notes []string `json:"notes"`
}

// ReportRun is a run in a Report.
type ReportRun struct {
	RunSummary
	// Resumes counts the times that the run was resumed.
	Resumes int `json:"resumes"`
	// Speed is the sends a second from the first to the last, waits included. It is zero if that took under a second.
	Speed float64 `json:"speed,omitempty"`
	// CanaryReason explains the verdict.
	CanaryReason string `json:"canary_reason,omitempty"`
	// Consumed is the run's share of the report's, and Verified when the run was last verified.
	Consumed int       `json:"consumed"`
	Verified time.Time `json:"verified,omitzero"`
}

// ReportCause is what became of the messages of one cause. Evidence and Hint
// are empty if the scan that found it is no longer saved.
type ReportCause struct {
	ID       string   `json:"id"`
	Title    string   `json:"title"`
	Evidence Evidence `json:"evidence,omitempty"`
	Guess    bool     `json:"guess,omitempty"`
	Hint     Hint     `json:"hint,omitempty"`
	Count    int      `json:"count"`
	Outcomes Outcomes `json:"outcomes"`
	// Fixed counts those that were repaired and then sent.
	Fixed int `json:"fixed,omitempty"`
}

// ReportAction is a group of messages that were treated alike.
type ReportAction struct {
	Action  Action  `json:"action"`
	Outcome Outcome `json:"outcome"`
	// To is the destination, or the archive's place.
	To    string `json:"to,omitempty"`
	Fixed bool   `json:"fixed,omitempty"`
	// Copied means that the messages were not deleted, as asked.
	Copied bool `json:"copied,omitempty"`
	Count  int  `json:"count"`
}

// BugDraft describes a poison cause for the team that produced its messages.
type BugDraft struct {
	// Cause is the cause's ID, and Title its error.
	Cause string `json:"cause"`
	Title string `json:"title"`
	Count int    `json:"count"`
	// Why says what makes it poison.
	Why string `json:"why"`
	// First and Last bound when the messages were first sent.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Sources are where they failed.
	Sources []string `json:"sources,omitempty"`
	// Traits set them apart from other dead letters.
	Traits     []string `json:"traits,omitempty"`
	MessageIDs []string `json:"message_ids"`
	// Sample is one payload. It is empty if none could be read.
	Sample string `json:"sample,omitempty"`
	// Masked means that Sample and Traits show no values, and that Error is empty.
	Masked bool `json:"masked"`
	// Error is the sample's own error, word for word.
	Error string `json:"error,omitempty"`
}
