package repair

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
)

const (
	contextLines = 3
	// Past this many pairs of lines, the changed stretch is shown as replaced whole.
	mostLinePairs = 1 << 20
	kept          = "  "
)

// Diff compares two payloads line by line, indented if they are JSON. Each
// line starts with "- ", "+ " or two spaces; "…" stands for lines left out.
func Diff(before, after string) []string {
	old, now := lines(before), lines(after)
	if slices.Equal(old, now) {
		old, now = strings.Split(before, "\n"), strings.Split(after, "\n")
	}
	head, tail := 0, 0
	for head < min(len(old), len(now)) && sameLine(old[head], now[head]) {
		head++
	}
	for tail < min(len(old), len(now))-head && sameLine(old[len(old)-1-tail], now[len(now)-1-tail]) {
		tail++
	}
	changes := align(old[head:len(old)-tail], now[head:len(now)-tail])
	if len(changes) == 0 && before != after { // Only commas differ.
		return slices.Concat(marked("- ", old), marked("+ ", now))
	}
	return fold(slices.Concat(marked(kept, now[:head]), changes, marked(kept, now[len(now)-tail:])))
}

func lines(payload string) []string {
	var indented bytes.Buffer
	if origin.IsDocument(payload) && json.Indent(&indented, []byte(strings.TrimSpace(payload)), "", "  ") == nil {
		payload = indented.String()
	}
	return strings.Split(payload, "\n")
}

// sameLine overlooks the comma that a line gains or loses with its neighbour.
func sameLine(a, b string) bool { return strings.TrimSuffix(a, ",") == strings.TrimSuffix(b, ",") }

func marked(mark string, lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = mark + line
	}
	return out
}

// align keeps a longest common subsequence.
func align(old, now []string) []string {
	if len(old) > 0 && len(now) > mostLinePairs/len(old) {
		return slices.Concat(marked("- ", old), marked("+ ", now))
	}
	width := len(now) + 1
	common := make([]int32, (len(old)+1)*width)
	for i := range slices.Backward(old) {
		for j := range slices.Backward(now) {
			if at := i*width + j; sameLine(old[i], now[j]) {
				common[at] = common[at+width+1] + 1
			} else {
				common[at] = max(common[at+width], common[at+1])
			}
		}
	}
	var out []string
	i, j := 0, 0
	for i < len(old) && j < len(now) {
		switch at := i*width + j; {
		case sameLine(old[i], now[j]):
			out, i, j = append(out, kept+now[j]), i+1, j+1
		case common[at+width] >= common[at+1]:
			out, i = append(out, "- "+old[i]), i+1
		default:
			out, j = append(out, "+ "+now[j]), j+1
		}
	}
	return slices.Concat(out, marked("- ", old[i:]), marked("+ ", now[j:]))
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
	doc.ForEach(func(key, member gjson.Result) bool {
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
		return true
	})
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
