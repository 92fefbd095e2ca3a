package planfile

import (
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/awsx"
)

// retryAfter lets a short outage pass, and a failure's log lines arrive.
const retryAfter = 10 * time.Minute

// SuggestStandingPlan returns the usual rules of a standing plan for a queue.
func SuggestStandingPlan(queue string) dlqtype.Plan {
	return dlqtype.Plan{Source: queue, Standing: true, Rules: []dlqtype.Rule{
		{Name: fmt.Sprintf("came back %d times", dlqtype.ArchiveAtLaps), Select: dlqtype.Selection{MinLaps: dlqtype.ArchiveAtLaps}, Action: dlqtype.Archive},
		{Name: "poison", Select: dlqtype.Selection{Hints: []dlqtype.Hint{dlqtype.HintPoison}}, Action: dlqtype.Archive},
		{Name: "transient", Select: dlqtype.Selection{Hints: []dlqtype.Hint{dlqtype.HintTransient}, UntilAgo: retryAfter}, Action: dlqtype.Redrive},
		{Name: "for a person to look at", Action: dlqtype.Leave},
	}}
}

func (w *planWriter) standingHeader(plan dlqtype.Plan) {
	w.comment("", "A standing undlq plan for %s. Review it, then run it on a schedule:", awsx.Name(plan.Source))
	w.comment("", "  undlq apply FILE --dry-run   shows what it would do now")
	w.comment("", "  undlq apply FILE --yes       scans the queue and does it; exits 0 if there is nothing to do")
	if plan.ArchiveTo == "" {
		w.comment("", "")
		w.comment("", "Set archive_to below to a place that lasts, unless the config file does: apply refuses to archive without it.")
	}
	if plan.Ledger == "" {
		w.comment("", "")
		w.comment("", "Laps are counted in the ledger. If the state folder does not last from one run to the next,")
		w.comment("", "as in a CI job, set ledger below, or retries never end.")
	}
}

// explainSelection comments on the selections whose meaning in a standing plan is not plain.
func (w *planWriter) explainSelection(s dlqtype.Selection) {
	if s.MinLaps > 0 {
		w.comment("  ", "A lap is a send after which the message failed again. Keep this above the rules that send: it ends their retries.")
	}
	if slices.Contains(s.Hints, dlqtype.HintTransient) {
		w.comment("  ", "A hint is a guess from the error's words. To name the errors yourself, write error: 'Timeout|HTTP 503'.")
	}
	if s.UntilAgo > 0 {
		w.comment("  ", "The age counts from the message's last send, so it is also the pause between retries.")
	}
}
