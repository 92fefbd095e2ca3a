// Package logs finds the errors that were logged for dead letters. Events go
// into a Joiner, which ties each error to messages by an ID on its own line, or
// by a request or trace ID that it shares with a line that names one.
package logs

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// Event is one log event, or one line of a file.
type Event struct {
	At     time.Time
	Source string
	Stream string
	Text   string
}

// Wanted is a message to look for.
type Wanted struct {
	// Row is the caller's number for it.
	Row int
	// IDs are those that a log line may know it by, best first.
	IDs []string
	// Trace is its X-Ray trace ID, which other messages may share.
	Trace string
	// Undelivered means that SNS failed to deliver it, so that SNS's own records are about it.
	Undelivered bool
}

// Finding is what the logs say about one message.
type Finding struct {
	Row int
	// Code and Text are the last error. Both are empty if there was none.
	Code, Text string
	// Lines are the latest few, oldest first. Decisive indexes the one with the error, or is -1.
	Lines    []Event
	Decisive int
}

// These bound what is kept for display.
const (
	maxLines     = 12
	maxLineBytes = 8 << 10
)

// record is an event with the lines that continue it, if it names a message or holds an error.
type record struct {
	Event
	order int
	// names holds indexes into wanted. foreign means that it names a message that is not wanted.
	names   []int32
	foreign bool
	// request is the closest of its request and trace IDs.
	request string
	failure failure
}

func (r *record) namesAny() bool { return len(r.names) > 0 || r.foreign }

func chronological(a, b *record) int { return cmp.Or(a.At.Compare(b.At), a.order-b.order) }

// Joiner is for one goroutine.
type Joiner struct {
	// Endpoints, if any, are the only ones whose failed deliveries count, with their secrets masked.
	Endpoints map[string]bool

	wanted  []Wanted
	byID    map[string][]int32
	streams map[[2]string]*stream
	count   int
	// own holds the records that name each message, and chains those that share each request or trace ID.
	own    map[int32][]*record
	chains map[string][]*record
}

// NewJoiner returns a Joiner that has seen no events.
func NewJoiner(wanted []Wanted) *Joiner {
	j := &Joiner{
		wanted: wanted, byID: make(map[string][]int32, len(wanted)), streams: map[[2]string]*stream{},
		own: map[int32][]*record{}, chains: map[string][]*record{},
	}
	traces := map[string][]int32{}
	for i, w := range wanted {
		for _, id := range w.IDs {
			if searchable(id) && !slices.Contains(j.byID[id], int32(i)) {
				j.byID[id] = append(j.byID[id], int32(i))
			}
		}
		if w.Trace != "" {
			traces[w.Trace] = append(traces[w.Trace], int32(i))
		}
	}
	for trace, names := range traces {
		if len(names) == 1 {
			j.chains[trace] = []*record{{names: names}}
		}
	}
	return j
}

// Add takes the next event of its stream.
func (j *Joiner) Add(event Event) {
	key := [2]string{event.Source, event.Stream}
	s := j.streams[key]
	if s == nil {
		s = &stream{}
		j.streams[key] = s
	}
	if whole, ok := s.push(event); ok {
		j.take(s, whole)
	}
}

// flush ends the records that were waiting for more lines.
func (j *Joiner) flush() {
	for _, key := range slices.SortedFunc(maps.Keys(j.streams), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		if whole, ok := j.streams[key].pop(); ok {
			j.take(j.streams[key], whole)
		}
	}
}

func (j *Joiner) take(s *stream, event Event) {
	j.count++
	marks := j.scan(event.Text)
	requests := s.within(event.Text, marks)
	r := &record{Event: event, order: j.count, names: marks.names, foreign: marks.foreign, failure: failureIn(event.Text)}
	if endpoint := r.failure.endpoint; endpoint != "" {
		if len(j.Endpoints) > 0 && !j.Endpoints[endpoint] {
			return
		}
		r.names = slices.DeleteFunc(r.names, func(i int32) bool { return !j.wanted[i].Undelivered })
		requests = nil
	}
	if len(r.names) == 0 && (len(requests) == 0 || (r.failure.strength == none && !r.foreign)) {
		return
	}
	if len(r.names) == 0 && r.foreign {
		r.Text, r.failure = "", failure{}
	} else if len(r.Text) > maxLineBytes {
		r.Text = strings.ToValidUTF8(r.Text[:maxLineBytes/2]+"\n…\n"+r.Text[len(r.Text)-maxLineBytes/2:], "")
	}
	for _, i := range r.names {
		j.own[i] = append(j.own[i], r)
	}
	for n, request := range requests {
		if request = strings.Clone(request); n == 0 {
			r.request = request
		}
		j.chains[request] = append(j.chains[request], r)
	}
}

// link is an error that names no message, tied to one through a chain.
type link struct {
	*record
	// loose means that it may be another message's, so any other error outranks it.
	loose bool
}

func (j *Joiner) links() map[int32][]link {
	links := map[int32][]link{}
	for id, chain := range j.chains {
		if !slices.ContainsFunc(chain, func(r *record) bool { return len(r.names) > 0 }) {
			continue
		}
		// A trace can span many requests. An error whose own request names a message is settled there.
		chain = slices.DeleteFunc(slices.Clone(chain), func(r *record) bool {
			return !r.namesAny() && r.request != id && slices.ContainsFunc(j.chains[r.request], (*record).namesAny)
		})
		slices.SortFunc(chain, chronological)
		linkChain(chain, links)
	}
	return links
}

// linkChain shares out the errors of one request, which may have handled a batch.
// Each goes to the message named last before it or, in a log that names a
// message only after its error, to the one named next.
func linkChain(chain []*record, links map[int32][]link) {
	var unnamed []*record
	explained := map[int32]bool{}
	for _, r := range chain {
		for _, i := range r.names {
			explained[i] = explained[i] || r.failure.strength > vague
		}
		if !r.namesAny() {
			unnamed = append(unnamed, r)
		}
	}
	walk := slices.Clone(chain)
	if first := slices.IndexFunc(chain, (*record).namesAny); first > 0 && chain[len(chain)-1].namesAny() {
		slices.Reverse(walk)
	}
	current := walk[slices.IndexFunc(walk, (*record).namesAny)]
	for _, r := range walk {
		if r.namesAny() {
			current = r
			continue
		}
		for _, i := range current.names {
			links[i] = append(links[i], link{record: r})
			explained[i] = explained[i] || r.failure.strength > vague
		}
	}
	// An error that ends the invocation fails the whole batch. Another may have, if it was the last thing logged.
	for _, r := range unnamed {
		for i, done := range explained {
			if !done && (r.failure.fatal || r == chain[len(chain)-1]) {
				links[i] = append(links[i], link{r, !r.failure.fatal})
			}
		}
	}
}

// Findings ends the reading, and yields the messages that some line was tied to.
func (j *Joiner) Findings() iter.Seq[Finding] {
	j.flush()
	links := j.links()
	return func(yield func(Finding) bool) {
		for i, w := range j.wanted {
			all := links[int32(i)]
			for _, r := range j.own[int32(i)] {
				all = append(all, link{record: r})
			}
			if len(all) > 0 && !yield(decide(w.Row, all)) {
				return
			}
		}
	}
}

func decide(row int, all []link) Finding {
	slices.SortFunc(all, func(a, b link) int { return cmp.Or(chronological(a.record, b.record), b.rank()-a.rank()) })
	all = slices.CompactFunc(all, func(a, b link) bool { return a.record == b.record })
	last := -1
	for i, l := range all {
		if l.failure.strength != none && (last < 0 || l.replaces(all[last])) {
			last = i
		}
	}
	finding := Finding{Row: row, Decisive: -1}
	for i, l := range all {
		if i == last {
			finding.Code, finding.Text, finding.Decisive = l.failure.code, l.failure.text, len(finding.Lines)
		}
		if i == last || i >= len(all)-maxLines {
			finding.Lines = append(finding.Lines, l.Event)
		}
	}
	return finding
}

func (l link) rank() int {
	switch {
	case l.failure.strength <= vague:
		return 0
	case l.loose:
		return 1
	}
	return 2
}

// replaces lets the later error win, unless it says less about the same attempt.
func (l link) replaces(earlier link) bool {
	if l.rank() != earlier.rank() {
		return l.rank() > earlier.rank()
	}
	return l.failure.strength >= earlier.failure.strength || l.request == "" || l.request != earlier.request
}
