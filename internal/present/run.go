package present

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
)

// Outcomes reads "230 sent, 50 archived, 1 failed".
func Outcomes(o dlq.Outcomes) Text {
	return Join(", ", when(o.Total() == 0, Dim.S("0 done")),
		counted(Good, o.Sent, "sent"), counted(Good, o.AlreadySent, "already sent"),
		counted(Info, o.Archived, "archived"), counted(Info, o.Duplicate, "duplicate"),
		counted(Bad, o.Failed, "failed"), counted(Bad, o.InDoubt, "in doubt"),
		counted(Warn, o.NotFound, "not found"), counted(Warn, o.Left, "left"))
}

// Phase says what a run is doing. It is empty while the run simply goes on.
func Phase(p dlq.Progress) Text {
	left := when(!p.Until.IsZero(), Plain.F(", %s left", Duration(time.Until(p.Until))))
	switch p.Phase {
	case dlq.PhaseCanary:
		return append(Plain.F("Canary: %d sent, waiting for evidence", p.CanarySent), when(time.Until(p.Until) >= time.Second, Plain.F(", at most %s more", Duration(time.Until(p.Until))))...)
	case dlq.PhaseWaiting:
		return append(Plain.S("Waiting for messages that another reader has in flight"), left...)
	case dlq.PhaseBlind:
		return Warn.S("Sending is paused until the DLQ can be read again, to see failures")
	case dlq.PhaseUnreachable:
		return Warn.S("The destination cannot be reached; retrying")
	case dlq.PhaseWatching:
		return append(Plain.S("All sent, watching for any to come back"), left...)
	case dlq.PhaseStopping:
		return Plain.S(Stopping)
	}
	return when(p.Throttled, Warn.S("Throttled by AWS, so slowed down"))
}

// Stopping is said while a run stops cleanly.
const Stopping = "Stopping: finishing the sends under way and releasing the rest"

// Trouble counts the messages that bounced, failed or are in doubt.
func Trouble(p dlq.Progress) Text {
	return Join(", ", counted(Bad, p.Bounced, "bounced"), counted(Bad, p.Outcomes.Failed, "failed"), counted(Bad, p.Outcomes.InDoubt, "in doubt"))
}

// Depth says how full a destination queue is.
func Depth(queue dlq.QueueDepth) Text {
	return Plain.F("%s: %s waiting, %s in flight", awsx.Name(queue.ARN), phrase.Number(queue.Visible), phrase.Number(queue.InFlight))
}

// Canary gives the canary's verdict, if there is one.
func Canary(verdict dlq.Verdict, reason string) Field {
	tone, judged := map[dlq.Verdict]Tone{dlq.CanaryPassed: Good, dlq.CanaryBounced: Bad, dlq.CanaryUnchecked: Warn}[verdict]
	return Field{"Canary", when(judged, Join(": ", tone.S(string(verdict)), Plain.S(reason)))}
}

// Headline says in a sentence how a run ended.
func Headline(r *dlq.Result, plan dlq.Plan) Text {
	counts := Outcomes(r.Outcomes).String()
	say := func(tone Tone, head, rest string) Text { return append(tone.S(head), Plain.S(" "+rest+".")...) }
	switch remaining := "; " + phrase.Number(r.Remaining) + " remaining in all"; {
	case r.MatchedNothing:
		return Warn.S("Nothing matched the selection.")
	case r.DryRun && r.Selected == 0 && r.Complete:
		return say(Strong, "Dry run:", "there would be nothing to do")
	case r.DryRun:
		return say(Strong, "Dry run:", "a run would end with "+counts+". Nothing was changed")
	case r.Interrupted:
		return say(Warn, "Stopped cleanly:", counts+remaining)
	case !r.Complete:
		return say(Bad, "Not done:", counts+remaining)
	case r.Bounced > 0:
		return say(Bad, "Sent, but some came back:", counts)
	case r.LoggedFailures > 0:
		return say(Bad, "Sent, but the consumer logged failures:", counts)
	case len(r.Exposed) > 0:
		return say(Bad, "Done, but some may have been doubled:", counts)
	case r.Selected == 0 && plan.Source == "-":
		return say(Good, "Nothing to do:", "standard input is empty")
	case r.Selected == 0:
		return say(Good, "Nothing to do:", awsx.Name(plan.Source)+" is empty")
	case plan.Keep:
		return say(Good, "Done:", counts+", and nothing deleted")
	}
	return say(Good, "Done:", counts)
}

// Ending says why a run ended as it did.
func Ending(r *dlq.Result) []Field {
	why, canary := when(!r.Complete && !r.Interrupted && !r.MatchedNothing, Plain.S(r.StoppedBecause)), Canary(r.Canary, r.CanaryReason)
	if r.Canary == dlq.CanaryBounced && why != nil {
		canary.Text = nil
	}
	return []Field{{"Why", why}, canary,
		{"Bounced", when(r.Bounced > 0 && r.Canary != dlq.CanaryBounced, Bad.S(phrase.Count(r.Bounced, "message")), Plain.S(" came back after being sent"))},
		{"Logged", when(r.LoggedFailures > 0 && why == nil, Bad.S(phrase.Count(r.LoggedFailures, "message")), Plain.S(" failed, says the consumer's log"))},
		{"Later", when(r.Unwatched, Plain.S("messages that were sent may still fail and come back"))},
		{"In DLQ", stillQueued(r)}}
}

func stillQueued(r *dlq.Result) Text {
	q, undeleted := r.InQueue, "done but not deleted"
	if r.Complete {
		undeleted = "copied"
	}
	switch {
	case q == nil:
		return nil
	case q.Total == 0:
		return Plain.S("none")
	}
	return Join(": ", Strong.S(phrase.Number(q.Total)+" still there"), Join(", ",
		counted(Plain, q.NotSelected, "not selected"), counted(Warn, q.NotDone, "not done"), counted(Warn, q.NotReached, "not reached"),
		counted(Plain, q.Undeleted, undeleted), counted(Bad, q.CameBack, "came back"), counted(Plain, q.ArrivedLater, "arrived later")))
}

// Leftovers count the messages that a run did not act on.
func Leftovers(r *dlq.Result) []Field {
	fields := []Field{
		{"Unseen", when(r.Unreached > 0 && !r.DryRun && r.InQueue == nil, Plain.F("about %s that the run did not reach", phrase.Count(r.Unreached, "message")))},
		{"Skipped", whereErrors(r.WhereErrors)},
	}
	for _, reason := range r.LeftBecause {
		fields = append(fields, Field{"Left", Join(": ", Strong.S(phrase.Number(reason.Count)), Plain.S(reason.Label))})
	}
	return fields
}

func whereErrors(n int) Text {
	return when(n > 0, Warn.S(phrase.Count(n, "message")+" not selected, as the jq filter failed on them"))
}

// Places name where a run's messages went.
func Places(r *dlq.Result, source string) (fields []Field) {
	for _, to := range r.SentTo {
		fields = append(fields, Field{"Sent to", when(!r.DryRun, Plain.S(Destination(to, source)))}) // A dry run's steps name them.
	}
	for _, place := range r.Archives {
		fields = append(fields, Field{"Archive", Plain.S(place)})
	}
	return fields
}

// SharedReason is the messages that need attention for one reason: a count with its outcome, the reason, and the first few IDs.
type SharedReason struct {
	Head, Reason Text
	IDs          []string
}

// Attention groups messages by reason. It names about most of them, and counts the others.
func Attention(attention []dlq.Attention, most int) (groups []SharedReason, unnamed int) {
	var kinds []dlq.Attention
	ids := map[dlq.Attention][]string{}
	for _, message := range attention {
		kind := dlq.Attention{Outcome: message.Outcome, Reason: message.Reason}
		if ids[kind] == nil {
			kinds = append(kinds, kind)
		}
		ids[kind] = append(ids[kind], message.ID)
	}
	urgency := []dlq.Outcome{dlq.NotFound, dlq.Failed, dlq.InDoubt} // What may have been sent needs a person most.
	slices.SortStableFunc(kinds, func(a, b dlq.Attention) int {
		return slices.Index(urgency, b.Outcome) - slices.Index(urgency, a.Outcome)
	})
	unnamed = len(attention)
	for _, kind := range kinds[:min(len(kinds), most/2)] {
		named := ids[kind][:min(len(ids[kind]), max(most/len(kinds), 1))]
		groups = append(groups, SharedReason{counted(Bad, len(ids[kind]), outcomeName(kind.Outcome)+": "), Plain.S(kind.Reason), named})
		unnamed -= len(named)
	}
	return groups, unnamed
}

// RunStatus is a past run's status.
func RunStatus(status dlq.RunStatus) Text {
	return cmp.Or(map[dlq.RunStatus]Tone{dlq.RunComplete: Good, dlq.RunCrashed: Bad}[status], Warn).S(string(status))
}

// RunOutcomes is what a past run did.
func RunOutcomes(run dlq.RunSummary) Text {
	return Join("; ", Outcomes(run.Outcomes), counted(Bad, run.Bounced, "bounced"))
}

// Found says how many messages a search of the history found, and what it could not read.
func Found(found *dlq.Found) []Text {
	lines := []Text{Plain.F("Found %s%s in %s, %s and %s.", when(found.More, Plain.S("more than ")), phrase.Count(len(found.Messages), "message"),
		phrase.Count(found.Runs, "run"), phrase.Count(found.Snapshots, "scan"), phrase.Count(found.Archives, "archive"))}
	for _, reason := range found.Unchecked {
		lines = append(lines, Join(": ", Warn.S("Not checked"), Plain.S(reason)))
	}
	return lines
}

// Trail says what became of one message, a line for each fact.
func Trail(trail dlq.Trail) []Field {
	fields := []Field{{"Now", Strong.S(trail.Summary)}, {"Cause", Plain.S(trail.Cause)}, {"Match", when(trail.Excerpt != "", Plain.S(trail.Match+": "+trail.Excerpt))}}
	for _, event := range trail.Events {
		fields = append(fields, Field{"History", Join("  ", Dim.S(event.At.UTC().Format(time.DateTime)+" UTC"), Plain.S(event.Text))})
	}
	return fields
}

// Held says who is at work on a run, and until when if that process was killed. It is empty for a run that is not active.
func Held(run dlq.RunSummary) string {
	if run.HeldUntil.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s until %s UTC, or for as long as that process runs", run.HeldBy, run.HeldUntil.Add(time.Second-1).UTC().Format(time.TimeOnly))
}
