package dlq

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/usage"
)

// Matcher filters messages by what a person types. It is safe for concurrent use.
type Matcher struct {
	program *jq.Program
	text    string
	// selector is set for a filter that is one of the flags --hint, --error and --min-laps.
	selector *scan.Selector
}

// NewMatcher reads a filter. One that starts with ".", "$attr", "$msg" or
// "jq:" is a jq condition, and a UsageError if it does not compile. One that
// starts with "--hint", "--error" or "--min-laps" selects as that flag does. Any other
// is text to look for, in any case, in the ID, body, payload, attributes and
// facts; double quotes around it make it text whatever it starts with. The empty
// filter matches everything.
func NewMatcher(filter string) (*Matcher, error) {
	filter = strings.TrimSpace(filter)
	if parts := flagFilter.FindStringSubmatch(filter); parts != nil {
		return newFlagMatcher(parts[1], parts[2])
	}
	expression, isJQ := strings.CutPrefix(filter, "jq:")
	start := strings.TrimLeft(filter, "( ")
	if isJQ || strings.HasPrefix(start, ".") || strings.HasPrefix(start, "$attr") || strings.HasPrefix(start, "$msg") {
		program, err := jq.Compile(strings.TrimSpace(expression))
		if err != nil {
			return nil, usage.Errorf("%v", err)
		}
		return &Matcher{program: program}, nil
	}
	if len(filter) > 2 && strings.Count(filter, `"`) == 2 && filter[0] == '"' && filter[len(filter)-1] == '"' {
		filter = filter[1 : len(filter)-1]
	}
	return &Matcher{text: strings.ToLower(filter)}, nil
}

var flagFilter = regexp.MustCompile(`^--(hint|error|min-laps)(?:[ =]+(.*))?$`)

func newFlagMatcher(flag, value string) (*Matcher, error) {
	if len(value) > 2 && (value[0] == '\'' || value[0] == '"') && value[len(value)-1] == value[0] {
		value = value[1 : len(value)-1]
	}
	var selection Selection
	switch flag {
	case "hint":
		for hint := range strings.SplitSeq(value, ",") {
			selection.Hints = append(selection.Hints, Hint(strings.TrimSpace(hint)))
		}
	case "error":
		selection.Errors = []string{value}
	default:
		if selection.MinLaps, _ = strconv.Atoi(value); selection.MinLaps < 1 {
			return nil, usage.Errorf("--min-laps needs a whole number, 1 or more")
		}
	}
	selector, err := scan.NewSelector(selection, nil)
	if err != nil {
		return nil, err
	}
	return &Matcher{selector: selector}, nil
}

// MatchIn is Match for a message of a snapshot, which knows the message's laps and any error from the logs.
func (f *Matcher) MatchIn(ctx context.Context, snapshot *Snapshot, m *Message) (bool, error) {
	scanned, _ := (*private.Of(snapshot)).(*scan.Snapshot)
	i, shown := snapshot.Find(m.ID)
	if f.selector == nil || !shown {
		return f.Match(ctx, m)
	}
	return f.selector.On(scanned).Match(ctx, origin.Decode(m), snapshot.Entry(i).Laps)
}

// Where is the filter as an expression for Selection.Where, or empty if it is not jq.
func (f *Matcher) Where() string {
	if f.program == nil {
		return ""
	}
	return f.program.String()
}

// Match returns an error if a jq filter fails on this message, which is then no match.
// It is a UsageError once the filter has passed its limits too often to go on.
func (f *Matcher) Match(ctx context.Context, m *dlqtype.Message) (bool, error) {
	if f.program != nil {
		matched, err := f.program.Match(ctx, origin.Decode(m))
		if errors.Is(err, jq.ErrGivenUp) {
			return false, usage.Errorf("%v", err)
		}
		return matched, err
	}
	if f.selector != nil {
		return f.selector.Match(ctx, origin.Decode(m), 0)
	}
	if f.text == "" || f.foundIn(m.ID) || f.foundIn(m.GroupID()) || f.foundIn(m.Body) {
		return true, nil
	}
	letter := origin.Decode(m)
	for name, a := range letter.Attributes() {
		if f.foundIn(name) || f.foundIn(origin.Text(a)) {
			return true, nil
		}
	}
	for _, fact := range letter.Facts {
		if f.foundIn(fact.Value) {
			return true, nil
		}
	}
	return letter.Payload != m.Body && f.foundIn(letter.Payload), nil
}

func (f *Matcher) foundIn(text string) bool { return strings.Contains(strings.ToLower(text), f.text) }
