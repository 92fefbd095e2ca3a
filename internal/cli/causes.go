package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/trend"
)

const (
	// urgentExpiry is how near an expiry must be to be shouted about.
	urgentExpiry = 24 * time.Hour
	// causeRows keeps the overview, with what surrounds it, on one screen.
	causeRows = 12
)

// causeView draws a snapshot. The overview comes last, as that is what stays on screen.
type causeView struct {
	*stream
	snapshot *dlq.Snapshot
}

func (v causeView) show(all bool) {
	causes, tail := v.snapshot.Causes, dlq.Tail{}
	if !all {
		causes, tail = dlq.Fold(causes, causeRows)
	}
	for _, cause := range causes {
		v.detail(cause)
	}
	v.coverage()
	v.logs()
	if len(causes) > 1 {
		v.linef("")
		v.overview(causes, tail)
	}
	v.expiry()
}

func (v causeView) detail(cause dlq.Cause) {
	field := func(label, text string) {
		if text != "" {
			v.hang(v.dim(fmt.Sprintf("  %-7s ", label)), text)
		}
	}
	room := v.width() - 11
	v.hang(v.cyan(safe.Line(cause.ID))+"  ", v.bold(clip(cause.Title, 400)))
	field("count", v.count(cause))
	field("basis", basis(cause))
	if cause.HintReason != "" {
		field("looks", v.hint(cause.Hint)+": "+safe.Line(cause.HintReason))
	}
	field("differs", safe.Line(cause.Apart))
	if cause.Laps > 0 {
		field("laps", v.laps(cause))
	}
	field("sent", sentText(cause))
	if !cause.Expires.IsZero() {
		field("expires", "the first in "+roughly(time.Until(cause.Expires)))
	}
	field("from", sourcesText(cause.Sources))
	if cause.Sample.Error != cause.Title {
		field("error", clip(cause.Sample.Error, 2*room-20))
	}
	field("sample", clip(oneLine(cause.Sample.Payload), room))
	field("objects", clip(strings.Join(cause.Sample.Objects, ", "), 2*room-20))
	field("its ID", safe.Line(cause.Sample.ID))
	v.linef("")
}

// oneLine drops the indentation of a payload that was printed for people.
func oneLine(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.Trim(line, " \t\r")
	}
	return strings.Join(lines, " ")
}

func (v causeView) count(cause dlq.Cause) string {
	text := fmt.Sprintf("%s (%s)", phrase.Count(cause.Count, "message"), percent(cause.Count, v.snapshot.Selected))
	if cause.Duplicates > 0 {
		text += fmt.Sprintf(", %s with the same payload as an earlier one", phrase.Number(cause.Duplicates))
	}
	return text
}

func basis(cause dlq.Cause) string {
	switch cause.Evidence {
	case dlq.EvidenceExpression:
		return "the value of --group-by"
	case dlq.EvidenceAttribute:
		return "the error in each message's attributes"
	case dlq.EvidenceRecord:
		return "the error in each failure record"
	case dlq.EvidenceLogs:
		return "the last error in the logs for each message"
	case dlq.EvidencePayload:
		return "a defect of the payload"
	}
	return "a guess, by the payload's shape: no error was found for these"
}

func (v causeView) hint(hint dlq.Hint) string {
	switch hint {
	case dlq.HintTransient:
		return v.green("transient")
	case dlq.HintPoison:
		return v.red("poison")
	}
	return "unclear"
}

func (v causeView) laps(cause dlq.Cause) string {
	text := "sent on before, and came back up to " + phrase.Count(cause.Laps, "time")
	if cause.Lapped > 0 {
		text += "; " + v.yellow("archive the "+phrase.Number(cause.Lapped)+" that keep coming back")
	}
	return text
}

func sentText(cause dlq.Cause) string {
	if cause.First.IsZero() {
		return ""
	}
	first, last := cause.First.UTC(), cause.Last.UTC()
	until := stamp(last)
	if first.Format(time.DateOnly) == last.Format(time.DateOnly) {
		until = last.Format("15:04 UTC")
	}
	text := first.Format("2006-01-02 15:04") + " to " + until
	if stamp(first) == stamp(last) {
		return stamp(last) + ", " + ago(last)
	}
	return text + ", the last " + ago(last)
}

func sourcesText(sources []dlq.Tally) string {
	const shown = 4
	if len(sources) == 1 {
		return shortName(sources[0].Label)
	}
	var parts []string
	for _, source := range sources[:min(len(sources), shown)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", shortName(source.Label), phrase.Number(source.Count)))
	}
	if more := len(sources) - shown; more > 0 {
		parts = append(parts, fmt.Sprintf("%d more", more))
	}
	return strings.Join(parts, ", ")
}

// coverage says how much was seen, which all else rests on.
func (v causeView) coverage() {
	s := v.snapshot
	text := fmt.Sprintf("read %s of about %s", phrase.Number(s.Scanned), phrase.Number(s.ApproximateDepth))
	if s.Stored {
		text = "read " + phrase.Count(s.Scanned, "message")
	}
	if s.Selected != s.Scanned {
		text += ", " + phrase.Number(s.Selected) + " selected"
	}
	if s.Selected > 0 {
		text += ", " + phrase.Count(len(s.Causes), "cause")
	}
	if len(s.Groups) > 0 {
		text += ", " + phrase.Count(len(s.Groups), "message group")
	}
	v.linef("%s: %s", v.bold(shortName(s.Source)), text)
	switch {
	case s.Sample:
		v.hang(v.yellow("A sample: "), safe.Line(s.StoppedBecause))
	case !s.Complete:
		v.hang(v.yellow("Not all of it: "), safe.Line(s.StoppedBecause))
	}
	if s.Filling {
		v.hang(v.yellow("Still filling: "), "more dead letters kept arriving during the scan")
	}
	if s.WhereErrors > 0 {
		v.hang("", v.yellow(whereErrors(s.WhereErrors)))
	}
	if s.Unreleased > 0 {
		v.hang("", v.yellow(phrase.Count(s.Unreleased, "message")+" could not be released, and stay hidden until the visibility timeout"))
	}
}

func (v causeView) logs() {
	for _, search := range v.snapshot.Logs {
		text := fmt.Sprintf("%s gave the error of %s", safe.Line(search.Source), phrase.Count(search.Matched, "message"))
		if search.Incomplete != "" {
			text += "; " + v.yellow("not all was read: ") + safe.Line(search.Incomplete)
		}
		v.hang("Logs: ", text)
	}
}

func (v causeView) overview(causes []dlq.Cause, tail dlq.Tail) {
	// At 80 columns the title needs the histogram's room.
	histogram := v.width() >= defaultWidth && v.snapshot.Last.Sub(v.snapshot.First) > time.Minute
	headings, room := []string{"ID", ">COUNT", "LOOKS", "EVIDENCE", "CAUSE"}, v.width()-40
	if histogram {
		headings, room = []string{"ID", ">COUNT", "LOOKS", "EVIDENCE", "SENT", "CAUSE"}, room-trend.Width-2
	}
	var rows [][]string
	for _, cause := range causes {
		evidence := string(cause.Evidence)
		if cause.Guess {
			evidence = "a guess"
		}
		row := []string{v.cyan(safe.Line(cause.ID)), v.bold(phrase.Number(cause.Count)), v.hint(cause.Hint), evidence}
		if histogram {
			row = append(row, sparkline(cause.Histogram))
		}
		rows = append(rows, append(row, clip(cause.Title, room)))
	}
	if tail.Count > 0 {
		row := make([]string, len(headings))
		row[1], row[len(row)-1] = phrase.Number(tail.Count), tail.String()+" (--all shows them)"
		rows = append(rows, row)
	}
	v.table(headings, rows)
}

func sparkline(counts []int) string {
	values := make([]float64, len(counts))
	for i, n := range counts {
		values[i] = float64(n)
	}
	return trend.Sparkline(trend.Fit(values, trend.Width))
}

func (v causeView) expiry() {
	expires := v.snapshot.Expires
	if left := time.Until(expires); !expires.IsZero() && left < urgentExpiry {
		v.linef("")
		v.hang(v.red("! "), v.red("Expires in "+roughly(left))+": SQS may drop the oldest message at "+stamp(expires)+".")
	}
}

// showNextSteps prints commands to paste. None acts without asking first.
func (a *app) showNextSteps(source string, snapshot *dlq.Snapshot, narrowed bool) {
	var rows [][]string
	step := func(why string, words ...string) {
		rows = append(rows, []string{"  " + a.out.dim(why), a.command(words...)})
	}
	if source != "-" && len(snapshot.Causes) > 0 && !narrowed {
		if !snapshot.Expires.IsZero() && time.Until(snapshot.Expires) < urgentExpiry {
			step("save a copy now", "archive", source, "--keep", "--to", awsx.LastingPlace("./dlq-backup"))
		}
		top := snapshot.Causes[0]
		step("read the largest", "peek", source, "--cause", top.ID, "--messages")
		switch action, _ := dlq.SuggestAction(top); {
		case action == dlq.Redrive && top.Hint == dlq.HintTransient:
			step("send those back", "redrive", source, "--cause", top.ID)
		case action == dlq.Archive && !snapshot.Stored:
			step("set those aside", "archive", source, "--cause", top.ID, "--to", awsx.LastingPlace("./dlq-archive"))
		}
		step("plan for them all", "plan", source, "--output", "plan.yaml")
	}
	if len(rows)+len(snapshot.Advice) > 0 {
		a.out.linef("")
	}
	advise(a.out, snapshot.Advice)
	if len(rows) > 0 {
		a.out.linef("Next:")
		a.out.table([]string{"", ""}, rows)
	}
}
