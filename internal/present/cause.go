package present

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
)

// Read says how much of its source a scan saw, which all else rests on.
func Read(s *dlq.Snapshot) string {
	if s.Stored {
		return "read " + phrase.Count(s.Scanned, "message")
	}
	return fmt.Sprintf("read %s of about %s", phrase.Number(s.Scanned), phrase.Number(s.ApproximateDepth))
}

// Caveats say what a scan could not see or do.
func Caveats(s *dlq.Snapshot) (caveats []Text) {
	add := func(text Text) {
		if text != nil {
			caveats = append(caveats, text)
		}
	}
	add(when(s.Sample, Warn.S("A sample: "), Plain.S(s.StoppedBecause)))
	partial := "Not all were read: "
	if len(s.Causes) > 0 && s.Causes[0].Evidence == dlq.EvidenceTrial {
		partial = "Not all were tried: "
	}
	add(when(!s.Sample && !s.Complete, Warn.S(partial), Plain.S(s.StoppedBecause)))
	add(when(s.Filling, Warn.S("Still filling: "), Plain.S("more dead letters kept arriving during the scan")))
	add(whereErrors(s.WhereErrors))
	add(when(s.Unreleased > 0, Warn.S(phrase.Count(s.Unreleased, "message")+" could not be released, and stay hidden until the visibility timeout")))
	for _, search := range s.Logs {
		add(when(search.Incomplete != "", Warn.F("Not all of %s was read: ", search.Source), Plain.S(search.Incomplete)))
		add(when(search.InsightsQueries > 0, Plain.F("Logs Insights scanned %s of %s, which AWS bills for", humanize.Bytes(uint64(search.InsightsBytes)), search.Source)))
	}
	return caveats
}

// Hint says in a word whether a redrive is likely to work.
func Hint(hint dlq.Hint) Text {
	switch hint {
	case dlq.HintTransient:
		return Good.S("transient")
	case dlq.HintPoison:
		return Bad.S("poison")
	}
	return Warn.S("unclear")
}

// Evidence says in a word what a cause rests on.
func Evidence(cause *dlq.Cause) Text {
	switch {
	case cause.Guess:
		return Warn.S("guess")
	case cause.Evidence == dlq.EvidenceExpression:
		return Dim.S("jq")
	}
	return Dim.S(string(cause.Evidence))
}

var bases = map[dlq.Evidence]string{
	dlq.EvidenceExpression: "the value of the jq expression",
	dlq.EvidenceAttribute:  "the error in each message's attributes",
	dlq.EvidenceRecord:     "the error in each failure record",
	dlq.EvidenceLogs:       "the last error in the logs for each message",
	dlq.EvidenceTrial:      "the local handler's result for each message",
	dlq.EvidencePayload:    "an invalid payload",
	dlq.EvidenceShape:      "a guess: no error was found, so these are grouped by their fields",
}

func basis(cause *dlq.Cause) string {
	if cause.Evidence == dlq.EvidenceLogs && cause.JoinedOn != "" {
		return "logs, joined on " + cause.JoinedOn
	}
	return bases[cause.Evidence]
}

// Cause says what is known of a cause, the most useful first.
func Cause(cause *dlq.Cause) []Field {
	var sources []string
	for _, source := range cause.Sources {
		sources = append(sources, awsx.Name(source.Label)+when(len(cause.Sources) > 1, Plain.F(" (%s)", phrase.Number(source.Count))).String())
	}
	if cause.OnlySource != "" {
		sources = []string{"probably " + awsx.Name(cause.OnlySource) + ", this DLQ's only source queue"}
	} else if slices.Equal(sources, []string{"unknown"}) {
		sources = nil
	}
	returns := "once"
	if cause.Laps > 1 {
		returns = "up to " + phrase.Count(cause.Laps, "time")
	}
	first, last := Clock(cause.First), Clock(cause.Last)
	return []Field{
		{"Looks", Join(": ", Hint(cause.Hint), Plain.S(cause.HintReason))},
		// A transient failure lies outside the messages, so what they have in common would mislead.
		{"Differs", when(cause.Hint != dlq.HintTransient, Plain.S(cause.Apart))},
		{"Bounced", when(cause.Laps > 0, Join("; ", Bad.F("came back %s after a redrive", returns),
			when(cause.Lapped > 0, Warn.F("archive the %s that keep coming back", phrase.Number(cause.Lapped)))))},
		{"Before", when(cause.FailedBefore != "", Plain.S("failed with "+cause.FailedBefore))},
		{"Repeats", counted(Plain, cause.Duplicates, "with the same payload as an earlier message")},
		{"Sent", when(!cause.First.IsZero(), when(first != last, Plain.S(first+" to ")), Plain.F("%s UTC, %s", last, Ago(cause.Last)))},
		{"Changed", deploy(cause.Deploy)},
		{"Expires", when(!cause.Expires.IsZero(), Plain.S("the first "), Expiry(cause.Expires))},
		{"From", Plain.S(Names(sources))},
		{"Basis", Plain.S(basis(cause))},
		{"Objects", Plain.S(Names(cause.Sample.Objects))},
	}
}

// deploy states the timing, and leaves the conclusion to the reader.
func deploy(d *dlq.Deploy) Text {
	if d == nil {
		return nil
	}
	name := d.Function
	if d.Version != "" && d.Version != "$LATEST" {
		name += " version " + d.Version
	}
	return Plain.F("%s was deployed at %s UTC, %s before the first failure", name, Clock(d.At), Duration(d.FirstFailure.Sub(d.At)))
}

// Trial counts a trial's results.
func Trial(trial *dlq.Trial) Text {
	tone := Dim
	if trial.Failed > 0 {
		tone = Bad
	}
	return Join(", ", Good.F("%s passed", phrase.Number(trial.Passed)), tone.F("%s failed", phrase.Number(trial.Failed)), counted(Warn, trial.Untried, "not tried"))
}

// TrialEffects is said once before a trial.
const TrialEffects = "Nothing is sent to AWS or deleted, but the handler's own side effects are real."

// TrialForm is for a handler that failed on every message, and so may not expect Lambda's event at all. how says how to choose another form.
func TrialForm(trial *dlq.Trial, as dlq.TryFormat, how string) Text {
	return when(trial.Passed == 0 && trial.Failed > 0 && cmp.Or(as, dlq.TryEvent) == dlq.TryEvent,
		Warn.S("The handler was given Lambda SQS events. "), Plain.S("If it expects the message body, "+how+"."))
}
