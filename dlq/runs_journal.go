package dlq

import (
	"cmp"
	"context"
	"regexp"
	"time"
	"unique"

	"github.com/undlq/undlq/idempotency"
)

// messageFate is what a run did with a message, without what is special to that
// message. Interned, it lets the history of a million messages fit in memory.
type messageFate struct {
	run     string
	outcome Outcome
	action  Action
	// to is the destination of a send, and archive the place that holds the message or its original.
	to, archive       string
	cause, causeTitle string
	reason            string
	fixed, undeleted  bool
	// copied means that the run deleted nothing, and returned that the message had been sent before.
	copied, returned bool
}

func (f messageFate) remains() bool { return !f.outcome.done() || f.undeleted }

// weight ranks fates by how much they say about where a message is now. A run that
// finds a message gone, or leaves it alone, does not undo what another did with it.
func (f messageFate) weight() int {
	switch {
	case f.outcome == NotFound:
		return 0
	case f.outcome == Left:
		return 1
	case f.outcome == Failed:
		return 2
	case f.copied:
		return 3
	case f.outcome == InDoubt:
		return 4
	}
	return 5
}

// then is how a message stands after a later run has met it too.
func (f messageFate) then(later messageFate) messageFate {
	switch {
	case later.outcome == AlreadySent && f.outcome == Sent && (later.copied || !f.copied):
		f.undeleted = f.undeleted && (later.undeleted || later.copied)
	case (later.outcome == InDoubt || later.outcome == Failed && f.outcome != InDoubt) && !later.copied, later.weight() >= f.weight():
		later.cause, later.causeTitle = cmp.Or(later.cause, f.cause), cmp.Or(later.causeTitle, f.causeTitle)
		return later
	}
	return f
}

// timedFate has the time of its journal line: a resumed run can act after one that began later.
type timedFate struct {
	unique.Handle[messageFate]
	at int64
}

func timeFate(fate messageFate, at time.Time) timedFate {
	return timedFate{unique.Make(fate), at.UnixNano()}
}

// merge is how a message stands after two runs have met it.
func (f timedFate) merge(other timedFate) timedFate {
	if other.at < f.at {
		f, other = other, f
	}
	merged := f.Value().then(other.Value())
	if merged.run == f.Value().run {
		return timedFate{unique.Make(merged), f.at}
	}
	return timedFate{unique.Make(merged), other.at}
}

// runJournal is a run's journal, folded.
type runJournal struct {
	fates    map[idempotency.Key]timedFate
	bounces  map[string]bool
	archives []string
	// samples has, for each cause, a message of it that is in an archive.
	samples map[string]journalLine
	// spans has, for each attempt, when it sent.
	spans []sendSpan
	last  time.Time
}

type sendSpan struct {
	first, last time.Time
	sends       int
}

func (r *runRecord) keyOf(line journalLine) idempotency.Key {
	return idempotency.Key{Queue: cmp.Or(line.Queue, r.Plan.Source), ID: line.ID}
}

// fateOf takes the archive's place, which is slow to work out for every line.
func (r *runRecord) fateOf(line journalLine, archive string) messageFate {
	fate := messageFate{
		run: r.ID, outcome: line.Outcome, to: line.To, archive: archive, cause: line.Cause, causeTitle: line.CauseTitle,
		reason: line.Reason, fixed: line.Fixed, undeleted: line.Undeleted, copied: r.Plan.Keep, returned: line.Laps > 0,
	}
	if line.Rule >= 0 && line.Rule < len(r.Plan.Rules) {
		fate.action = r.Plan.Rules[line.Rule].Action
	}
	return fate
}

var segmentPart = regexp.MustCompile(`[/\\]queue=[^/\\]*[/\\]date=[^/\\]*[/\\][^/\\]*$`)

// archiveOf is the place that a segment was written to.
func archiveOf(segment string) string { return segmentPart.ReplaceAllString(segment, "") }

func (e *Engine) foldJournal(ctx context.Context, record *runRecord) (*runJournal, error) {
	journal := &runJournal{
		fates: map[idempotency.Key]timedFate{}, bounces: map[string]bool{},
		samples: map[string]journalLine{}, spans: make([]sendSpan, len(record.Attempts)),
	}
	archives := map[string]string{"": ""}
	for line, err := range e.journal(record.ID) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		journal.last = line.At
		if line.Bounce {
			journal.bounces[line.ID] = true
			continue
		}
		if _, known := archives[line.Segment]; !known {
			archives[line.Segment] = archiveOf(line.Segment)
			journal.archives = appendDistinct(journal.archives, archives[line.Segment])
		}
		if _, has := journal.samples[line.Cause]; !has && line.Segment != "" {
			journal.samples[line.Cause] = line
		}
		key := record.keyOf(line)
		if _, again := journal.fates[key]; !again && line.Outcome == Sent {
			journal.timeSend(record, line.At)
		}
		journal.fates[key] = timeFate(record.fateOf(line, archives[line.Segment]), line.At)
	}
	return journal, nil
}

func (j *runJournal) timeSend(record *runRecord, at time.Time) {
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

// speed is the sends a second, from each attempt's first to its last. It is
// zero if they were too close together to tell.
func (j *runJournal) speed() float64 {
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
