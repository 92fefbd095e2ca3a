// Package results counts outcomes. Methods on those types would become part of the public API.
package results

import "github.com/undlq/undlq/dlq/dlqtype"

func IsDone(o dlqtype.Outcome) bool {
	return o == dlqtype.Sent || o == dlqtype.AlreadySent || o == dlqtype.Archived || o == dlqtype.Duplicate
}

func Sum(o dlqtype.Outcomes, p dlqtype.Outcomes) dlqtype.Outcomes {
	return dlqtype.Outcomes{
		Sent: o.Sent + p.Sent, AlreadySent: o.AlreadySent + p.AlreadySent, Archived: o.Archived + p.Archived, Duplicate: o.Duplicate + p.Duplicate,
		Failed: o.Failed + p.Failed, InDoubt: o.InDoubt + p.InDoubt, NotFound: o.NotFound + p.NotFound, Left: o.Left + p.Left,
	}
}

func Add(o *dlqtype.Outcomes, outcome dlqtype.Outcome, n int) {
	switch outcome {
	case dlqtype.Sent:
		o.Sent += n
	case dlqtype.AlreadySent:
		o.AlreadySent += n
	case dlqtype.Archived:
		o.Archived += n
	case dlqtype.Duplicate:
		o.Duplicate += n
	case dlqtype.Failed:
		o.Failed += n
	case dlqtype.InDoubt:
		o.InDoubt += n
	case dlqtype.NotFound:
		o.NotFound += n
	case dlqtype.Left:
		o.Left += n
	}
}
