package logs

import (
	"strings"
	"sync"
)

// A consumer may tell of a failure with no level and no word that we know, or in another language. Then the log
// itself shows which lines are failures: those with words that dead letters have in every attempt, and healthy
// messages never. A small log is read a second time with such lines as errors, for the messages that had none.

const maxReplayBytes = 8 << 20

// replay holds what a second reading needs. It is dropped once the log proves too large.
type replay struct {
	events []replayed
	bytes  int
}

type replayed struct {
	streamKey
	Event
	reading
}

// reading is the error that a line had the first time.
type reading struct {
	// kind is empty if it has none. loud means that it is at ERROR or has a stack trace.
	kind        string
	loud, quiet bool
}

func (j *Joiner) keepForReplay(s *stream, event Event, f *failure) {
	const overhead = 200
	if p := j.replay; p != nil && !s.excerpt {
		if p.bytes += len(event.Text) + len(event.Columns) + overhead; p.bytes > maxReplayBytes {
			j.replay = nil
			return
		}
		e := replayed{streamKey: s.streamKey, Event: event}
		if f.strength != none {
			e.reading = reading{f.kind(), f.level == severe || (f.strength == exception && strings.Contains(event.Text, "\n")), f.quiet}
		}
		p.events = append(p.events, e)
	}
}

// reread links the log again, with its unusual lines as errors. It returns nil if there are none.
func (j *Joiner) reread(first *linker) *Joiner {
	if j.replay == nil {
		return nil
	}
	dead, others := first.linesByMessage(j.replay.events)
	c := newContrast(dead, others, j.payloadTokens)
	if c == nil {
		return nil
	}
	again := newJoiner(j.index, j.query)
	for _, e := range j.replay.events {
		again.told = failure{}
		if n := (spoken{tokensOf(e.Text), len(again.scan(e.Text).mentions) > 0, e.reading}); (e.kind == "" || e.quiet) && c.tells(n) {
			again.told = c.failureIn(e.Text)
		}
		again.take(again.stream(e.streamKey), e.Event)
	}
	return again
}

// isDoubtful reports that many errors were tied to no message. They are likelier causes than an unusual line that names one.
func (l *linker) isDoubtful() bool {
	loose, unusual := 0, 0
	for _, r := range l.records {
		if r.says() && r.failure.unusual && l.tied[r] {
			unusual++
		} else if r.says() && !r.failure.quiet && !r.isStray() && l.isUntied(r) {
			loose++
		}
	}
	return loose*2 > unusual
}

// bestReading returns a function that picks, for each message, the reading that its finding comes from.
func (j *Joiner) bestReading() func(message int32) *Joiner {
	first := j.link()
	again := sync.OnceValue(func() *Joiner { return j.reread(first) })
	doubtful := sync.OnceValue(func() bool { return again().link().isDoubtful() })
	return func(message int32) *Joiner {
		if k, found := first.explanation(message); (found && !k.found.quiet && !first.endsUnexplained(message)) || again() == nil {
			return j
		}
		if k, found := again().link().explanation(message); !found || (k.found.unusual && k.via == viaNothing && doubtful()) {
			return j
		}
		return again()
	}
}
