package plans

import (
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/setting"
)

// CheckStanding refuses a standing plan that is not safe to run again and again with nobody watching.
func CheckStanding(p *dlqtype.Plan) error {
	switch {
	case !p.Standing:
		return nil
	case stored.IsStored(p.Source):
		return usage.Errorf("a standing plan takes a queue, not an archive or a file; name the dead-letter queue as its source")
	case p.Snapshot != "":
		return usage.Errorf("a standing plan scans by itself each time; remove its snapshot")
	case p.Keep:
		return usage.Errorf("a standing plan cannot keep messages, as it would send the same messages again for ever; leave out keep")
	case p.InDoubt == dlqtype.ChooseResend:
		return usage.Errorf("a standing plan cannot resend what is in doubt, as nobody has checked the destination; make in_doubt leave or archive, and " +
			"resend what you have checked with `undlq redrive QUEUE --id ID --in-doubt resend`")
	}
	for i, rule := range p.Rules {
		if IsSend(rule.Action) && !slices.ContainsFunc(p.Rules[:i], func(earlier dlqtype.Rule) bool { return endsRetries(earlier, rule) }) {
			return usage.Errorf("rule %d of this standing plan could retry a message for ever; put a rule above it that takes what keeps coming back, "+
				"with no other condition or limit: {select: {min_laps: %d}, action: archive}", i+1, dlqtype.ArchiveAtLaps)
		}
	}
	return nil
}

// CheckWithoutArchiveTo refuses a standing plan that needs an ArchiveTo. It is for a plan that has none, even from the config.
func CheckWithoutArchiveTo(p *dlqtype.Plan) error {
	if why := usesArchiveTo(p); why != "" && p.Standing {
		return usage.Errorf("this standing plan %s, and names no archive_to: the only copy would be in the state folder, "+
			"which may not outlast the job; add archive_to: s3://BUCKET/PREFIX, or a folder that lasts", why)
	}
	return nil
}

// usesArchiveTo says why a plan may write to its ArchiveTo, as far as the plan itself shows.
func usesArchiveTo(p *dlqtype.Plan) string {
	switch {
	case AnyRule(p, func(r dlqtype.Rule) bool { return r.Action == dlqtype.Archive && r.To == "" }):
		return "archives"
	case AnyRule(p, setting.HasEdits):
		return "edits messages and archives their originals"
	case AnyRule(p, func(r dlqtype.Rule) bool { return r.Action == dlqtype.Republish }):
		return "republishes messages and archives their originals"
	case Sends(p) && (p.DedupeBy != "" || p.InDoubt == dlqtype.ChooseArchive):
		return "archives duplicates or messages in doubt"
	}
	return ""
}

// endsRetries reports whether an earlier rule takes every message of a sending rule, once it has come back often enough.
// An age cannot end retries, as each send gives the message a new SentTimestamp.
func endsRetries(earlier, sender dlqtype.Rule) bool {
	wide, narrow := earlier.Select, sender.Select
	sameOrNone := func(wide, narrow time.Time) bool { return wide.IsZero() || wide.Equal(narrow) }
	return !IsSend(earlier.Action) && wide.MinLaps > 0 && wide.Limit == 0 &&
		includes(wide.Causes, narrow.Causes) && includes(wide.IDs, narrow.IDs) && includes(wide.Where, narrow.Where) &&
		includes(wide.Hints, narrow.Hints) && includes(wide.Errors, narrow.Errors) &&
		sameOrNone(wide.Since, narrow.Since) && sameOrNone(wide.Until, narrow.Until) &&
		(wide.SinceAgo == 0 || wide.SinceAgo == narrow.SinceAgo) && wide.UntilAgo <= narrow.UntilAgo
}

// includes takes lists of alternatives, of which an empty one allows anything.
func includes[T comparable](wide, narrow []T) bool {
	return len(wide) == 0 || (len(narrow) > 0 && !slices.ContainsFunc(narrow, func(item T) bool { return !slices.Contains(wide, item) }))
}
