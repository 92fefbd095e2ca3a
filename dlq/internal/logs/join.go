// Package logs finds the errors that were logged for dead letters. A Joiner
// indexes the values that identify the messages, keeps the records that hold
// such a value or an error, and then ties each error to its message.
package logs

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/logsource"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// Event is one log event, or one line of a file.
type Event = logsource.Event

// Query says how to join.
type Query struct {
	// Join holds expressions whose values identify a message, besides those that are found unaided.
	Join []*jq.Program
	// Since, unless it is zero, leaves out what was logged before. Of each source, Seen counts the
	// events that were there by then, which settles it for a line without a time or a zone.
	Since time.Time
	Seen  map[string]int
	// Endpoints, if any, are the only ones whose failed deliveries count, with their secrets masked.
	Endpoints map[string]bool
	// RawDeliveries means that SNS may have delivered a message without its envelope.
	RawDeliveries bool
	// Failed means that every message is known to have failed, so a line that sets them apart from others may say why.
	Failed bool
}

// Finding is what the logs say about one message.
type Finding struct {
	// Message counts the calls of Want before this message's.
	Message int
	// Code and Text are the last error, and JoinedOn is what ties it to the message. All are empty if there was none.
	Code, Text, JoinedOn string
	// Newer means that the error is later than any that the message carries.
	Newer bool
	// Failed means that an attempt failed, whether or not a line says why. Succeeded means that none did, and a line says that it was handled.
	Failed, Succeeded bool
	// Lines are the latest few, oldest first. Decisive indexes the one with the error, or is -1.
	Lines    []Event
	Decisive int
}

// record is an event with the lines that continue it, kept because it may name a message or holds an error.
type record struct {
	stamp
	stream   *stream
	mentions []mention
	requests []uint64
	tags     []tag
	failure  *failure
	// text is kept only if the record may be shown.
	text             textPlace
	order            int
	thread, template uint32
	// previous is the template of the line before it on its thread, kept or not.
	previous uint32
	// gaps counts the times that its stream had left out lines about other messages.
	gaps uint32
	// scoped means that its first request is the invocation or request that logged it.
	scoped bool
	// succeeded means that it says that something was handled.
	succeeded bool
	// closes means that it ends the work on a message, so what follows is another's.
	closes bool
	// repeated means that it names another message before an error, and that a later line says the same.
	repeated bool
}

func chronological(a, b *record) int {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.order, b.order))
}

// says reports an error that tells why, and not only that, something failed.
func (r *record) says() bool { return r.failure != nil && r.failure.strength > vague }

// isStray reports an error of the consumer's plumbing that names no message, and so is no message's.
func (r *record) isStray() bool {
	return r.failure != nil && r.failure.aside && !r.failure.fatal && len(r.mentions) == 0
}

const (
	maxLineBytes = 8 << 10
	// maxRecords bounds memory, at about 300 bytes each.
	maxRecords = 2_000_000
)

// Joiner takes messages, then events, and ties errors to messages. It is for one goroutine.
type Joiner struct {
	*scanner
	query Query

	streams map[streamKey]*stream
	latest  *stream
	records []*record
	count   int
	texts   textStore
	// followed holds the requests of which all lines were fetched as excerpts.
	followed map[uint64]bool
	// standalone holds the statements that were seen to bring up a new ID straight after an error.
	standalone map[uint32]bool
	// naming holds the statements, other than errors, that were seen with a wanted message's value.
	naming map[uint32]bool
	// harmless counts the readings of each statement with symptoms that found no error.
	harmless map[uint64]int
	retries  retries
	// linked is nil until links are asked for, and again after an event is added.
	linked *linker
	replay *replay
	// told is the error of the next event, in a second reading.
	told failure
}

// NewJoiner returns a Joiner that has no messages yet.
func NewJoiner(query Query) *Joiner {
	j := newJoiner(newIndex(), query)
	if query.Failed {
		j.replay = &replay{}
	}
	return j
}

func newJoiner(x *index, query Query) *Joiner {
	return &Joiner{
		scanner: newScanner(x), query: query, streams: map[streamKey]*stream{}, followed: map[uint64]bool{},
		standalone: map[uint32]bool{}, naming: map[uint32]bool{}, harmless: map[uint64]int{}, retries: retries{},
	}
}

// Want adds a message to look for. All must be added before the first event.
func (j *Joiner) Want(ctx context.Context, letter *origin.Letter) {
	if j.add(ctx, letter, &j.query); j.query.Failed {
		j.addTokens(letter.Payload)
	}
}

// Full reports that the Joiner takes no more events.
func (j *Joiner) Full() bool { return len(j.records) >= maxRecords }

// Add takes the next event of its stream.
func (j *Joiner) Add(event Event) {
	if j.Full() {
		return
	}
	key := streamKey{event.Source, event.Stream, event.Part, event.Excerpt}
	if j.latest == nil || j.latest.streamKey != key {
		if j.latest == nil {
			j.learn()
		}
		j.latest = j.stream(key)
	}
	j.linked = nil
	if whole, ok := j.latest.push(event); ok {
		j.take(j.latest, whole)
	}
}

func (j *Joiner) stream(key streamKey) *stream {
	if j.streams[key] == nil {
		key.name = strings.Clone(key.name)
		j.streams[key] = &stream{streamKey: key, interludes: map[uint32]*interlude{}, templates: map[uint32]uint32{}}
	}
	return j.streams[key]
}

func (j *Joiner) take(s *stream, event Event) {
	text := event.Text
	if event.Columns != "" {
		text += " " + event.Columns
	}
	marks := j.scan(text)
	s.follow(event.Text, marks)
	f := j.told
	if f.strength == none {
		f = j.readFailure(event, marks)
	}
	if f.strength != none && j.query.Failed && j.onlyQuotes(&f) {
		f = failure{}
	}
	j.keepForReplay(s, event, &f)
	f.after = j.followTags(s, marks, &f)
	previous := s.lastStatement(marks)
	if (len(marks.mentions) == 0 && f.strength == none && !j.naming[marks.template]) || j.tooOld(s, event) {
		return
	}
	j.count++
	r := record{
		stamp: s.now, stream: s, mentions: marks.mentions, requests: marks.requests, tags: marks.tags, order: j.count,
		thread: marks.thread, template: marks.template, previous: previous, scoped: marks.leading, closes: marks.closes, succeeded: marks.senses&^ailing == succeeding && f.strength == none,
	}
	if f.strength == none && !slices.ContainsFunc(r.mentions, j.isTelling) {
		if !event.At.IsZero() {
			r.stamp = s.read(event)
		}
		j.retries.see(&r)
		j.records = s.offer(j.records, &r)
		return
	}
	r.stamp, r.mentions, r.requests, r.tags = s.read(event), slices.Clone(r.mentions), slices.Clone(r.requests), slices.Clone(r.tags)
	if f.endpoint != "" {
		if len(j.query.Endpoints) > 0 && !j.query.Endpoints[f.endpoint] {
			return
		}
		r.requests, r.mentions = nil, slices.DeleteFunc(r.mentions, func(m mention) bool {
			return m.key == noKey || j.keys[m.key].field.grade != assigned || !j.messages[j.keys[m.key].holders[0]].undelivered
		})
	}
	if f.strength != none {
		f.statement = j.statementUpTo(f.leadIn(text))
		r.failure = j.keep(f, text, marks)
	} else if len(j.naming) < maxLabels {
		j.naming[marks.template] = true
	}
	if len(text) > maxLineBytes {
		text = strings.ToValidUTF8(text[:maxLineBytes/2]+"\n…\n"+text[len(text)-maxLineBytes/2:], "")
	}
	r.text = j.texts.add(text)
	if j.records = s.admit(j.records, new(r)); r.says() && !slices.ContainsFunc(r.mentions, j.isTelling) {
		j.retries.watch(j.records)
	}
}

func (j *Joiner) isTelling(m mention) bool {
	return m.key != noKey && j.keys[m.key].field.grade > common
}

func (j *Joiner) tooOld(s *stream, event Event) bool {
	if j.query.Since.IsZero() {
		return false
	}
	at := s.read(event)
	return at.before(j.query.Since.UnixMilli()) || (event.Index < j.query.Seen[event.Source] && (at.at == 0 || at.local))
}

// keep copies a failure out of its record's text, with the errors that it lists.
func (j *Joiner) keep(f failure, text string, marks *marks) *failure {
	f.code, f.text = strings.Clone(f.code), strings.Clone(f.text)
	if f.inner = innerErrors(text); f.inner == nil && !f.fielded {
		f.inner = errorsByMention(text, marks)
	}
	f.listsBatch = f.inner != nil && strings.Contains(text, "Batch")
	for i := range f.inner {
		inner := &f.inner[i]
		inner.mentions = slices.Clone(j.scan(inner.source).mentions)
		inner.code, inner.text, inner.source = strings.Clone(inner.code), strings.Clone(inner.text), ""
	}
	if len(f.inner) == 0 || f.listsBatch || slices.ContainsFunc(f.inner, func(e innerError) bool { return len(e.mentions) > 0 }) {
		return &f
	}
	if f.fielded && f.strength == exception && !containsAny(f.code, "Aggregate", "Group") {
		f.inner = nil // A validator's error lists its own details.
	} else if !slices.ContainsFunc(f.inner, func(e innerError) bool { return !e.sameAs(&f.inner[0].failure) }) {
		// One error in several forms, such as a refusal from each of a host's addresses, is no batch's list.
		f.code, f.text, f.strength, f.inner = f.inner[0].code, f.inner[0].text, f.inner[0].strength, nil
	}
	return &f
}

// current ends the records that were waiting for more lines, and leaves out the excerpts that were also read among their neighbours.
func (j *Joiner) current() []*record {
	whole := map[[2]string][]*stream{}
	for _, s := range slices.SortedFunc(maps.Values(j.streams), func(a, b *stream) int {
		return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.name, b.name), cmp.Compare(a.part, b.part), cmp.Compare(a.first, b.first))
	}) {
		if last, ok := s.pop(); ok {
			j.take(s, last)
		}
		if j.records = s.settle(j.records); !s.excerpt {
			whole[[2]string{s.source, s.name}] = append(whole[[2]string{s.source, s.name}], s)
		}
	}
	j.records = slices.DeleteFunc(j.records, func(r *record) bool {
		return r.stream.excerpt && slices.ContainsFunc(whole[[2]string{r.stream.source, r.stream.name}], func(s *stream) bool {
			return s.first <= r.at && r.at <= s.last
		})
	})
	return j.records
}

// Findings yields the messages that some line was tied to.
func (j *Joiner) Findings() iter.Seq[Finding] {
	l, reading := j.link(), j.bestReading()
	return func(yield func(Finding) bool) {
		for message := range int32(len(j.messages)) {
			if len(l.links[message]) == 0 {
				continue
			}
			if from := reading(message); !yield(from.link().finding(message, &from.texts)) {
				return
			}
		}
	}
}
