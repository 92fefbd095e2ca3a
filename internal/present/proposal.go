package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/setting"
)

// ActionTone is the tone in which an action is named.
func ActionTone(action dlq.Action) Tone {
	return map[dlq.Action]Tone{dlq.Redrive: Good, dlq.Restore: Good, dlq.Republish: Fanout, dlq.Archive: Info, dlq.Leave: Dim}[action]
}

// Step says what will be done to a step's messages. It goes by the outcome, as a rule that sends may archive some.
func Step(step dlq.Step) Text {
	switch step.Outcome {
	case dlq.Sent:
		return slices.Concat(when(step.Fixed, ActionTone(step.Action).S("fix, then ")), ActionTone(step.Action).S(string(step.Action)))
	case dlq.Archived:
		return Info.S("archive")
	case dlq.Duplicate:
		return Info.S("archive duplicates")
	case dlq.AlreadySent:
		return Good.S("skip, already sent")
	case dlq.Left:
		return Warn.S("leave")
	case dlq.Failed:
		return Bad.S("would fail")
	}
	return Bad.S(outcomeName(step.Outcome))
}

func outcomeName(outcome dlq.Outcome) string { return strings.ReplaceAll(string(outcome), "_", " ") }

// Terms say what a run covers, how fast it goes, and who is notified.
func Terms(p *dlq.Proposal) []Field {
	fields := []Field{
		{"Covers", Plain.S(strings.TrimPrefix(p.Coverage, "Covers "))},
		{"Pace", when(setting.Sends(p.Plan), pace(p))},
		{"Mode", when(p.Plan.Keep, Plain.S("copy only: nothing is deleted"))},
	}
	for _, who := range p.Notified {
		fields = append(fields, Field{"Reaches", slices.Concat(
			Fanout.S(awsx.Name(who.Endpoint)), Dim.F(" (%s, on %s)", who.Protocol, awsx.Name(who.Topic)), Plain.S(": "+phrase.Count(who.Count, "message")),
			when(who.Unknown > 0, Warn.F(", and perhaps %s more", phrase.Number(who.Unknown))))})
	}
	return fields
}

func pace(p *dlq.Proposal) Text {
	plan, text := p.Plan, Plain.S(Rate(p.Plan.Rate))
	switch {
	case p.Exact && p.Prediction.Outcomes.Sent == 0:
		return Warn.S("no message will be sent")
	case plan.Canary > 0 && plan.Canary >= p.Prediction.Outcomes.Sent && plan.Watch == 0 && p.Exact:
		// Unless it is told to, the engine watches a canary only for the sake of the messages behind it.
		return Join("; ", text, Plain.S("too few messages for a canary; failures are not watched for, unless you set a watch time"))
	case plan.Canary > 0:
		text = Join(", ", Plain.F("a canary of %d", plan.Canary), when(p.Watch > 0, Plain.S("watched for up to "+Duration(p.Watch))), Plain.S("then "+Rate(plan.Rate)))
	default:
		text = Join(", ", text, Plain.S("no canary"))
	}
	stop := Plain.S("stops at " + phrase.Count(cmp.Or(plan.MaxBounces, dlq.DefaultMaxBounces), "bounce"))
	if plan.MaxBounces < 0 {
		stop = Warn.S("bounces never stop the run")
	}
	return Join("; ", text, when(setting.CanBounce(plan), stop))
}

// Stakes is the warning beside the confirmation.
func Stakes(plan dlq.Plan) string {
	switch {
	case setting.Sends(plan):
		return "Sends cannot be undone."
	case plan.Keep:
		return "Nothing is deleted."
	}
	return "Archived messages leave the queue."
}

// DistinctFixes keeps a confirmation on one screen: a sample for each kind of result.
func DistinctFixes(fixes []dlq.FixPreview) (kept []dlq.FixPreview) {
	for _, fix := range fixes {
		if !slices.ContainsFunc(kept, func(other dlq.FixPreview) bool {
			return (fix.Error == "") == (other.Error == "") && len(fix.Diff) == len(other.Diff) && slices.Equal(fix.Dropped, other.Dropped)
		}) {
			kept = append(kept, fix)
		}
	}
	return kept
}

// Fixes show what each sample's fix does, with up to most lines of its diff.
func Fixes(fixes []dlq.FixPreview, most int) (fields []Field) {
	for _, fix := range fixes {
		for _, line := range Fix(fix, most) {
			fields = append(fields, Field{"Fix", line})
		}
	}
	return fields
}

// Fix shows what a fix does to one message: the first changed lines of the diff, and the fields that it drops.
func Fix(fix dlq.FixPreview, most int) []Text {
	switch {
	case fix.Error != "":
		return []Text{Join(" ", Bad.S("fails"), Plain.F("on %s: %s", fix.MessageID, fix.Error))}
	case !fix.Changed:
		return []Text{Plain.F("leaves %s as it is", fix.MessageID)}
	}
	lines := []Text{Dim.F("on %s:", fix.MessageID)}
	changed := slices.DeleteFunc(slices.Clone(fix.Diff), func(line string) bool { return DiffTone(line) == Dim })
	for _, line := range changed[:min(len(changed), most)] {
		lines = append(lines, DiffTone(line).S(ansi.Truncate(fmt.Sprintf("%.1s %.800s", line, strings.TrimSpace(line[1:])), 100, "…")))
	}
	return append(lines, when(len(changed) > most, Dim.F("… and %s more", phrase.Count(len(changed)-most, "line"))), Drops(fix))
}

// Drops names the fields that a fix removes.
func Drops(fix dlq.FixPreview) Text {
	return when(len(fix.Dropped) > 0, Warn.F("drops %.400s", strings.Join(fix.Dropped, ", ")))
}

// DiffTone is the tone of a line of a FixPreview's diff.
func DiffTone(line string) Tone {
	return cmp.Or(map[string]Tone{"+": Good, "-": Bad}[line[:min(len(line), 1)]], Dim)
}

// Check is a pre-flight check: a sign for its status, and its summary.
func Check(check dlq.Check) (sign, summary Text) {
	switch check.Status {
	case dlq.CheckFailed:
		return Bad.S("✗ "), Bad.S(check.Summary)
	case dlq.CheckWarning:
		return Warn.S("! "), Warn.S(check.Summary)
	case dlq.CheckOK:
		return Good.S("✓ "), Dim.S(check.Summary)
	}
	return Warn.S("? "), Plain.S(check.Summary)
}
