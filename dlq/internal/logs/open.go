package logs

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/logsource"
)

// Open links the events so far, and says what is missing.
func (j *Joiner) Open() (open logsource.Open) {
	l := j.link()
	used := map[*field]int{}
	for _, links := range l.links {
		for _, k := range links {
			used[j.keys[k.key].field]++
		}
	}
	loose := map[*record]bool{}
	for message := range int32(len(j.messages)) {
		if _, found := l.explanation(message); found {
			continue
		}
		open.Messages++
		for _, k := range l.links[message] {
			loose[k.record] = true
		}
		if keys := j.messages[message].keys; len(keys) > 0 {
			open.Terms = append(open.Terms, j.keys[slices.MaxFunc(keys, func(a, b int32) int {
				f, g := j.keys[a].field, j.keys[b].field
				return cmp.Or(used[f]-used[g], cmp.Compare(f.preference(), g.preference()))
			})].value)
		}
	}
	asked := maps.Clone(j.followed)
	for _, r := range l.records {
		if open.Messages == 0 || !r.stream.excerpt || (!loose[r] && !l.isUntied(r)) {
			continue
		}
		open.Spots = append(open.Spots, logsource.Spot{Source: r.stream.source, Stream: r.stream.name, At: time.UnixMilli(r.at).UTC()})
		if len(r.requests) > 0 && !asked[r.requests[0]] {
			text := j.texts.text(r.text)
			for _, w := range appendWords(nil, text) {
				if id := cmp.Or(w3cTrace(w.in(text)), w.in(text)); hashOf(id) == r.requests[0] {
					asked[r.requests[0]], open.Requests = true, append(open.Requests, strings.Clone(id))
					break
				}
			}
		}
	}
	return open
}

// preference puts the user's key before the message ID.
func (f *field) preference() grade {
	if f.grade == chosen {
		return assigned + 1
	}
	return f.grade
}

// Followed notes that all lines with these request IDs were added. Until then, the excerpts of a request join nothing, as it may have had other messages.
func (j *Joiner) Followed(requests []string) {
	j.linked = nil
	for _, id := range requests {
		j.followed[hashOf(id)] = true
	}
}

func (l *linker) isUntied(r *record) bool {
	return r.failure != nil && !l.tied[r] && (r.failure.inner != nil || !l.line(r).names())
}

// Error is an error as a log has it.
type Error struct{ Code, Text string }

// Errors counts a source's records with an error, and returns those that name no message and were tied to none.
func (j *Joiner) Errors(source string) (count int, untied []Error) {
	l := j.link()
	for _, r := range l.records {
		if r.failure == nil || r.stream.source != source {
			continue
		}
		if count++; !l.isUntied(r) {
			continue
		}
		for _, inner := range r.failure.inner {
			untied = append(untied, Error{inner.code, inner.text})
		}
		if r.failure.inner == nil && r.says() {
			untied = append(untied, Error{r.failure.code, r.failure.text})
		}
	}
	return count, untied
}

// Candidates names a field that looks like an ID and was not trusted as one, and the best that was looked for. Either may be empty.
func (j *Joiner) Candidates() (untrusted, tried string) {
	l := j.link()
	doubted, trusted := maps.Clone(j.tooShort), map[string]int{}
	for name, f := range j.fields {
		switch {
		case f.grade > identity || f.isKind || f.messages == 0 || strings.Contains(name, " "):
		case f.grade == identity && !l.distrusted[f]:
			trusted[name] = f.messages
		case !namesOwner(f.parts):
			doubted[name] += f.messages
		}
	}
	return commonest(doubted), commonest(trusted)
}

// commonest prefers a field of the payload to an attribute.
func commonest(counts map[string]int) string {
	if len(counts) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int {
		return cmp.Or(counts[a]-counts[b], cmp.Compare(a[0], b[0]))
	})
}

// HasValues reports that a join expression gave a value for some message.
func (j *Joiner) HasValues(program *jq.Program) bool {
	return j.fields[joinPrefix+program.String()] != nil
}
