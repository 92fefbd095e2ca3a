package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
)

const (
	maxTrails = 200
	// excerptMargin is the bytes shown on each side of a match.
	excerptMargin = 40
)

type finder struct {
	ws     *workspace.Workspace
	found  *dlqtype.Found
	needle string
	// trails are by message ID alone, as a file may not say which queue its messages are from.
	trails map[string]*trailDraft
	// whole means that a whole word matched. From then on, matches inside a longer word are dropped.
	whole bool
}

// textMatch is where a message holds the needle. Its zero value is no match.
type textMatch struct {
	where, excerpt string
	whole          bool
}

func (f *finder) unchecked(err error) {
	f.found.Unchecked = history.AppendDistinct(f.found.Unchecked, err.Error())
}

// addMatch records a match, and returns the message's draft. It returns nil if the message is not listed.
func (f *finder) addMatch(key idempotency.Key, match textMatch) *trailDraft {
	if match.whole && !f.whole {
		clear(f.trails)
		f.whole, f.found.More = true, false
	}
	draft := f.trails[key.ID]
	switch {
	case draft != nil, match.where == "", match.whole != f.whole:
	case len(f.trails) == maxTrails:
		f.found.More = true
	default:
		draft = &trailDraft{Trail: dlqtype.Trail{ID: key.ID, Source: key.Queue, Match: match.where, Excerpt: match.excerpt}}
		f.trails[key.ID] = draft
	}
	return draft
}

// searchJournals matches IDs. It returns the archives that the runs wrote or
// read, and the runs that sent messages without an archive or a saved scan, whose text cannot be searched.
func (f *finder) searchJournals(ctx context.Context, records []*history.Record) (archives, runsWithoutCopies []string) {
	for _, record := range records {
		f.found.Runs++
		segment := ""
		for line, err := range history.Lines(ctx, f.ws, record) {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				f.unchecked(err)
				break
			}
			if line.Bounce {
				continue
			}
			if line.Segment != "" && line.Segment != segment {
				segment, archives = line.Segment, history.AppendDistinct(archives, history.ArchiveOf(line.Segment))
			}
			if line.Outcome == dlqtype.Sent && line.Segment == "" && (record.Plan.Snapshot == "" || record.NoSave) {
				runsWithoutCopies = history.AppendDistinct(runsWithoutCopies, record.ID)
			}
			match := betterMatch(f.matchText("message ID", line.ID), f.matchText("new message ID", line.NewID))
			match.excerpt = ""
			f.addMatch(record.KeyOf(line), match)
		}
		if source := record.Plan.Source; isArchive(source) {
			archives = history.AppendDistinct(archives, history.ArchiveOf(source))
		}
	}
	return archives, runsWithoutCopies
}

func isArchive(source string) bool {
	info, err := os.Stat(source)
	return strings.HasPrefix(source, "s3://") || err == nil && info.IsDir()
}

func (f *finder) searchSnapshots(ctx context.Context) {
	for snapshot, err := range scan.Saved(ctx, f.ws) {
		if err != nil {
			f.unchecked(err)
			continue
		}
		if err := f.searchSnapshot(ctx, snapshot); err != nil {
			f.unchecked(err)
		} else {
			f.found.Snapshots++
		}
		_ = snapshot.Close() // It was only read.
	}
}

func (f *finder) searchSnapshot(ctx context.Context, snapshot *scan.Snapshot) error {
	for m, err := range snapshot.Messages() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		draft := f.checkMessage(m, snapshot.Source)
		if draft != nil && (draft.lastScan == nil || snapshot.Taken.After(draft.lastScan.At)) {
			draft.lastScan = &dlqtype.TrailEvent{At: snapshot.Taken, Text: "seen in " + snapshot.Source}
		}
	}
	return nil
}

func (f *finder) searchArchive(ctx context.Context, place string) {
	opened, err := archive.Open(ctx, archive.Options{AWS: f.ws.Options.AWS, Place: place})
	if err != nil {
		f.unchecked(err)
		return
	}
	for m, err := range opened.Messages(ctx) {
		if err != nil {
			f.unchecked(err)
			return
		}
		if draft := f.checkMessage(m, place); draft != nil {
			text := fmt.Sprintf("written to the archive %s by %s", place, cmp.Or(m.Meta.Who, "someone else"))
			if m.Meta.Reason != "" {
				text += " (" + m.Meta.Reason + ")"
			}
			draft.copies = append(draft.copies, dlqtype.TrailEvent{At: m.Meta.When, Run: m.Meta.Run, Text: text, Segment: place})
		}
	}
	f.found.Archives++
}

func (f *finder) checkMessage(m *dlqtype.Message, source string) *trailDraft {
	draft := f.addMatch(idempotency.Key{Queue: cmp.Or(m.Meta.Queue, source), ID: m.ID}, f.matchMessage(m))
	if draft != nil {
		draft.Cause = cmp.Or(draft.Cause, m.Meta.CauseTitle)
	}
	return draft
}

func (f *finder) matchMessage(m *dlqtype.Message) textMatch {
	best := f.matchText("message ID", m.ID)
	best.excerpt = ""
	payload := origin.Decode(m).Payload
	if best = betterMatch(best, f.matchText("payload", payload)); payload != m.Body {
		best = betterMatch(best, f.matchText("body", m.Body))
	}
	for _, name := range slices.Sorted(maps.Keys(m.MessageAttributes)) {
		best = betterMatch(best, f.matchText("attribute "+name, m.MessageAttributes[name].StringValue))
	}
	return betterMatch(best, f.matchText("message group", m.GroupID()))
}

func betterMatch(first, second textMatch) textMatch {
	if first.where == "" || second.whole && !first.whole {
		return second
	}
	return first
}

func (f *finder) matchText(where, text string) (match textMatch) {
	lower := lowerASCII(text)
	for from := 0; !match.whole; {
		offset := strings.Index(lower[from:], f.needle)
		if offset < 0 {
			break
		}
		start, end := from+offset, from+offset+len(f.needle)
		if whole := wordBreakAt(lower, start) && wordBreakAt(lower, end); whole || match.where == "" {
			match = textMatch{where, excerptAround(text, start, end), whole}
		}
		from = start + 1
	}
	return match
}

func wordBreakAt(lower string, i int) bool {
	inWord := func(b byte) bool { return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' }
	return i == 0 || i == len(lower) || !inWord(lower[i-1]) || !inWord(lower[i])
}

// excerptAround copies, so that a match does not keep its whole message in memory.
func excerptAround(text string, start, end int) string {
	before, after := "…", "…"
	if start -= excerptMargin; start <= 0 {
		start, before = 0, ""
	}
	if end += excerptMargin; end >= len(text) {
		end, after = len(text), ""
	}
	return strings.Clone(before + strings.ToValidUTF8(text[start:end], "") + after)
}

// lowerASCII keeps every byte at its offset, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] = b + 'a' - 'A'
		}
	}
	return string(lower)
}
