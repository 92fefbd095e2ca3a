package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
)

// maxRows keeps the Markdown short enough to paste. The JSON has every row.
const maxRows = 50

// Markdown is the report for people. Text from messages appears only as code,
// so it cannot link, mention or format, and it is safe to print on a terminal.
func Markdown(r *dlqtype.Report) string {
	var page markdownPage
	writeSummary(r, &page)
	writeAttention(r, &page)
	writeSends(r, &page)
	writeCauses(r, &page)
	writeActions(r, &page)
	writeRuns(r, &page)
	if len(r.Archives) > 0 {
		page.block("## Archives")
		page.tallies("Place", r.Archives)
		page.block("Read one with `undlq peek PLACE`, and put its messages back with `undlq restore PLACE`.")
	}
	if len(r.Bugs) > 0 {
		page.block("## Bug drafts")
	}
	for _, bug := range r.Bugs {
		writeBug(bug, &page)
	}
	return strings.TrimSuffix(page.String(), "\n")
}

func writeSummary(r *dlqtype.Report, page *markdownPage) {
	names := make([]string, len(r.Sources))
	for i, source := range r.Sources {
		names[i] = awsx.Name(source)
	}
	page.block("# Dead-letter report: %s", cmp.Or(codeSpan(r.Incident), codeSpans(names)))
	status := "**All are accounted for.**"
	switch {
	case r.Remaining > 0:
		status = fmt.Sprintf("**Not finished: %d still to deal with.**", r.Remaining)
	case !r.Complete:
		status = "**Not finished: see the notes below.**"
	case openBounces(r) > 0:
		status = fmt.Sprintf("**Not over: %d came back after sending.**", openBounces(r))
	case r.Failing > 0:
		status = fmt.Sprintf("**Not over: %d failed again in the consumer.**", r.Failing)
	case r.Bounced > 0:
		status = fmt.Sprintf("**All are accounted for, but %d came back.**", r.Bounced)
	}
	page.block("%s: %s. %s", phrase.Count(r.Selected, "dead letter"), describeOutcomes(r.Outcomes), status)
	page.list(
		"**Source:** "+codeSpans(r.Sources),
		"**Who:** "+codeSpans(r.Who),
		"**Covers:** "+markdownText(r.Covers),
		fmt.Sprintf("**When:** %s to %s (%s)", reportTime(r.Started), reportTime(r.Ended), r.Ended.Sub(r.Started).Round(time.Second)),
		describeSends(r),
		fmt.Sprintf("**In doubt:** %d", r.Outcomes.InDoubt),
	)
	var notes []string
	if r.Overlap > 0 {
		notes = append(notes, fmt.Sprintf("%d of the messages were in more than one run. Each is counted once, by how it ended.", r.Overlap))
	}
	if r.Returned > 0 {
		notes = append(notes, fmt.Sprintf("Among the dead letters, %d had been sent before and had come back.", r.Returned))
	}
	for _, note := range r.Notes {
		notes = append(notes, markdownText(note))
	}
	if len(notes) > 0 {
		page.block("Notes:")
		page.list(notes...)
	}
}

func writeAttention(r *dlqtype.Report, page *markdownPage) {
	if len(r.Attention)+len(r.LeftBecause) == 0 {
		return
	}
	page.block("## Still to deal with")
	var rows [][]string
	for _, a := range r.Attention {
		rows = append(rows, []string{codeSpan(a.ID), outcomeText(a.Outcome), codeSpan(a.Reason)})
	}
	page.table([]string{"Message", "Outcome", "Reason"}, rows)
	if r.Outcomes.InDoubt > 0 {
		page.block("A message in doubt may or may not have arrived. Check the consumer, then run `undlq resume RUN` with `--in-doubt resend` or `--in-doubt archive`.")
	}
	page.tallies("Left because", r.LeftBecause)
}

func writeCauses(r *dlqtype.Report, page *markdownPage) {
	if len(r.Causes) == 0 {
		return
	}
	page.block("## Causes")
	shown := min(len(r.Causes), maxRows-2)
	var rows [][]string
	for _, cause := range r.Causes[:shown] {
		evidence := cmp.Or(markdownText(string(cause.Evidence)), "in no saved scan")
		if cause.Guess {
			evidence += " (a guess)"
		}
		rows = append(rows, []string{strconv.Itoa(cause.Count), codeSpan(cause.Title), evidence, markdownText(string(cause.Hint)), describeOutcomes(cause.Outcomes)})
	}
	if tail := r.Causes[shown:]; len(tail) > 0 {
		count := 0
		for _, cause := range tail {
			count += cause.Count
		}
		rows = append(rows, []string{strconv.Itoa(count), phrase.Count(len(tail), "smaller cause"), "", "", ""})
	}
	rows = append(rows, []string{fmt.Sprintf("**%d**", r.Selected), "**Total**", "", "", describeOutcomes(r.Outcomes)})
	page.table([]string{"Messages", "Cause", "Evidence", "Hint", "What became of them"}, rows)
}

func writeActions(r *dlqtype.Report, page *markdownPage) {
	if len(r.Actions) == 0 {
		return
	}
	page.block("## Actions")
	var rows [][]string
	for _, a := range r.Actions {
		rows = append(rows, []string{strconv.Itoa(a.Count), markdownText(actionLabel(a)), outcomeText(a.Outcome), codeSpan(a.To)})
	}
	rows = append(rows, []string{fmt.Sprintf("**%d**", r.Selected), "**Total**", "", ""})
	page.table([]string{"Messages", "Action", "Outcome", "To"}, rows)
}

func writeRuns(r *dlqtype.Report, page *markdownPage) {
	page.block("## Runs")
	var (
		rows    [][]string
		remarks []string
	)
	for _, run := range r.Runs {
		status := string(run.Status)
		if run.Resumes > 0 {
			status += ", after " + phrase.Count(run.Resumes, "resume")
		}
		rows = append(rows, []string{
			codeSpan(run.ID), reportTime(run.Started), status, describeOutcomes(run.Outcomes),
			describePace(run), markdownText(string(run.Canary)), strconv.Itoa(run.Bounced),
		})
		if run.Status != dlqtype.RunComplete && run.StoppedBecause != "" {
			remarks = append(remarks, codeSpan(run.ID)+" stopped: "+codeSpan(run.StoppedBecause))
		}
		if run.CanaryReason != "" {
			remarks = append(remarks, codeSpan(run.ID)+" canary: "+codeSpan(run.CanaryReason))
		}
	}
	page.table([]string{"Run", "Started", "Status", "Outcomes", "Rate", "Canary", "Bounced"}, rows)
	page.list(remarks...)
}

func describePace(r dlqtype.ReportRun) string {
	limit := "limit " + r.Rate.String() + "/s"
	switch r.Rate {
	case 0:
		return ""
	case dlqtype.MaxRate:
		limit = "no limit"
	}
	if r.Speed == 0 {
		return limit
	}
	return fmt.Sprintf("%.1f/s overall, %s", r.Speed, limit)
}

func writeBug(b dlqtype.BugDraft, page *markdownPage) {
	page.block("### %s failed with %s", phrase.Count(b.Count, "message"), codeSpan(b.Title))
	page.block("%s", markdownText(b.Why))
	var facts []string
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, "**"+label+":** "+value)
		}
	}
	if !b.First.IsZero() {
		add("Sent", reportTime(b.First)+" to "+reportTime(b.Last))
	}
	add("Failed at", codeSpans(b.Sources))
	add("How they differ", codeSpans(b.Traits))
	add("Error", codeSpan(b.Error))
	add("Example message IDs", codeSpans(b.MessageIDs))
	page.list(facts...)
	if b.Sample == "" {
		return
	}
	if b.Masked {
		page.block("A sample payload, with its values masked:")
	} else {
		page.block("A sample payload:")
	}
	sample := safe.Text(b.Sample)
	fence := fenceFor(sample, 3)
	page.block("%s\n%s\n%s", fence, sample, fence)
}

func outcomeText(o dlqtype.Outcome) string {
	return markdownText(strings.ReplaceAll(string(o), "_", " "))
}

func describeOutcomes(outcomes dlqtype.Outcomes) string {
	var parts []string
	for _, outcome := range results.All {
		if n := results.Count(outcomes, outcome); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, outcomeText(outcome)))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func reportTime(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") }

type markdownPage struct{ strings.Builder }

func (p *markdownPage) block(format string, args ...any) { fmt.Fprintf(p, format+"\n\n", args...) }

func (p *markdownPage) list(items ...string) {
	if len(items) > 0 {
		p.block("- %s", strings.Join(items, "\n- "))
	}
}

// A backslash before a pipe would undo the pipe's own escape in some renderers.
var inTableCell = strings.NewReplacer(`\|`, `\\x7c`, "|", `\|`)

func (p *markdownPage) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	shown := rows[:min(len(rows), maxRows)]
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, shown) {
		for _, cell := range row {
			p.WriteString("| " + inTableCell.Replace(cell) + " ")
		}
		p.WriteString("|\n")
	}
	p.WriteString("\n")
	if more := len(rows) - len(shown); more > 0 {
		p.block("And %s, which `undlq report --json` lists.", phrase.Count(more, "more row"))
	}
}

func (p *markdownPage) tallies(label string, tallies []dlqtype.Tally) {
	var rows [][]string
	for _, tally := range tallies {
		rows = append(rows, []string{strconv.Itoa(tally.Count), codeSpan(tally.Label)})
	}
	p.table([]string{"Messages", label}, rows)
}

// plainProse holds nothing that any Markdown renderer acts on within a line.
var plainProse = regexp.MustCompile(`^(?:[A-Za-z0-9 ,;'"()%=-]|[.:](?: |$))*$`)

// markdownText formats undlq's own sentences, which may quote a message. A sentence with any unusual character is shown as code.
func markdownText(text string) string {
	if plainProse.MatchString(text) {
		return text
	}
	return codeSpan(text)
}

func codeSpan(text string) string {
	if text == "" {
		return ""
	}
	text = safe.Line(text)
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

func codeSpans(texts []string) string {
	spans := make([]string, len(texts))
	for i, text := range texts {
		spans[i] = codeSpan(text)
	}
	return strings.Join(spans, ", ")
}

// fenceFor is a run of backticks longer than any in the text.
func fenceFor(text string, least int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
