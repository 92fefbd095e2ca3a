package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
)

// Short is the report in a few lines, for a chat channel. It uses only the markup that Slack,
// Teams and Markdown share, and text from messages appears only as code.
func Short(r *dlqtype.Report) string {
	const shownCauses = 3
	if len(r.Runs) == 0 {
		return "No runs.\n"
	}
	var names []string
	for _, source := range r.Sources {
		names = append(names, chatCode(awsx.Name(source)))
	}
	subject := strings.Join(names, ", ")
	if r.Incident != "" {
		subject = chatCode(r.Incident) + " on " + subject
	}
	lines := []string{
		fmt.Sprintf("Dead letters, %s: %s.", subject, shortStatus(r)),
		fmt.Sprintf("%s: %s.", phrase.Count(r.Selected, "message"), describeOutcomes(r.Outcomes)),
	}
	if r.Outcomes.Sent > 0 {
		lines[1] += " After sending: " + countSends(r) + "."
	}
	rest := r.Selected
	for i, cause := range r.Causes {
		if i == shownCauses && len(r.Causes) > shownCauses+1 {
			lines = append(lines, fmt.Sprintf("- %d in %d smaller causes", rest, len(r.Causes)-i))
			break
		}
		lines, rest = append(lines, fmt.Sprintf("- %s: %s", chatCode(cause.Title), describeOutcomes(cause.Outcomes))), rest-cause.Count
	}
	last := r.Runs[len(r.Runs)-1]
	if !r.Complete && last.StoppedBecause != "" {
		lines = append(lines, "Stopped: "+chatCode(last.StoppedBecause))
	}
	runs := "Run " + chatCode(last.ID)
	if len(r.Runs) > 1 {
		runs = fmt.Sprintf("%d runs, the last %s", len(r.Runs), chatCode(last.ID))
	}
	asOf := r.Ended
	for _, run := range r.Runs {
		if run.Verified.After(asOf) {
			asOf = run.Verified
		}
	}
	return strings.Join(append(lines, fmt.Sprintf("%s, as of %s.\n", runs, reportTime(asOf))), "\n")
}

func shortStatus(r *dlqtype.Report) string {
	active := slices.IndexFunc(r.Runs, func(run dlqtype.ReportRun) bool { return run.Status == dlqtype.RunActive })
	switch {
	case active >= 0:
		return fmt.Sprintf("in progress, about %d to go", r.Runs[active].Remaining)
	case !r.Complete:
		if left := max(r.Remaining, r.Runs[len(r.Runs)-1].Remaining); left > 0 {
			return fmt.Sprintf("NOT finished, %d still to deal with", left)
		}
		return "NOT finished"
	case openBounces(r) > 0:
		return fmt.Sprintf("NOT over, %d came back", openBounces(r))
	case r.Failing > 0:
		return fmt.Sprintf("NOT over, %d failed again in the consumer", r.Failing)
	case r.Bounced > 0:
		return fmt.Sprintf("finished, but %d came back", r.Bounced)
	case r.Unverified > 0:
		return "finished, but not verified yet"
	}
	return "finished"
}

// chatCode has one backtick on each side, as Slack knows no longer fence within a line.
func chatCode(text string) string {
	const width = 100
	if runes := []rune(text); len(runes) > width {
		text = string(runes[:width]) + "…"
	}
	return "`" + strings.ReplaceAll(safe.Line(text), "`", "'") + "`"
}
