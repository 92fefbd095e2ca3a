package tui

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/setting"
)

func editsAttributes(edits dlq.Edits) bool { return len(edits.SetAttrs)+len(edits.DropAttrs) > 0 }

func sameEdits(a, b dlq.Edits) bool { return slices.Equal(setting.EditFlags(a), setting.EditFlags(b)) }

// describeAttributeEdits writes each edit as it is typed.
func describeAttributeEdits(edits dlq.Edits) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(edits.SetAttrs)) {
		words = append(words, name+"="+edits.SetAttrs[name])
	}
	for _, pattern := range edits.DropAttrs {
		words = append(words, "-"+pattern)
	}
	return strings.Join(words, "  ")
}

// withAttributeEdit adds a typed edit, in place of any earlier one of that name. Marks share edits, so it changes a copy.
func withAttributeEdit(before dlq.Edits, typed string) (dlq.Edits, error) {
	key, value, sets := strings.Cut(typed, "=")
	key, drops := strings.CutPrefix(key, "-")
	name, _, _ := strings.Cut(key, ":")
	edits := dlq.Edits{SetAttrs: map[string]string{}}
	for other, value := range before.SetAttrs {
		if otherName, _, _ := strings.Cut(other, ":"); otherName != name {
			edits.SetAttrs[other] = value
		}
	}
	edits.DropAttrs = slices.DeleteFunc(slices.Clone(before.DropAttrs), func(pattern string) bool { return pattern == name })
	switch {
	case sets && !drops:
		edits.SetAttrs[key] = value
	case drops && !sets:
		edits.DropAttrs = append(edits.DropAttrs, key)
	case sets || sameEdits(edits, before):
		return before, errors.New("type NAME=VALUE to set an attribute, or -NAME to drop one")
	}
	if problem := dlq.PreviewEdits(context.Background(), edits, &dlq.Message{}).Error; problem != "" {
		return before, errors.New(inPromptTerms.Replace(problem))
	}
	return edits, nil
}

var inPromptTerms = strings.NewReplacer("--drop-attr removes", "-NAME drops", "--set-attr names", "the edits name", "--set-attr ", "", "--drop-attr ", "")

func (r *repair) askAttribute() {
	samples := r.samples
	r.app.ask(question{
		heading: "Edit an attribute",
		about:   "NAME=VALUE or NAME:Number=VALUE sets one. -NAME drops one, and takes patterns such as -MT-Fault-*. NAME alone undoes its edit.",
		names:   func(context.Context) ([]string, error) { return attributeSuggestions(samples), nil },
		accept: func(typed string) (err error) {
			if r.attributes, err = withAttributeEdit(r.attributes, typed); err == nil {
				r.preview()
			}
			return err
		},
	})
}

// attributeSuggestions are the start of a set, and a drop, for each attribute of the samples.
func attributeSuggestions(samples []*dlq.Message) (suggestions []string) {
	names := map[string]bool{}
	for _, sample := range samples {
		for name := range sample.MessageAttributes {
			names[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		suggestions = append(suggestions, name+"=", "-"+name)
	}
	return suggestions
}

func faultAttributes(samples []*dlq.Message) (patterns []string) {
	for _, sample := range samples {
		patterns = append(patterns, dlq.Inspect(sample).FaultAttributes...)
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// keptFaults are the patterns of the fault attributes that the edits would send along.
func (r *repair) keptFaults() []string {
	return slices.DeleteFunc(slices.Clone(r.faults), func(pattern string) bool { return setting.Touches(r.attributes, pattern) })
}

func (r *repair) faultsKey() action {
	kept, label := r.keptFaults(), "drop faults"
	if len(kept) == 0 {
		label = "keep faults"
	}
	return on("ctrl+x", label, "drop the attributes that record an earlier failure, or keep them again", func() {
		drops := slices.Concat(r.attributes.DropAttrs, kept)
		if len(kept) == 0 {
			drops = slices.DeleteFunc(drops, func(pattern string) bool { return slices.Contains(r.faults, pattern) })
		}
		r.attributes.DropAttrs = drops
		r.preview()
	}).unless(len(r.faults) == 0, "The samples have no fault attributes that a send would take along.")
}

func (r *repair) writesAttributes() bool {
	return slices.ContainsFunc(r.previews, func(p samplePreview) bool { return p.WritesAttributes })
}
