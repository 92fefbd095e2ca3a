package planfile

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/yamlfile"
	"github.com/undlq/undlq/internal/setting"
)

// selectAll must be written out, so that deleting a rule's selection cannot widen it to everything.
const selectAll = "all"

var selectionKeys = []string{"causes", "hint", "error", "where", "ids", "min_laps", "since", "until", "limit"}

func readSelection(value yamlfile.Value) dlqtype.Selection {
	var s dlqtype.Selection
	if value.Len() == 0 {
		if !value.IsText() || value.Label() != selectAll {
			value.Failf("%[1]s needs one of %[3]s indented under it; for every message write \"%[1]s: %[2]s\"", value.Name(), selectAll, strings.Join(selectionKeys, ", "))
		}
		return s
	}
	value.Decode(yamlfile.Fields{
		Read: map[string]func(yamlfile.Value){
			"causes":   func(v yamlfile.Value) { s.Causes = v.Texts() },
			"hint":     func(v yamlfile.Value) { s.Hints = readEach(v, readHint) },
			"error":    func(v yamlfile.Value) { s.Errors = readEach(v, readErrorPattern) },
			"where":    func(v yamlfile.Value) { s.Where = readEach(v, readCondition) },
			"ids":      func(v yamlfile.Value) { s.IDs = v.Texts() },
			"min_laps": func(v yamlfile.Value) { s.MinLaps = v.Int(1) },
			"since":    func(v yamlfile.Value) { s.Since, s.SinceAgo = readMoment(v) },
			"until":    func(v yamlfile.Value) { s.Until, s.UntilAgo = readMoment(v) },
			"limit":    func(v yamlfile.Value) { s.Limit = v.Int(1) },
		},
		Elsewhere: belongs(`in the rule, level with "select:"`, "name", "action", "to", "fix", "set_attrs", "drop_attrs"),
	})
	if until, ok := value.Field("until"); ok && ((!s.Until.IsZero() && s.Until.Before(s.Since)) || (s.SinceAgo > 0 && s.UntilAgo > s.SinceAgo)) {
		until.Failf("until is before since, so nothing can match; swap them")
	}
	return s
}

func readEach[T any](value yamlfile.Value, read func(yamlfile.Value) T) (items []T) {
	for _, item := range value.Each() {
		items = append(items, read(item))
	}
	return items
}

func readHint(v yamlfile.Value) dlqtype.Hint { return yamlfile.OneOf(v, plans.Hints...) }

func readCondition(v yamlfile.Value) string { return readJQ(v, jq.CompileCondition) }

func readErrorPattern(v yamlfile.Value) string {
	pattern := v.Text()
	if _, err := plans.CompileError(pattern); pattern != "" && err != nil {
		v.Failf("%s: %v", v.Name(), err)
	}
	return pattern
}

// readMoment reads a time or an age. A time needs its zone, so that a file means the same to all who read it.
func readMoment(v yamlfile.Value) (time.Time, time.Duration) {
	text := v.Text()
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return at.UTC(), 0
		}
	}
	age, err := setting.ParseDuration(strings.TrimSuffix(text, " ago"))
	if text != "" && (err != nil || text == "0") {
		v.Failf("%s must be a time with its zone, such as 2026-12-25T03:00:00Z, or an age with its unit, such as 10m or 2d, not %q", v.Name(), text)
	}
	// A zero would mean no bound at all.
	return time.Time{}, max(age, time.Nanosecond)
}

func (w *planWriter) selection(lead, key string, s dlqtype.Selection) {
	if plans.SelectsAll(s) {
		w.field(lead, key, selectAll)
		return
	}
	if (s.SinceAgo != 0 && !s.Since.IsZero()) || (s.UntilAgo != 0 && !s.Until.IsZero()) {
		s = plans.At(s, time.Now()) // A file has one value for each bound.
	}
	var hints []string
	for _, hint := range s.Hints {
		hints = append(hints, string(hint))
	}
	indent := strings.Repeat(" ", len(lead)+2)
	w.WriteString(lead + key + ":\n")
	w.list(indent, "causes", s.Causes)
	w.oneOrList(indent, "hint", hints)
	w.oneOrList(indent, "error", s.Errors)
	w.list(indent, "where", s.Where)
	w.list(indent, "ids", s.IDs)
	w.field(indent, "min_laps", ifSet(s.MinLaps, strconv.Itoa))
	w.field(indent, "since", formatMoment(s.Since, s.SinceAgo))
	w.field(indent, "until", formatMoment(s.Until, s.UntilAgo))
	w.field(indent, "limit", ifSet(s.Limit, strconv.Itoa))
}

func (w *planWriter) oneOrList(indent, key string, values []string) {
	if len(values) == 1 {
		w.field(indent, key, yamlfile.Quote(values[0]))
		return
	}
	w.list(indent, key, values)
}

var trailingZeros = regexp.MustCompile(`([hm])(0m)?0s$`)

func formatMoment(at time.Time, age time.Duration) string {
	return cmp.Or(
		trailingZeros.ReplaceAllString(ifSet(age, time.Duration.String), "$1"),
		ifSet(at.UTC(), func(at time.Time) string { return at.Format(time.RFC3339Nano) }))
}
