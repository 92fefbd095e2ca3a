package cli

import (
	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

// attentionShown bounds the messages named on screen. --json and the report name them all.
const attentionShown = 20

func showResult(s *stream, r *dlq.Result, plan dlq.Plan) {
	s.hang("", s.say(present.Headline(r, plan)))
	s.fields("", append(present.Ending(r), present.Leftovers(r)...)...)
	groups, unnamed := present.Attention(r.Attention, attentionShown)
	for _, group := range groups {
		s.hang(s.say(group.Head), s.say(group.Reason))
		for _, id := range group.IDs {
			s.linef("    %s", safe.Line(id))
		}
	}
	if unnamed > 0 {
		s.linef("    … and %s more; --json names them all", phrase.Number(unnamed))
	}
	s.fields("", present.Places(r, plan.Source)...)
	advise(s, r.Advice)
	if r.Unwatched {
		advise(s, []string{advice.Verify(r.Run)})
	}
}
