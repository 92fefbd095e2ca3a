package repair

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
)

const (
	contextLines = 3
	kept         = "  "
)

// Diff compares two payloads line by line, indented if they are JSON. Each
// line starts with "- ", "+ " or two spaces; "…" stands for lines left out.
func Diff(before, after string) []string {
	old, now := lines(before), lines(after)
	if slices.Equal(old, now) {
		old, now = strings.Split(before, "\n"), strings.Split(after, "\n")
	}
	edits := lcs.DiffLines(withoutCommas(old), withoutCommas(now))
	if len(edits) == 0 { // Only commas differ.
		edits = lcs.DiffLines(old, now)
	}
	var diff []string
	next := 0
	for _, edit := range edits {
		diff = appendMarked(diff, kept, now[next:edit.ReplStart])
		diff = appendMarked(diff, "- ", old[edit.Start:edit.End])
		diff, next = appendMarked(diff, "+ ", now[edit.ReplStart:edit.ReplEnd]), edit.ReplEnd
	}
	return fold(appendMarked(diff, kept, now[next:]))
}

func lines(payload string) []string {
	var indented bytes.Buffer
	if origin.IsDocument(payload) && json.Indent(&indented, []byte(strings.TrimSpace(payload)), "", "  ") == nil {
		payload = indented.String()
	}
	return strings.Split(payload, "\n")
}

// withoutCommas overlooks the comma that a line gains or loses with its neighbour.
func withoutCommas(lines []string) (bare []string) {
	for _, line := range lines {
		bare = append(bare, strings.TrimSuffix(line, ","))
	}
	return bare
}

func appendMarked(diff []string, mark string, lines []string) []string {
	for _, line := range lines {
		diff = append(diff, mark+line)
	}
	return diff
}

func fold(diff []string) []string {
	const gap = kept + "…"
	changed := func(line string) bool { return !strings.HasPrefix(line, kept) }
	var out []string
	for i, line := range diff {
		if slices.ContainsFunc(diff[max(i-contextLines, 0):min(i+contextLines+1, len(diff))], changed) {
			out = append(out, line)
		} else if len(out) == 0 || out[len(out)-1] != gap {
			out = append(out, gap)
		}
	}
	return out
}

// Dropped names, as jq paths, the outermost fields that occur less often in
// after than in before. All the elements of an array share the path "[]".
func Dropped(before, after string) []string {
	old, now := &fields{}, &fields{}
	old.add(before)
	now.add(after)
	return old.missingFrom(now, "")
}

// fields counts the occurrences of a path and of those below it.
type fields struct {
	count int
	steps []string
	below map[string]*fields
}

var plainKey = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (f *fields) add(payload string) {
	if origin.IsDocument(payload) {
		f.walk(gjson.Parse(payload))
	}
}

func (f *fields) walk(doc gjson.Result) {
	f.count++
	if doc.Type != gjson.JSON {
		return
	}
	for key, member := range doc.ForEach {
		step := "[]"
		if plainKey.MatchString(key.Str) {
			step = "." + key.Str
		} else if key.Type == gjson.String {
			step = "." + string(jq.AppendScalar(nil, key.Str))
		}
		if f.below[step] == nil {
			if f.below == nil {
				f.below = map[string]*fields{}
			}
			f.steps, f.below[step] = append(f.steps, step), &fields{}
		}
		f.below[step].walk(member)
	}
}

func (f *fields) missingFrom(other *fields, path string) []string {
	var missing []string
	for _, step := range f.steps {
		full := path + step
		if full == "[]" {
			full = ".[]"
		}
		if now := other.below[step]; now == nil || now.count < f.below[step].count {
			missing = append(missing, full)
		} else {
			missing = append(missing, f.below[step].missingFrom(now, full)...)
		}
	}
	return missing
}
