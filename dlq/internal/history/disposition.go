package history

import (
	"cmp"
	"context"
	"regexp"
	"time"
	"unique"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/results"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
)

// Disposition is what a run did with a message, without the message's own IDs. Equal dispositions
// are interned, so that the history of a million messages fits in memory.
type Disposition struct {
	Run     string
	Outcome dlqtype.Outcome
	Action  dlqtype.Action
	// To is the destination of a send, and Archive the place that holds the message or its original.
	To, Archive       string
	Cause, CauseTitle string
	Reason            string
	Fixed, Undeleted  bool
	// Copied means that the run deleted nothing, and Returned that the message had been sent before.
	Copied, Returned bool
}

// Remains reports whether the message still needs work.
func (d Disposition) Remains() bool { return !results.IsDone(d.Outcome) || d.Undeleted }

// precedence ranks dispositions by how much they say about where a message is now. A run that
// finds a message gone, or leaves it alone, does not undo what another did with it.
func (d Disposition) precedence() int {
	switch {
	case d.Outcome == dlqtype.NotFound:
		return 0
	case d.Outcome == dlqtype.Left:
		return 1
	case d.Outcome == dlqtype.Failed:
		return 2
	case d.Copied:
		return 3
	case d.Outcome == dlqtype.InDoubt:
		return 4
	}
	return 5
}

// followedBy is the message's disposition after a later run has handled it too.
func (d Disposition) followedBy(later Disposition) Disposition {
	switch {
	case later.Outcome == dlqtype.AlreadySent && d.Outcome == dlqtype.Sent && (later.Copied || !d.Copied):
		d.Undeleted = d.Undeleted && (later.Undeleted || later.Copied)
	case (later.Outcome == dlqtype.InDoubt || later.Outcome == dlqtype.Failed && d.Outcome != dlqtype.InDoubt) && !later.Copied, later.precedence() >= d.precedence():
		later.Cause, later.CauseTitle = cmp.Or(later.Cause, d.Cause), cmp.Or(later.CauseTitle, d.CauseTitle)
		return later
	}
	return d
}

// TimedDisposition adds the time of the journal line. Dispositions merge in that order,
// since a resumed run can act after a run that began later.
type TimedDisposition struct {
	unique.Handle[Disposition]
	at int64
}

// Timed interns a disposition, and adds the time of its journal line.
func Timed(disposition Disposition, at time.Time) TimedDisposition {
	return TimedDisposition{unique.Make(disposition), at.UnixNano()}
}

// Merge is the message's disposition after two runs have handled it.
func (d TimedDisposition) Merge(other TimedDisposition) TimedDisposition {
	if other.at < d.at {
		d, other = other, d
	}
	merged := d.Value().followedBy(other.Value())
	if merged.Run == d.Value().Run {
		return TimedDisposition{unique.Make(merged), d.at}
	}
	return TimedDisposition{unique.Make(merged), other.at}
}

// Journal is a run's journal, reduced to the last disposition of each message.
type Journal struct {
	Dispositions map[idempotency.Key]TimedDisposition
	Bounces      map[string]bool
	archives     []string
	// Samples has, for each cause, a message of it that is in an archive.
	Samples map[string]Line
	// spans has, for each attempt, when it sent.
	spans []sendSpan
	Last  time.Time
}

type sendSpan struct {
	first, last time.Time
	sends       int
}

// KeyOf is the ledger key of a line's message.
func (r *Record) KeyOf(line Line) idempotency.Key {
	return idempotency.Key{Queue: cmp.Or(line.Queue, r.Plan.Source), ID: line.ID}
}

// DispositionOf is what a line says of its message. The caller passes
// ArchiveOf(line.Segment), which is too slow to compute for every line.
func (r *Record) DispositionOf(line Line, archive string) Disposition {
	disposition := Disposition{
		Run: r.ID, Outcome: line.Outcome, To: line.To, Archive: archive, Cause: line.Cause, CauseTitle: line.CauseTitle,
		Reason: line.Reason, Fixed: line.Fixed, Undeleted: line.Undeleted, Copied: r.Plan.Keep, Returned: line.Laps > 0,
	}
	if line.Rule >= 0 && line.Rule < len(r.Plan.Rules) {
		disposition.Action = r.Plan.Rules[line.Rule].Action
	}
	return disposition
}

var segmentPart = regexp.MustCompile(`[/\\]queue=[^/\\]*[/\\]date=[^/\\]*[/\\][^/\\]*$`)

// ArchiveOf is the place that a segment was written to.
func ArchiveOf(segment string) string { return segmentPart.ReplaceAllString(segment, "") }

// ReadJournal reduces a run's journal to the last line for each message.
func ReadJournal(ctx context.Context, ws *workspace.Workspace, record *Record) (*Journal, error) {
	journal := &Journal{
		Dispositions: map[idempotency.Key]TimedDisposition{}, Bounces: map[string]bool{},
		Samples: map[string]Line{}, spans: make([]sendSpan, len(record.Attempts)),
	}
	archives := map[string]string{"": ""}
	for line, err := range Lines(ctx, ws, record) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		journal.Last = line.At
		if line.Bounce {
			journal.Bounces[line.ID] = true
			continue
		}
		if _, known := archives[line.Segment]; !known {
			archives[line.Segment] = ArchiveOf(line.Segment)
			journal.archives = AppendDistinct(journal.archives, archives[line.Segment])
		}
		if _, has := journal.Samples[line.Cause]; !has && line.Segment != "" {
			journal.Samples[line.Cause] = line
		}
		key := record.KeyOf(line)
		if _, again := journal.Dispositions[key]; !again && line.Outcome == dlqtype.Sent {
			journal.noteSendTime(record, line.At)
		}
		journal.Dispositions[key] = Timed(record.DispositionOf(line, archives[line.Segment]), line.At)
	}
	return journal, nil
}

func (j *Journal) noteSendTime(record *Record, at time.Time) {
	attempt := len(record.Attempts) - 1
	for attempt > 0 && at.Before(record.Attempts[attempt].Started) {
		attempt--
	}
	span := &j.spans[attempt]
	if span.sends++; span.sends == 1 || at.Before(span.first) {
		span.first = at
	}
	if at.After(span.last) {
		span.last = at
	}
}

// Speed is the sends a second, from each attempt's first to its last. It is
// zero if they were too close together to tell.
func (j *Journal) Speed() float64 {
	var (
		elapsed time.Duration
		gaps    int
	)
	for _, span := range j.spans {
		elapsed, gaps = elapsed+span.last.Sub(span.first), gaps+max(span.sends-1, 0)
	}
	if elapsed < time.Second {
		return 0
	}
	return float64(gaps) / elapsed.Seconds()
}
