package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/verify"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/awsx"
)

// followSends adds what verifications, later runs and later scans saw of the messages that the runs sent.
func (b *builder) followSends(ctx context.Context, records []*history.Record) error {
	sends, err := verify.Recall(ctx, b.ws, records, nil, func(err error) { b.ws.Warnf("not searched for bounces: %v", err) })
	if err != nil {
		return err
	}
	r, runs := b.report, map[string]*dlqtype.ReportRun{}
	for i := range r.Runs {
		run := &r.Runs[i]
		runs[run.ID], run.Verified = run, sends.Checked[run.ID]
	}
	bounced, unverified, failing := map[string]int{}, map[string]int{}, map[string]int{}
	for _, send := range sends.All {
		run := runs[send.Run.ID]
		if consumption := send.Consumed(); consumption != nil {
			r.Consumed, run.Consumed = r.Consumed+1, run.Consumed+1
			r.Evidence = history.AppendDistinct(r.Evidence, consumption.Evidence)
		} else if send.Bounce != nil {
			r.Bounces, b.bounces[send.Bounce.NewID] = append(r.Bounces, *send.Bounce), true
			bounced[run.ID]++
			run.Bounced = max(run.Bounced, bounced[run.ID])
		} else if send.To != send.Queue {
			r.Unverified++
			if unverified[run.ID]++; send.Failing {
				failing[run.ID]++
			}
		}
	}
	for _, record := range records {
		n := failing[record.ID]
		// Until a verification names them, the run's own count stands. A bounce may be one of those.
		if run := runs[record.ID]; record.Result != nil && run.Verified.IsZero() {
			n = min(max(record.Result.LoggedFailures-run.Bounced, 0), unverified[run.ID])
		}
		r.Failing += n
	}
	return nil
}

func countSends(r *dlqtype.Report) string {
	text := fmt.Sprintf("%d consumed, %d came back", r.Consumed, r.Bounced)
	if r.Unverified > 0 {
		text += fmt.Sprintf(", %d not verified", r.Unverified)
	}
	if r.Failing > 0 {
		text += fmt.Sprintf(" (the consumer logged a failure for %d of those)", r.Failing)
	}
	return text
}

// describeSends is the summary's line on what became of the sends.
func describeSends(r *dlqtype.Report) string {
	text := "**After sending:** " + countSends(r) + "."
	if r.Unverified > 0 {
		text += " Sent means accepted by the destination, not processed: `undlq verify RUN` finds out."
	}
	return text
}

// openBounces counts those that no run has sent again or archived.
func openBounces(r *dlqtype.Report) int {
	open := r.Bounced
	for _, bounce := range r.Bounces {
		if bounce.LaterRun != "" {
			open--
		}
	}
	return open
}

func writeSends(r *dlqtype.Report, page *markdownPage) {
	if len(r.Bounces)+len(r.Evidence) == 0 {
		return
	}
	page.block("## After sending")
	var evidence []string
	for _, text := range r.Evidence {
		evidence = append(evidence, "Consumed, as "+markdownText(text))
	}
	page.list(evidence...)
	var rows [][]string
	for _, bounce := range r.Bounces {
		since := "still to deal with"
		if bounce.LaterRun != "" {
			since = outcomeText(bounce.LaterOutcome) + " by " + codeSpan(bounce.LaterRun)
		}
		rows = append(rows, []string{codeSpan(bounce.ID), codeSpan(bounce.NewID), codeSpan(awsx.Name(bounce.Queue)), codeSpan(bounce.Cause), since})
	}
	page.table([]string{"Message", "Came back as", "In", "Cause", "Since"}, rows)
}

// followSends links the matching messages to their later and earlier lives, and adds those lives to the matches.
// It returns the sends that concern a match.
func (f *finder) followSends(ctx context.Context, records []*history.Record) (followed []*verify.Send) {
	// A send with a fingerprint can have come back under an ID that its line does not name.
	sends, err := verify.Recall(ctx, f.ws, records, func(line history.Line) bool {
		return f.trails[line.ID] != nil || f.trails[line.NewID] != nil || line.Fingerprint != nil
	}, f.unchecked)
	if err != nil {
		f.unchecked(err)
		return nil
	}
	for _, send := range slices.Backward(sends.All) {
		if bounce := send.Bounce; bounce != nil && (f.trails[bounce.NewID] != nil || strings.EqualFold(bounce.NewID, f.found.Text)) {
			f.addMatch(send.Key, textMatch{where: "the earlier ID of " + bounce.NewID, whole: f.whole || len(f.trails) == 0})
		}
	}
	for _, send := range sends.All {
		if f.trails[send.ID] == nil {
			continue
		}
		if followed = append(followed, send); send.Bounce != nil {
			f.addMatch(idempotency.Key{Queue: send.Bounce.Queue, ID: send.Bounce.NewID}, textMatch{where: "the new ID of " + send.ID, whole: f.whole})
		}
	}
	return followed
}

// noteSends comes after the journals' events.
func (f *finder) noteSends(sends []*verify.Send) {
	for _, send := range sends {
		first := f.trails[send.ID]
		if first == nil {
			continue
		}
		if consumption := send.Consumed(); consumption != nil {
			first.consumed = true
			first.Events = append(first.Events, dlqtype.TrailEvent{At: cmp.Or(consumption.At, send.At), Text: "consumed, as " + consumption.Evidence})
		} else if send.Bounce != nil {
			first.noteBounce(send.Bounce)
			if next := f.trails[send.Bounce.NewID]; next != nil && next != first {
				next.noteEarlierLife(send)
			}
		}
	}
}

func (d *trailDraft) noteBounce(bounce *dlqtype.Bounce) {
	if d.cameBack != bounce.NewID {
		d.cameBack = bounce.NewID
		d.Events = append(d.Events, dlqtype.TrailEvent{At: bounce.Seen, NewID: bounce.NewID, Text: "came back as " + bounce.NewID})
	}
}

func (d *trailDraft) noteEarlierLife(send *verify.Send) {
	d.EarlierID, d.Cause = send.ID, cmp.Or(d.Cause, send.Bounce.Cause)
	d.earlierRun = send.Run.ID
	if d.lastScan == nil && d.disposition == nil {
		d.lastScan = &dlqtype.TrailEvent{At: send.Bounce.Seen, Text: "seen in " + send.Bounce.Queue}
	}
}
