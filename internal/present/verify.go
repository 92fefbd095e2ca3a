package present

import (
	"cmp"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
)

// Verified says in a sentence what became of a run's sends.
func Verified(v *dlq.Verification) Text {
	counts := Plain.F(" of %s sent, %s consumed, %s bounced and %s pending.", phrase.Number(v.Sent), phrase.Number(v.Consumed), phrase.Number(v.Bounced), phrase.Number(v.Pending))
	switch {
	case v.OK() && v.Sent == 0:
		return Strong.S("Nothing to verify: the run sent no message.")
	case v.OK():
		return append(Good.S("All consumed:"), Plain.F(" %s of %[1]s sent.", phrase.Number(v.Sent))...)
	case v.Bounced > 0:
		return append(Bad.S("Some came back:"), counts...)
	case slices.ContainsFunc(v.PendingBecause, func(group dlq.Pending) bool { return group.Failing > 0 }):
		return append(Bad.S("Some failed again:"), counts...)
	}
	return append(Warn.S("Not known yet:"), counts...)
}

// Verification gives the evidence, the reasons for what is pending, and the bounces by error. It names about most of the bounces.
func Verification(v *dlq.Verification, most int) []Field {
	fields := []Field{{"Run", Plain.S(v.Run)}, {"Proof", when(v.Consumed > 0, Plain.S(v.ConsumedBecause))}}
	for _, group := range v.PendingBecause {
		fields = append(fields,
			Field{"Pending", Join(": ", Warn.S(phrase.Number(group.Count)), Join("; ", Plain.S(group.Reason), pendingUntil(group)))},
			Field{"Pending", when(group.Failing > 0, Join(": ", counted(Bad, group.Failing, "of these failed again, says the consumer's log"), Plain.S(group.Error)))})
	}
	fields = append(fields, bounces(v.Bounces, most)...)
	for _, note := range v.Notes {
		fields = append(fields, Field{"Note", Plain.S(note)})
	}
	return fields
}

func pendingUntil(group dlq.Pending) Text {
	switch {
	case !group.Until.IsZero():
		return Plain.F("check again by %s UTC, in %s", Clock(group.Until), Duration(max(time.Until(group.Until), time.Second)))
	case !group.Expires.IsZero():
		return Join(" ", Plain.S("they should have left the queue by now, and they expire"), Expiry(group.Expires))
	}
	return nil
}

func bounces(all []dlq.Bounce, most int) (fields []Field) {
	var causes []string
	byCause := map[string][]dlq.Bounce{}
	for _, bounce := range all {
		cause := cmp.Or(bounce.Cause, bounce.Error)
		if byCause[cause] == nil {
			causes = append(causes, cause)
		}
		byCause[cause] = append(byCause[cause], bounce)
	}
	slices.SortStableFunc(causes, func(a, b string) int { return len(byCause[b]) - len(byCause[a]) })
	unnamed := len(all)
	for _, cause := range causes[:min(len(causes), most/2)] {
		group := byCause[cause]
		why := cmp.Or(Plain.S(group[0].Error).String(), when(cause != "", Plain.S("last known cause: "+cause)).String(), "no error was found in the messages or the logs")
		fields = append(fields, Field{"Bounced", Join(": ", Bad.S(phrase.Number(len(group))), Plain.S(why))})
		for _, bounce := range group[:min(len(group), max(most/len(causes), 1))] {
			link := Join(", ", Dim.F("%s came back to %s as %s", bounce.ID, awsx.Name(bounce.Queue), bounce.NewID),
				when(bounce.ByPayload, Dim.S("with the same payload")),
				when(bounce.LaterRun != "", Info.F("since %s by run %s", outcomeName(bounce.LaterOutcome), bounce.LaterRun)))
			fields, unnamed = append(fields, Field{"Bounced", link}), unnamed-1
		}
	}
	return append(fields, Field{"Bounced", when(unnamed > 0, Dim.F("… and %s more; the report names them all", phrase.Number(unnamed)))})
}
