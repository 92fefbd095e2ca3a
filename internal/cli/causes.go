package cli

import (
	"fmt"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/trend"
)

// causeRows keeps the overview, with what surrounds it, on one screen.
const causeRows = 12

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
	for _, search := range v.snapshot.Logs {
		v.hang("Logs: ", fmt.Sprintf("%s gave the error of %s", safe.Line(search.Source), phrase.Count(search.Matched, "message")))
	}
	if len(v.snapshot.UntiedErrors) > 0 {
		v.linef("%s", present.UntiedHeading)
	}
	for _, untied := range v.snapshot.UntiedErrors {
		untied.Label = clip(untied.Label, v.width()-12)
		v.hang("  ", v.say(present.Untied(untied)))
	}
	if len(causes) > 1 {
		v.linef("")
		v.overview(causes, tail)
	}
	v.expiry()
}

func (v causeView) detail(cause dlq.Cause) {
	field := func(label, text string) { v.fields("  ", present.Field{Label: label, Text: present.Plain.S(text)}) }
	room := v.width() - 11
	v.hang(v.cyan(safe.Line(cause.ID))+"  ", v.bold(clip(cause.Title, 400)))
	field("Count", fmt.Sprintf("%s (%s)", phrase.Count(cause.Count, "message"), present.Percent(cause.Count, v.snapshot.Selected)))
	v.fields("  ", present.Cause(&cause)...)
	if cause.Sample.Error != cause.Title {
		field("Error", clip(cause.Sample.Error, 2*room-20))
	}
	field("Sample", clip(present.OneLine(cause.Sample.Payload), room))
	field("ID", cause.Sample.ID)
	v.linef("")
}

// coverage says how much was seen, which all else rests on.
func (v causeView) coverage() {
	s := v.snapshot
	text := present.Read(s)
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
	for _, caveat := range present.Caveats(s) {
		v.hang("", v.say(caveat))
	}
}

func (v causeView) overview(causes []dlq.Cause, tail dlq.Tail) {
	// At 80 columns the title needs the histogram's room.
	histogram := v.width() >= defaultWidth && v.snapshot.Last.Sub(v.snapshot.First) > time.Minute
	headings, room := []string{"ID", ">COUNT", "LOOKS", "EVIDENCE", "CAUSE"}, v.width()-34-len(causes[0].ID)
	if histogram {
		headings, room = []string{"ID", ">COUNT", "LOOKS", "EVIDENCE", "SENT", "CAUSE"}, room-trend.Width-2
	}
	var rows [][]string
	for _, cause := range causes {
		row := []string{v.cyan(safe.Line(cause.ID)), v.bold(phrase.Number(cause.Count)), v.say(present.Hint(cause.Hint)), v.say(present.Evidence(&cause))}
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
	if expires := v.snapshot.Expires; present.ExpiresSoon(expires) {
		v.linef("")
		v.hang(v.red("! "), v.red("Expires "+present.Expiry(expires).String())+" SQS may drop the oldest message at "+present.Clock(expires)+" UTC.")
	}
}

// showNextSteps prints commands to paste. None acts without asking first.
func (a *app) showNextSteps(source string, snapshot *dlq.Snapshot, narrowed bool) {
	var rows [][]string
	step := func(why string, words ...string) {
		rows = append(rows, []string{"  " + a.out.dim(why), a.command(words...)})
	}
	if source != "-" && len(snapshot.Causes) > 0 && !narrowed {
		if present.ExpiresSoon(snapshot.Expires) {
			step("save a copy now", "archive", source, "--keep", "--to", awsx.LastingPlace("./dlq-backup"))
		}
		top := snapshot.Causes[0]
		step("read the top cause", "peek", source, "--cause", top.ID, "--messages")
		switch action, _ := dlq.SuggestAction(top); {
		case action == dlq.Redrive && top.Hint == dlq.HintTransient:
			step("redrive the top cause", "redrive", source, "--cause", top.ID)
		case action == dlq.Archive && !snapshot.Stored:
			step("archive the top cause", "archive", source, "--cause", top.ID, "--to", awsx.LastingPlace("./dlq-archive"))
		}
		step("plan for every cause", "plan", source, "--output", "plan.yaml")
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
