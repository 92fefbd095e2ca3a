package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

const diffLinesShown = 24

// showProposal prints all that a person needs to say yes or no.
func showProposal(s *stream, identity dlq.Identity, p *dlq.Proposal, fixes []dlq.FixPreview) {
	s.linef("%s  %s", s.bold(shortName(p.Plan.Source)), s.dim(accountLine(identity, p.Plan.Source)))
	showSteps(s, p)
	s.fields("", present.Terms(p)...)
	s.fields("", present.Fixes(fixes, diffLinesShown)...)
	showChecks(s, p.Checks)
	s.linef("")
}

// accountLine guards against the right command in the wrong account.
func accountLine(identity dlq.Identity, source string) string {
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
		text := present.Join(" to ", present.Step(step), present.Strong.S(present.Destination(step.To, p.Plan.Source)))
		if step.Note != "" {
			text = append(text, present.Dim.F(" (%s)", step.Note)...)
		}
		s.hang(s.bold(label), s.say(text))
	}
	if unseen := p.Prediction.Unreached; unseen > 0 && !p.Exact {
		s.hang(s.bold(fmt.Sprintf("%*s  ", width, about+phrase.Number(unseen))), s.yellow("not seen yet")+s.dim(" (included only if they match the selection)"))
	}
	s.linef("")
}

// showChecks has words for signs, which a log can be searched for.
func showChecks(s *stream, checks []dlq.Check) {
	words := map[dlq.CheckStatus]string{dlq.CheckOK: "ok", dlq.CheckWarning: "warning", dlq.CheckUnchecked: "?", dlq.CheckFailed: "FAILED"}
	for _, check := range checks {
		sign, summary := present.Check(check)
		if check.Status == dlq.CheckFailed {
			summary = present.Plain.S(check.Name) // The refusal that follows says why.
		}
		s.hang(s.say(sign[0].Tone.F("%-7s ", words[check.Status])), s.say(summary))
	}
}
