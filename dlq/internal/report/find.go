package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

// Find says what became of the messages that have this ID, were given it when sent on, or hold this text, such as an order ID.
func Find(ctx context.Context, ws *workspace.Workspace, text string) (*dlqtype.Found, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, usage.Errorf("find needs a message ID, or text such as an order ID")
	}
	f := &finder{ws: ws, found: &dlqtype.Found{Text: text, Messages: []dlqtype.Trail{}}, needle: lowerASCII(text), trails: map[string]*trailDraft{}}
	records, err := history.Readable(ctx, ws, f.unchecked)
	if err != nil {
		return nil, err
	}
	archives, runsWithoutCopies := f.searchJournals(ctx, records)
	f.searchSnapshots(ctx)
	for _, place := range archives {
		f.searchArchive(ctx, place)
	}
	if len(f.trails) == 0 && len(runsWithoutCopies) > 0 {
		f.unchecked(fmt.Errorf("only IDs are kept of messages sent from queue to queue with no saved scan, as by run %s", runsWithoutCopies[len(runsWithoutCopies)-1]))
	}
	sends := f.followSends(ctx, records)
	f.addEvents(ctx, records)
	f.noteSends(sends)
	for _, draft := range f.trails {
		f.found.Messages = append(f.found.Messages, draft.finish())
	}
	slices.SortFunc(f.found.Messages, func(a, b dlqtype.Trail) int {
		return cmp.Or(firstEventTime(a).Compare(firstEventTime(b)), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Source, b.Source))
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return f.found, nil
}

func firstEventTime(t dlqtype.Trail) time.Time {
	if len(t.Events) == 0 {
		return time.Time{}
	}
	return t.Events[0].At
}

// trailDraft gathers a Trail from sources that come in no order of time.
type trailDraft struct {
	dlqtype.Trail
	// disposition is what the runs did with the message, and lastAction says it in a sentence.
	disposition *history.TimedDisposition
	lastAction  string
	// lastScan is the last scan that saw the message, and copies the archive lines that hold it.
	lastScan *dlqtype.TrailEvent
	copies   []dlqtype.TrailEvent
	// cameBack is the ID under which a send of it was dead-lettered again.
	cameBack string
	consumed bool
	// earlierRun sent the message that came back as this one.
	earlierRun string
}

// addEvents reads from the journals what happened to each matching message, and to its copies that came back.
func (f *finder) addEvents(ctx context.Context, records []*history.Record) {
	sentAs := map[string]*trailDraft{}
	for _, record := range records {
		for line, err := range history.Lines(ctx, f.ws, record) {
			if err != nil || ctx.Err() != nil || len(f.trails) == 0 {
				break // searchJournals has reported the error.
			}
			if sender := sentAs[line.ID]; sender != nil {
				sender.noteReturn(record, line)
				if !line.Bounce {
					f.addMatch(record.KeyOf(line), textMatch{where: "the new ID of " + sender.ID, whole: f.whole})
				}
			}
			if draft := f.trails[line.ID]; draft != nil && !line.Bounce {
				if draft.noteOutcome(record, line); line.NewID != "" && line.NewID != line.ID {
					sentAs[line.NewID] = draft
				}
			}
		}
	}
}

func (d *trailDraft) noteReturn(record *history.Record, line history.Line) {
	if d.cameBack != line.ID && d.disposition.Value().Action != dlqtype.Restore {
		d.cameBack = line.ID
		d.Events = append(d.Events, dlqtype.TrailEvent{At: line.At, Run: record.ID, NewID: line.ID, Text: "came back as " + line.ID})
	}
}

func (d *trailDraft) noteOutcome(record *history.Record, line history.Line) {
	disposition := record.DispositionOf(line, history.ArchiveOf(line.Segment))
	event := dlqtype.TrailEvent{
		At: line.At, Run: record.ID, Outcome: line.Outcome, To: line.To, NewID: line.NewID, Segment: line.Segment,
		Text: describeLine(disposition, line),
	}
	// A run writes a line again to add to it, as when the delete fails.
	if last := len(d.Events) - 1; last >= 0 && d.Events[last].Run == event.Run && d.Events[last].Outcome == event.Outcome {
		d.Events = d.Events[:last]
	}
	d.Events, d.Cause = append(d.Events, event), cmp.Or(line.CauseTitle, d.Cause)
	timed := history.Timed(disposition, line.At)
	if d.disposition != nil && d.disposition.Value().Run != record.ID {
		timed = d.disposition.Merge(timed)
	}
	if d.disposition = &timed; timed.Value().Run == record.ID {
		d.lastAction = event.Text
	}
}

func describeLine(disposition history.Disposition, line history.Line) string {
	with := func(words, value string) string {
		if value == "" {
			return ""
		}
		return words + value
	}
	delivery := with(" to ", line.To) + with(" as ", line.NewID)
	var text string
	switch disposition.Outcome {
	case dlqtype.Sent:
		text = cmp.Or(map[dlqtype.Action]string{dlqtype.Republish: "republished", dlqtype.Restore: "restored"}[disposition.Action], "sent") + delivery
		if disposition.Fixed {
			text = "fixed and " + text
		}
		text += with("; the original is in ", line.Segment)
	case dlqtype.AlreadySent:
		text = "already sent" + delivery + ", so not sent again"
	case dlqtype.Archived:
		text = "archived" + with(" in ", line.Segment)
	case dlqtype.Duplicate:
		text = "archived as a duplicate" + with(" in ", line.Segment)
	case dlqtype.InDoubt:
		text = "in doubt, as a send" + with(" to ", line.To) + " may or may not have arrived"
	default:
		text = strings.ReplaceAll(string(disposition.Outcome), "_", " ")
	}
	if line.Reason != "" {
		text += " (" + line.Reason + ")"
	}
	if disposition.Undeleted {
		text += "; not deleted from its queue"
	} else if disposition.Copied && results.IsDone(disposition.Outcome) {
		text += "; that was a copy, and nothing was deleted"
	}
	return text
}

func (d *trailDraft) finish() dlqtype.Trail {
	if d.disposition != nil {
		d.Outcome, d.Summary = d.disposition.Value().Outcome, d.lastAction
	}
	// A copy that no journal here names was written from another machine.
	for _, held := range d.copies {
		if slices.ContainsFunc(d.Events, func(e dlqtype.TrailEvent) bool { return e.Run == held.Run && e.Segment != "" }) {
			continue
		}
		if d.Events = append(d.Events, held); d.disposition == nil {
			d.Summary = held.Text
		}
	}
	if d.lastScan != nil {
		d.Events = slices.Insert(d.Events, 0, *d.lastScan)
		d.Summary = cmp.Or(d.Summary, "last "+d.lastScan.Text+"; no run has handled it")
	}
	if d.cameBack != "" {
		d.Summary += "; it came back as " + d.cameBack
	} else if d.consumed {
		d.Summary += "; it was consumed"
	}
	if d.EarlierID != "" {
		d.Summary += fmt.Sprintf("; its ID was %s before run %s sent it", d.EarlierID, d.earlierRun)
	}
	slices.SortStableFunc(d.Events, func(a, b dlqtype.TrailEvent) int { return a.At.Compare(b.At) })
	return d.Trail
}
