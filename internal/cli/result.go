package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
)

// attentionShown bounds the messages named on screen. --json and the report name them all.
const attentionShown = 20

func showResult(s *stream, r *dlq.Result, plan dlq.Plan) {
	s.hang("", headline(s, r, plan))
	if r.StoppedBecause != "" && !r.Complete && !r.Interrupted && !r.MatchedNothing {
		s.hang("Why     ", safe.Line(r.StoppedBecause))
	}
	saidAlready := r.CanaryReason != "" && !r.Complete && strings.Contains(r.StoppedBecause, r.CanaryReason)
	if r.Canary != dlq.CanaryNone && r.Canary != "" && !saidAlready {
		showCanary(s, r.Canary, r.CanaryReason)
	}
	if r.Bounced > 0 && r.Canary != dlq.CanaryBounced {
		s.hang(s.red("Bounced "), phrase.Count(r.Bounced, "message")+" came back after being sent")
	}
	if r.Unreached > 0 && !r.DryRun {
		s.hang("Unseen  ", "about "+phrase.Count(r.Unreached, "message")+" that the run did not reach")
	}
	if r.WhereErrors > 0 {
		s.hang("Skipped ", whereErrors(r.WhereErrors))
	}
	for _, reason := range r.LeftBecause {
		s.hang("Left    ", phrase.Number(reason.Count)+": "+safe.Line(reason.Label))
	}
	showAttention(s, r.Attention)
	if !r.DryRun { // Its steps have just named them.
		for _, to := range r.SentTo {
			s.linef("Sent to %s", destinationName(to, plan.Source))
		}
	}
	for _, place := range r.Archives {
		s.linef("Archive %s", safe.Line(place))
	}
	advise(s, r.Advice)
}

func whereErrors(n int) string {
	return phrase.Count(n, "message") + " not selected, as --where failed on them"
}

func headline(s *stream, r *dlq.Result, plan dlq.Plan) string {
	counts := outcomeList(r.Outcomes)
	switch {
	case r.MatchedNothing:
		return s.yellow("Nothing matched the selection.")
	case r.DryRun && r.Selected == 0 && r.Complete:
		return s.bold("Dry run:") + " there would be nothing to do."
	case r.DryRun:
		return s.bold("Dry run:") + " a run would end with " + counts + ". Nothing was changed."
	case r.Interrupted:
		return fmt.Sprintf("%s %s; %s remaining.", s.yellow("Stopped cleanly:"), counts, phrase.Number(r.Remaining))
	case !r.Complete:
		return fmt.Sprintf("%s %s; %s remaining.", s.red("Not done:"), counts, phrase.Number(r.Remaining))
	case r.Bounced > 0:
		return s.red("Sent, but not all stayed:") + " " + counts + "."
	case len(r.Exposed) > 0:
		return s.red("Done, but some may have been doubled:") + " " + counts + "."
	case r.Selected == 0:
		return s.green("Nothing to do:") + " " + shortName(plan.Source) + " is empty."
	case plan.Keep:
		return s.green("Done:") + " " + counts + ", and nothing deleted."
	}
	return s.green("Done:") + " " + counts + "."
}

// outcomeList reads "230 sent, 50 archived, 1 failed".
func outcomeList(o dlq.Outcomes) string {
	var parts []string
	for _, tally := range []dlq.Tally{
		{Label: "sent", Count: o.Sent}, {Label: "already sent", Count: o.AlreadySent},
		{Label: "archived", Count: o.Archived}, {Label: "duplicate", Count: o.Duplicate},
		{Label: "failed", Count: o.Failed}, {Label: "in doubt", Count: o.InDoubt},
		{Label: "not found", Count: o.NotFound}, {Label: "left", Count: o.Left},
	} {
		if tally.Count > 0 {
			parts = append(parts, phrase.Number(tally.Count)+" "+tally.Label)
		}
	}
	if len(parts) == 0 {
		return "0 done"
	}
	return strings.Join(parts, ", ")
}

func showCanary(s *stream, verdict dlq.Verdict, reason string) {
	paint := s.yellow
	switch verdict {
	case dlq.CanaryPassed:
		paint = s.green
	case dlq.CanaryBounced:
		paint = s.red
	}
	text := paint(string(verdict))
	if reason != "" {
		text += ": " + safe.Line(reason)
	}
	s.hang("Canary  ", text)
}

// showAttention says each reason once, above the messages that share it.
func showAttention(s *stream, attention []dlq.Attention) {
	type kind struct {
		outcome dlq.Outcome
		reason  string
	}
	var kinds []kind
	ids := map[kind][]string{}
	for _, message := range attention {
		key := kind{message.Outcome, message.Reason}
		if ids[key] == nil {
			kinds = append(kinds, key)
		}
		ids[key] = append(ids[key], message.ID)
	}
	// What may have been sent needs a person most.
	slices.SortStableFunc(kinds, func(a, b kind) int { return rank(a.outcome) - rank(b.outcome) })
	shown := 0
	for _, key := range kinds[:min(len(kinds), attentionShown/2)] {
		s.hang(s.red(phrase.Number(len(ids[key]))+" "+outcomeWords(key.outcome)+": "), safe.Line(key.reason))
		for _, id := range ids[key][:min(len(ids[key]), max(attentionShown/len(kinds), 1))] {
			s.linef("    %s", safe.Line(id))
			shown++
		}
	}
	if more := len(attention) - shown; more > 0 {
		s.linef("    … and %s more; --json names them all", phrase.Number(more))
	}
}

func rank(outcome dlq.Outcome) int {
	return -slices.Index([]dlq.Outcome{dlq.NotFound, dlq.Failed, dlq.InDoubt}, outcome)
}
