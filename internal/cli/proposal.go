package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
)

const diffLinesShown = 24

// showProposal prints all that a person needs to say yes or no.
func showProposal(s *stream, identity dlq.Identity, p *dlq.Proposal, fixes []dlq.FixPreview) {
	s.linef("%s  %s", s.bold(shortName(p.Plan.Source)), s.dim(whereabouts(identity, p.Plan.Source)))
	showSteps(s, p)
	s.hang("Covers  ", safe.Line(strings.TrimPrefix(p.Coverage, "Covers ")))
	if setting.Sends(p.Plan) {
		s.hang("Pace    ", pace(p))
	}
	if p.Plan.Keep {
		s.hang("Keep    ", "copies only: nothing is deleted")
	}
	showAudience(s, p.Notified)
	showFixes(s, fixes)
	showChecks(s, p.Checks)
	s.linef("")
}

// whereabouts guards against the right command in the wrong account.
func whereabouts(identity dlq.Identity, source string) string {
	queue := awsx.ParseARN(source)
	parts := []string{identity.Profile, cmp.Or(queue.AccountID, identity.Account), cmp.Or(queue.Region, identity.Region)}
	return safe.Line(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · "))
}

func showSteps(s *stream, p *dlq.Proposal) {
	if len(p.Steps) == 0 {
		return
	}
	about, width := "", len(phrase.Number(max(p.Selected, p.Prediction.Unreached)))+2
	if !p.Exact {
		about, width = "about ", width+len("about ")
	}
	s.linef("")
	for i, step := range p.Steps {
		if name := p.Plan.Rules[step.Rule].Name; name != "" && (i == 0 || p.Steps[i-1].Rule != step.Rule) {
			s.linef("%s", s.cyan(clip(name, s.width()-1)))
		}
		label := fmt.Sprintf("%*s  ", width, about+phrase.Number(step.Count))
		text := stepText(s, step)
		if step.To != "" {
			text += " to " + s.bold(destinationName(step.To, p.Plan.Source))
		}
		if step.Note != "" {
			text += s.dim(" (" + safe.Line(step.Note) + ")")
		}
		s.hang(s.bold(label), text)
	}
	if unseen := p.Prediction.Unreached; unseen > 0 && !p.Exact {
		s.hang(s.bold(fmt.Sprintf("%*s  ", width, about+phrase.Number(unseen))), s.yellow("not seen yet")+s.dim(" (taken only if the selection holds for them)"))
	}
	s.linef("")
}

// destinationName shortens only a queue next door: any other place should stand out.
func destinationName(to, source string) string {
	there, here := awsx.ParseARN(to), awsx.ParseARN(source)
	if there.Service == "sqs" && there.AccountID == here.AccountID && there.Region == here.Region {
		return shortName(to)
	}
	return safe.Line(to)
}

func stepText(s *stream, step dlq.Step) string {
	switch step.Outcome {
	case dlq.Sent:
		if step.Fixed {
			return "fix, then " + string(step.Action)
		}
		return string(step.Action)
	case dlq.Archived:
		return "archive"
	case dlq.Duplicate:
		return "duplicates: archive"
	case dlq.AlreadySent:
		return "skip, as already sent"
	case dlq.Left:
		return s.yellow("leave")
	case dlq.Failed:
		return s.red("would fail")
	}
	return s.yellow(outcomeWords(step.Outcome))
}

func outcomeWords(outcome dlq.Outcome) string { return strings.ReplaceAll(string(outcome), "_", " ") }

func pace(p *dlq.Proposal) string {
	text := paceText(cmp.Or(p.Plan.Rate, dlq.DefaultRate))
	if p.Plan.Canary > 0 {
		watched := ""
		if p.Watch > 0 {
			watched = ", watched for " + roughly(p.Watch)
		}
		text = fmt.Sprintf("a canary of %d%s, then %s", p.Plan.Canary, watched, text)
	}
	switch {
	case !setting.CanBounce(p.Plan):
		return text
	case p.Plan.MaxBounces < 0:
		return text + "; bounces never stop it"
	}
	return text + "; stops at " + phrase.Count(cmp.Or(p.Plan.MaxBounces, dlq.DefaultMaxBounces), "bounce")
}

func showAudience(s *stream, audience []dlq.Audience) {
	label := "Reaches "
	for _, who := range audience {
		text := fmt.Sprintf("%s (%s, on %s): %s", shortName(who.Endpoint), safe.Line(who.Protocol), shortName(who.Topic), phrase.Count(who.Count, "message"))
		if who.Unknown > 0 {
			text += fmt.Sprintf(", and perhaps %s more", phrase.Number(who.Unknown))
		}
		s.hang(label, text)
		label = "        "
	}
}

// tellingFixes keeps a confirmation on one screen: a sample for each kind of result.
func tellingFixes(fixes []dlq.FixPreview) (kept []dlq.FixPreview) {
	for _, fix := range fixes {
		if !slices.ContainsFunc(kept, func(other dlq.FixPreview) bool {
			return (fix.Error == "") == (other.Error == "") && len(fix.Diff) == len(other.Diff) && slices.Equal(fix.Dropped, other.Dropped)
		}) {
			kept = append(kept, fix)
		}
	}
	return kept
}

func showFixes(s *stream, fixes []dlq.FixPreview) {
	const indent = "        "
	for _, fix := range fixes {
		switch {
		case fix.Error != "":
			s.hang("Fix     ", s.red("fails")+" on "+safe.Line(fix.MessageID+": "+fix.Error))
		case !fix.Changed:
			s.hang("Fix     ", "leaves "+safe.Line(fix.MessageID)+" as it is")
		default:
			s.hang("Fix     ", "on "+safe.Line(fix.MessageID)+":")
			showDiff(s, indent, fix.Diff)
		}
		if len(fix.Dropped) > 0 {
			s.hang(indent, s.yellow("drops ")+clip(strings.Join(fix.Dropped, ", "), 400))
		}
	}
}

// showDiff leaves out the lines that stay as they are.
func showDiff(s *stream, indent string, diff []string) {
	changed := slices.DeleteFunc(slices.Clone(diff), func(line string) bool { return strings.HasPrefix(line, " ") })
	for _, line := range changed[:min(len(changed), diffLinesShown)] {
		paint := s.green
		if strings.HasPrefix(line, "-") {
			paint = s.red
		}
		s.linef("%s%s", indent, paint(clip(line, s.width()-len(indent)-1)))
	}
	if more := len(changed) - diffLinesShown; more > 0 {
		s.linef("%s… and %s more", indent, phrase.Count(more, "line"))
	}
}

func showChecks(s *stream, checks []dlq.Check) {
	for _, check := range checks {
		switch summary := safe.Line(check.Summary); check.Status {
		case dlq.CheckOK:
			s.hang(s.green("ok      "), summary)
		case dlq.CheckWarning:
			s.hang(s.yellow("warning "), summary)
		case dlq.CheckUnchecked:
			if !strings.Contains(summary, "checked") {
				summary = "not checked: " + summary
			}
			s.hang(s.yellow("?       "), summary)
		case dlq.CheckFailed:
			s.hang(s.red("FAILED  "), safe.Line(check.Name)) // The refusal that follows says why.
		}
	}
}
