package doctor

import "slices"

// Severity says how bad a finding is.
type Severity string

// The severities, worst first. Unchecked means that a check could not run, and why.
const (
	Error     Severity = "error"
	Warning   Severity = "warning"
	Unchecked Severity = "unchecked"
	Info      Severity = "info"
)

// Label is the severity as people read it.
func (s Severity) Label() string {
	if s == Unchecked {
		return "not checked"
	}
	return string(s)
}

func (s Severity) rank() int {
	return slices.Index([]Severity{Error, Warning, Unchecked, Info, ""}, s)
}

// Finding is one thing that a check found. Its text is safe to print, and its secrets are masked.
type Finding struct {
	// Check is a stable ID, such as "queue-policy".
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	// Resource is the ARN of what is at fault.
	Resource string `json:"resource"`
	// Summary is one sentence.
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence,omitempty"`
	// Advice is what to do or know beyond the fix.
	Advice string `json:"advice,omitempty"`
	// Fix holds shell commands that work when pasted, one line each.
	Fix []string `json:"fix"`
	// Because names the call that failed, for a check that could not run. Summary includes it.
	Because string `json:"because,omitempty"`

	// blame says how well this explains an incident; zero is mere hygiene.
	blame blame
	// offPath marks a fault beside the path that was asked about.
	offPath bool
	// link is the step of the path that this breaks, if it is not Resource itself.
	link string
	// edits become commands in Fix, once those of all findings are known.
	edits []edit
}

// blame orders findings as causes: a setting that stops messages outranks the symptom that it produces.
type blame int

const (
	symptom blame = iota + 1
	suspect
	culprit
)

// Report is what Diagnose found.
type Report struct {
	// Target is the ARN of the queue or topic, or the region's name.
	Target string `json:"target"`
	// Verdict is one sentence to lead with: the most likely cause, or that none was found.
	Verdict string `json:"verdict"`
	// Cause is the finding behind the verdict, if there is one. It is also among Findings.
	Cause *Finding `json:"most_likely_cause,omitempty"`
	// Findings are sorted worst first.
	Findings []Finding `json:"findings"`
	// Path holds the ways that messages take: topic, subscription, queue, consumer and DLQ.
	Path   []*Node `json:"path"`
	Trends []Trend `json:"trends"`
}

// Count is the number of findings of one severity.
func (r *Report) Count(severity Severity) (n int) {
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

// Trend is the last hour of one metric.
type Trend struct {
	Resource string `json:"resource"`
	// Label is such as "orders-dlq waiting".
	Label string `json:"label"`
	// Values has one value a minute, oldest first.
	Values []float64 `json:"values"`
	// Sparkline draws Values in at most 20 columns.
	Sparkline string `json:"sparkline"`
	// Note is such as "300 now, +12/min".
	Note string `json:"note"`
}
