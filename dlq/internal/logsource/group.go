package logsource

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/awsx"
)

// Search is a log group and the part of it to read.
type Search struct {
	Clients *awsx.Clients
	// Group is a name or an ARN.
	Group, Region string
	// StreamPrefix, if set, leaves out the streams of other services that share the group.
	StreamPrefix string
	From, To     time.Time
	// Likely, if set, returns the times within which the messages should have failed, in order.
	// It is called only for a busy group, the rest of which is searched only if messages are still open.
	Likely func() []Span
	// Bytes and Time bound the search.
	Bytes int64
	Time  time.Duration
	// Scan bounds the bytes that Logs Insights scans. With zero, Logs Insights is not used.
	Scan int64
}

const (
	// quietBytes is the most that a group holds if it is simply read whole.
	quietBytes = 4 << 20
	// These are how much of a stream is read around an error.
	contextBefore, contextAfter = 30 * time.Second, 5 * time.Second
	maxContexts                 = 100
	// maxStreams is FilterLogEvents' limit on stream names.
	maxStreams = 100
	// maxTermCalls is the most calls that a search for IDs is worth. Past that, reading everything is likely to be quicker.
	maxTermCalls = 60
	// clockSkew allows for a local clock that is behind.
	clockSkew = 15 * time.Minute
)

// errorTerms are in the events that may say why a message failed. Pino gives its level as 50.
var errorTerms = []string{
	"ERR", "Error", "error", "err=", "Exception", "exception", "Traceback", "Caused by", "panic", "FATAL", "Fatal", "fatal", "CRIT",
	"WARN", "Warn", "warn", "FAIL", "Fail", "fail", "timed out", "timeout", "Timeout", ":50,",
}

// ReadGroup gives the sink a group's events: all of a quiet group's, and of a busy one's first the errors and then what the sink asks for.
func ReadGroup(ctx context.Context, search Search, sink Sink) (Reading, error) {
	bounded, cancel := context.WithTimeout(ctx, search.Time)
	defer cancel()
	r := &groupReader{sink: sink, excerpts: map[uint64]int{}, seed: maphash.MakeSeed()}
	r.fetcher = newFetcher(search)
	r.window = Span{max(search.From.UnixMilli(), 0), min(search.To.UnixMilli(), time.Now().Add(clockSkew).UnixMilli())}
	err := r.read(bounded)
	switch {
	case ctx.Err() != nil:
		return r.Reading, ctx.Err()
	case err != nil && bounded.Err() != nil:
		r.Bound = fmt.Sprintf("stopped at its bound of %.0f s", search.Time.Seconds())
	case !errors.Is(err, errStopped):
		return r.Reading, err
	}
	r.Bound += r.obstacles()
	return r.Reading, nil
}

type groupReader struct {
	*fetcher
	sink   Sink
	window Span
	// whole has what was read without a filter.
	whole []query
	// excerpts has the search in which each was found, by its hash.
	excerpts map[uint64]int
	seed     maphash.Seed
	parts    int
	// spots are the excerpts that say nothing without their neighbours.
	spots []Spot
}

func (r *groupReader) read(ctx context.Context) error {
	sample, all, err := r.sample(ctx)
	if err != nil || all {
		for _, event := range sample {
			r.count(event.Text)
			r.sink.Add(event)
		}
		return err
	}
	var likely []Span
	if r.Likely != nil {
		for _, span := range r.Likely() {
			likely = append(likely, span.within(r.window))
		}
	}
	if likely = slices.DeleteFunc(likely, Span.empty); len(likely) == 0 {
		likely = []Span{r.window}
	}
	if mostlyErrors(sample) {
		err = r.readWhole(ctx, likely, nil)
	} else {
		err = r.sift(ctx, likely, true)
	}
	if rest := without([]Span{r.window}, likely); err == nil && len(rest) > 0 && r.sink.Open().Messages > 0 {
		return r.sift(ctx, rest, false)
	}
	return err
}

// sample reads the start of the window, and reports whether that was all of it.
func (r *groupReader) sample(ctx context.Context) (events []Event, all bool, err error) {
	size, giveUp := 0, time.Now().Add(r.Time/10)
	err = r.filter(ctx, &cursor{query: query{Span: r.window}, take: func(event Event) error {
		if events, size = append(events, event), size+len(event.Text); size > quietBytes {
			return errEnough
		}
		return nil
	}}, giveUp)
	if errors.Is(err, errEnough) || errors.Is(err, errSlow) || r.noteRefusal(err) {
		return events, false, nil
	}
	return events, err == nil, err
}

// mostlyErrors reports a group in which the filter would save little.
func mostlyErrors(sample []Event) bool {
	matching, size := 0, 0
	for _, event := range sample {
		if size += len(event.Text); slices.ContainsFunc(errorTerms, func(term string) bool { return strings.Contains(event.Text, term) }) {
			matching += len(event.Text)
		}
	}
	return size > quietBytes && matching*2 > size
}

// sift finds the errors in the spans, and then the lines that tie those errors to messages.
func (r *groupReader) sift(ctx context.Context, spans []Span, mayReadAll bool) error {
	before := r.calls.Load()
	if err := r.find(ctx, spans, errorTerms, false); err != nil {
		return err
	}
	callsPerSearch, asked := int(r.calls.Load()-before), map[string]bool{}
	// The second round follows the requests that the first one finds.
	for round := 0; ; round++ {
		open, err := r.readContexts(ctx)
		if err != nil || open.Messages == 0 || round == 2 {
			return err
		}
		terms := slices.DeleteFunc(slices.Concat(open.Terms, open.Requests), func(term string) bool {
			known := asked[term]
			asked[term] = true
			return known
		})
		searches, unread := pack(terms), without(spans, r.wholeSpans())
		if len(searches)*callsPerSearch > maxTermCalls {
			if !mayReadAll {
				return nil
			}
			return r.readWhole(ctx, unread, nil)
		}
		for _, terms := range searches {
			if err := r.find(ctx, spans, terms, true); err != nil {
				return err
			}
			r.sink.Followed(terms)
		}
	}
}

// fragment begins an event that is one line of a stack trace, as Docker's log driver sends them.
var fragment = regexp.MustCompile(`^(\s|Traceback \(|Caused by|During handling|The above exception|[\w.$\\]*(Error|Exception|Timeout)\w*(:|$))`)

// find gives the sink the events that hold any of the terms. If each is a lead, their neighbours are read next.
func (r *groupReader) find(ctx context.Context, spans []Span, terms []string, leads bool) error {
	r.parts++
	for _, span := range spans {
		err := r.fetch(ctx, query{Span: span, terms: terms}, func(event Event) error {
			spot := Spot{event.Source, event.Stream, event.At}
			hash := maphash.Comparable(r.seed, event)
			if earlier := r.excerpts[hash]; (earlier != 0 && earlier != r.parts) || r.wasRead(spot) {
				return nil
			}
			// The filter drops some lines of a trace, and what is left could name the wrong error.
			text := strings.TrimRight(event.Text, "\r\n")
			isFragment := !strings.ContainsAny(text, "\r\n") && fragment.MatchString(text)
			if isFragment || leads {
				r.spots = append(r.spots, spot)
			}
			if r.excerpts[hash], event.Excerpt, event.Part = r.parts, true, r.parts; isFragment {
				r.count(event.Text)
				return r.checkBounds()
			}
			return r.add(event)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readContexts reads the streams around the excerpts that need their neighbours, and returns what is open after that.
func (r *groupReader) readContexts(ctx context.Context) (Open, error) {
	open, spots := r.sink.Open(), r.spots
	if r.spots = nil; open.Messages > 0 {
		spots = append(spots, open.Spots...)
	}
	spots = slices.DeleteFunc(spots, func(s Spot) bool { return s.Source != r.Group || r.wasRead(s) })
	if len(spots) == 0 {
		return open, nil
	}
	slices.SortFunc(spots, func(a, b Spot) int { return a.At.Compare(b.At) })
	times := make([]int64, len(spots))
	for i, spot := range spots {
		times[i] = spot.At.UnixMilli()
	}
	for _, span := range Around(times, contextBefore, contextAfter, maxContexts) {
		streams := map[string]bool{}
		for ; len(spots) > 0 && spots[0].At.UnixMilli() <= span.To; spots = spots[1:] {
			streams[spots[0].Stream] = true
		}
		if len(streams) > maxStreams || streams[""] {
			clear(streams)
		}
		if err := r.readWhole(ctx, []Span{span.within(r.window)}, slices.Sorted(maps.Keys(streams))); err != nil {
			return open, err
		}
	}
	return r.sink.Open(), nil
}

// readWhole gives the sink every event of the streams that it does not have yet. No streams means all.
func (r *groupReader) readWhole(ctx context.Context, spans []Span, streams []string) error {
	for _, span := range without(spans, r.wholeSpans()) {
		q, parts := query{Span: span, streams: streams}, map[string]int{}
		err := r.fetch(ctx, q, func(event Event) error {
			if r.wasRead(Spot{event.Source, event.Stream, event.At}) {
				delete(parts, event.Stream) // What follows the gap is another part.
				return nil
			}
			if parts[event.Stream] == 0 {
				r.parts++
				parts[event.Stream] = r.parts
			}
			event.Part = parts[event.Stream]
			return r.add(event)
		})
		if err != nil {
			return err
		}
		r.whole = append(r.whole, q)
	}
	return nil
}

func (r *groupReader) wasRead(spot Spot) bool {
	at := spot.At.UnixMilli()
	return slices.ContainsFunc(r.whole, func(q query) bool { return q.holds(spot.Stream, at) })
}

func (r *groupReader) wholeSpans() (spans []Span) {
	for _, q := range r.whole {
		if len(q.streams) == 0 {
			spans = append(spans, q.Span)
		}
	}
	return spans
}

func (r *groupReader) add(event Event) error {
	r.count(event.Text)
	r.sink.Add(event)
	return r.checkBounds()
}

func (r *groupReader) checkBounds() error {
	switch {
	case r.Reading.Bytes >= r.Search.Bytes:
		r.Bound = fmt.Sprintf("stopped at its bound of %d MiB", r.Search.Bytes>>20)
	case r.sink.Full():
		r.Bound = sinkFull
	default:
		return nil
	}
	return errStopped
}

// plainTerm cannot act as syntax, in a filter pattern or in a query.
var plainTerm = regexp.MustCompile(`^[\w.:@/=+#-]{1,128}$`)

// pack puts terms into as few searches as the length of a filter pattern allows.
func pack(terms []string) (searches [][]string) {
	const maxPattern = 1024
	room := 0
	for _, term := range terms {
		if !plainTerm.MatchString(term) {
			continue
		}
		length := len(term) + len(` ?""`)
		if length > room {
			searches, room = append(searches, nil), maxPattern
		}
		searches[len(searches)-1], room = append(searches[len(searches)-1], term), room-length
	}
	return searches
}
