package dlq

import (
	"context"
	"time"
)

// ReportOptions say what a Report covers. With neither Runs nor Incident it is
// the Engine's incident, or else the last run.
type ReportOptions struct {
	// Runs are run IDs. They outrank Incident.
	Runs     []string
	Incident string
	// ShowValues leaves the values in sample payloads and errors unmasked.
	ShowValues bool
}

// Report is the write-up of one or more runs. Its JSON form is the output of report.
type Report struct {
	Incident string    `json:"incident,omitempty"`
	Sources  []string  `json:"sources"`
	Who      []string  `json:"who"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended,omitzero"`
	// Selected counts each message once, however many runs met it. It is the sum of Outcomes.
	Selected int      `json:"selected"`
	Outcomes Outcomes `json:"outcomes"`
}

// Report writes up runs from the local history.
func (e *Engine) Report(ctx context.Context, options ReportOptions) (*Report, error) {
	return nil, errHistoryPending
}

// Markdown is the report for people. It is safe to print on a terminal.
func (r *Report) Markdown() string { return "" }
