package tui

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// fixable reports whether a cause looks like a renamed or moved field: its
// payloads lack something that the others have, and have something that they lack.
func fixable(cause *dlq.Cause) bool {
	has := func(prefix string) bool {
		return slices.ContainsFunc(cause.Traits, func(t dlq.Trait) bool { return strings.HasPrefix(t.Text, prefix) })
	}
	return has("no ") && has("has ")
}

// likelySources guesses, from the target's first message, the queue in which they failed. What it returns reads the disk.
func (w *worksheet) likelySources(t target) func() []string {
	numbers := t.samples()
	return func() []string {
		if len(numbers) == 0 {
			return nil
		}
		message, err := w.snapshot.Message(numbers[0])
		if err != nil || message.SourceARN() != "" { // An empty answer already means that queue.
			return nil
		}
		return []string{dlq.Inspect(message).NamedQueue, wiring.NamedAfter(awsx.Name(message.Meta.Queue))}
	}
}

// guessFix compares a message with one of another cause, at best a transient
// one, whose payloads are presumably sound. It is empty if nothing stands out.
func guessFix(w *worksheet, number int) string {
	causes, sound := w.snapshot.Causes, -1
	for i := range causes {
		if i != w.causeOf[number] && (sound < 0 || causes[i].Hint == dlq.HintTransient && causes[sound].Hint != dlq.HintTransient) {
			sound = i
		}
	}
	if sound < 0 {
		return ""
	}
	var payloads []string
	for _, i := range []int{number, w.members[sound][0]} {
		message, err := w.snapshot.Message(i)
		if err != nil {
			return ""
		}
		payloads = append(payloads, dlq.Inspect(message).Payload)
	}
	return guessRenames(payloads[0], payloads[1])
}

// guessRenames writes jq that copies fields of a broken payload to where a sound
// one has them, and gives it the sound one's version. Two fields are paired only
// when nothing else could be: first by name, and then by type.
func guessRenames(broken, sound string) string {
	have, want := leaves(broken), leaves(sound)
	missing, extra := pathsOnlyIn(want, have), pathsOnlyIn(have, want)
	sameName := func(to, from string) bool { return strings.EqualFold(lastName(to), lastName(from)) }
	sameType := func(to, from string) bool { return want[to].Type == have[from].Type }
	var steps []string
	for _, alike := range []func(to, from string) bool{sameName, sameType} {
		for _, to := range slices.Clone(missing) {
			sources := slices.DeleteFunc(slices.Clone(extra), func(from string) bool { return !alike(to, from) || !sameType(to, from) })
			if len(sources) != 1 || slices.ContainsFunc(missing, func(rival string) bool { return rival != to && alike(rival, sources[0]) }) {
				continue
			}
			steps = append(steps, to+" = "+sources[0])
			missing = slices.DeleteFunc(missing, func(path string) bool { return path == to })
			extra = slices.DeleteFunc(extra, func(path string) bool { return path == sources[0] })
		}
	}
	slices.Sort(steps)
	if len(steps) == 0 {
		return ""
	}
	for _, path := range slices.Sorted(maps.Keys(want)) {
		if old, ok := have[path]; ok && old.Raw != want[path].Raw && strings.HasSuffix(strings.ToLower(path), "version") {
			steps = append(steps, path+" = "+want[path].Raw)
		}
	}
	return strings.Join(steps, " | ")
}

func pathsOnlyIn(these, others map[string]gjson.Result) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(these)), func(path string) bool { return others[path].Exists() })
}

func lastName(path string) string {
	return strings.ReplaceAll(path[strings.LastIndexByte(path, '.')+1:], "_", "")
}

var plainField = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// maxLeaves bounds the pairing, which is quadratic.
const maxLeaves = 500

// leaves maps the jq paths of a payload's scalars to their values. It leaves out
// arrays, and keys that would need quoting, so no text of a message becomes jq code.
func leaves(payload string) map[string]gjson.Result {
	found := map[string]gjson.Result{}
	var walk func(path string, value gjson.Result)
	walk = func(path string, value gjson.Result) {
		if value.IsObject() {
			value.ForEach(func(key, child gjson.Result) bool {
				if plainField.MatchString(key.Str) {
					walk(path+"."+key.Str, child)
				}
				return len(found) < maxLeaves
			})
		} else if !value.IsArray() && path != "" {
			found[path] = value
		}
	}
	if gjson.Valid(payload) {
		walk("", gjson.Parse(payload))
	}
	return found
}
