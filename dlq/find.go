package dlq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Found is what Find learned. Its JSON form is the output of find. Its text
// comes from messages: escape it before it reaches a terminal.
type Found struct {
	Text string `json:"text"`
	// Messages are oldest first.
	Messages []Trail `json:"messages"`
	// More means that further messages match than are listed.
	More bool `json:"more,omitempty"`
	// Runs, Snapshots and Archives count what was searched.
	Runs      int `json:"runs_searched"`
	Snapshots int `json:"snapshots_searched"`
	Archives  int `json:"archives_searched"`
	// Unchecked says what could not be searched, and why.
	Unchecked []string `json:"unchecked,omitempty"`
}

// Trail is what became of one message.
type Trail struct {
	ID string `json:"id"`
	// Source is its queue's ARN, or else the archive or file that it was read from.
	Source string `json:"source"`
	Cause  string `json:"cause,omitempty"`
	// Match says where the text is, such as "message ID", "new message ID" or "payload".
	Match string `json:"match"`
	// Excerpt is the text with a little on each side.
	Excerpt string `json:"excerpt,omitempty"`
	// Outcome is how it stands after all runs. It is empty if no run met it.
	Outcome Outcome `json:"outcome,omitempty"`
	// Summary says in a sentence what became of it.
	Summary string `json:"summary"`
	// Events are oldest first.
	Events []TrailEvent `json:"events"`
}

// TrailEvent is one thing that happened to a message.
type TrailEvent struct {
	At time.Time `json:"at"`
	// Text says it in a sentence, with the destination, new ID or segment.
	Text string `json:"text"`
	// Run and Outcome are empty for a sighting by a scan.
	Run     string  `json:"run,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	To      string  `json:"to,omitempty"`
	NewID   string  `json:"new_id,omitempty"`
	Segment string  `json:"segment,omitempty"`
}

// Find says what became of the messages that have this ID, were given it when
// sent on, or hold this text, such as an order ID. It searches the local history,
// the saved snapshots, and the archives that the history names. Case does not
// matter, and matches inside a longer word count only if there are no others.
func (e *Engine) Find(ctx context.Context, text string) (*Found, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, usagef("find needs a message ID, or text such as an order ID")
	}
	f := &finder{engine: e, found: &Found{Text: text, Messages: []Trail{}}, needle: lowerASCII(text), trails: map[string]*trailDraft{}}
	records, err := e.readableRuns(f.unchecked)
	if err != nil {
		return nil, err
	}
	archives, uncopied := f.searchJournals(ctx, records)
	f.searchSnapshots(ctx)
	for _, place := range archives {
		f.searchArchive(ctx, place)
	}
	if len(f.trails) == 0 && len(uncopied) > 0 {
		f.unchecked(fmt.Errorf("only IDs are kept of messages sent from queue to queue with no saved scan, as by run %s", uncopied[len(uncopied)-1]))
	}
	f.follow(ctx, records)
	for _, draft := range f.trails {
		f.found.Messages = append(f.found.Messages, draft.finish())
	}
	slices.SortFunc(f.found.Messages, func(a, b Trail) int {
		return cmp.Or(a.began().Compare(b.began()), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Source, b.Source))
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return f.found, nil
}

func (t Trail) began() time.Time {
	if len(t.Events) == 0 {
		return time.Time{}
	}
	return t.Events[0].At
}

// trailDraft gathers a Trail from sources that come in no order of time.
type trailDraft struct {
	Trail
	// fate is what the runs did, and deed says it in a sentence.
	fate *timedFate
	deed string
	// sighting is the last scan that saw the message, and copies the archive lines that hold it.
	sighting *TrailEvent
	copies   []TrailEvent
	// cameBack is the ID under which a send of it was dead-lettered again.
	cameBack string
}

// follow reads from the journals what happened to the matches, and to those of their sends that came back.
func (f *finder) follow(ctx context.Context, records []*runRecord) {
	sentAs := map[string]*trailDraft{}
	for _, record := range records {
		for line, err := range f.engine.journal(record.ID) {
			if err != nil || ctx.Err() != nil || len(f.trails) == 0 {
				break // searchJournals has reported the error.
			}
			if sender := sentAs[line.ID]; sender != nil {
				sender.noteReturn(record, line)
				if !line.Bounce {
					f.admit(record.keyOf(line), textMatch{where: "the new ID of " + sender.ID, whole: f.whole})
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

func (d *trailDraft) noteReturn(record *runRecord, line journalLine) {
	if d.cameBack != line.ID && d.fate.Value().action != Restore {
		d.cameBack = line.ID
		d.Events = append(d.Events, TrailEvent{At: line.At, Run: record.ID, NewID: line.ID, Text: "came back as " + line.ID})
	}
}

func (d *trailDraft) noteOutcome(record *runRecord, line journalLine) {
	fate := record.fateOf(line, archiveOf(line.Segment))
	event := TrailEvent{
		At: line.At, Run: record.ID, Outcome: line.Outcome, To: line.To, NewID: line.NewID, Segment: line.Segment,
		Text: describeDeed(fate, line),
	}
	// A run writes a line again to add to it, as when the delete fails.
	if last := len(d.Events) - 1; last >= 0 && d.Events[last].Run == event.Run && d.Events[last].Outcome == event.Outcome {
		d.Events = d.Events[:last]
	}
	d.Events, d.Cause = append(d.Events, event), cmp.Or(line.CauseTitle, d.Cause)
	timed := timeFate(fate, line.At)
	if d.fate != nil && d.fate.Value().run != record.ID {
		timed = d.fate.merge(timed)
	}
	if d.fate = &timed; timed.Value().run == record.ID {
		d.deed = event.Text
	}
}

func describeDeed(fate messageFate, line journalLine) string {
	with := func(words, value string) string {
		return ifSet(value, func(value string) string { return words + value })
	}
	delivery := with(" to ", line.To) + with(" as ", line.NewID)
	var text string
	switch fate.outcome {
	case Sent:
		text = cmp.Or(map[Action]string{Republish: "republished", Restore: "restored"}[fate.action], "sent") + delivery
		if fate.fixed {
			text = "fixed and " + text
		}
		text += with("; the original is in ", line.Segment)
	case AlreadySent:
		text = "already sent" + delivery + ", so not sent again"
	case Archived:
		text = "archived" + with(" in ", line.Segment)
	case Duplicate:
		text = "archived as a duplicate" + with(" in ", line.Segment)
	case InDoubt:
		text = "in doubt, as a send" + with(" to ", line.To) + " may or may not have arrived"
	default:
		text = strings.ReplaceAll(string(fate.outcome), "_", " ")
	}
	if line.Reason != "" {
		text += " (" + line.Reason + ")"
	}
	if fate.undeleted {
		text += "; it could not be deleted from its queue"
	} else if fate.copied && fate.outcome.done() {
		text += "; that was a copy, and nothing was deleted"
	}
	return text
}

func (d *trailDraft) finish() Trail {
	if d.fate != nil {
		d.Outcome, d.Summary = d.fate.Value().outcome, d.deed
	}
	// A copy that no journal here names was written from another machine.
	for _, held := range d.copies {
		if slices.ContainsFunc(d.Events, func(e TrailEvent) bool { return e.Run == held.Run && e.Segment != "" }) {
			continue
		}
		if d.Events = append(d.Events, held); d.fate == nil {
			d.Summary = held.Text
		}
	}
	if d.sighting != nil {
		d.Events = slices.Insert(d.Events, 0, *d.sighting)
		d.Summary = cmp.Or(d.Summary, "last "+d.sighting.Text+"; no run has handled it")
	}
	if d.cameBack != "" {
		d.Summary += "; it came back as " + d.cameBack
	}
	slices.SortStableFunc(d.Events, func(a, b TrailEvent) int { return a.At.Compare(b.At) })
	return d.Trail
}
