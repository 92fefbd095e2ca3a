package setting

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
)

// EditsOf returns the fields of a rule that change a message.
func EditsOf(r dlqtype.Rule) dlqtype.Edits {
	return dlqtype.Edits{Fix: r.Fix, SetAttrs: r.SetAttrs, DropAttrs: r.DropAttrs}
}

// HasEdits reports whether a rule may change a message's payload or attributes.
func HasEdits(r dlqtype.Rule) bool { return r.Fix != "" || len(r.SetAttrs)+len(r.DropAttrs) > 0 }

// EditFlags writes edits as the words of a command line. Edits that are alike give the same words.
func EditFlags(edits dlqtype.Edits) (words []string) {
	if edits.Fix != "" {
		words = append(words, "--fix", edits.Fix)
	}
	for _, name := range slices.Sorted(maps.Keys(edits.SetAttrs)) {
		words = append(words, "--set-attr", name+"="+edits.SetAttrs[name])
	}
	for _, pattern := range slices.Sorted(slices.Values(edits.DropAttrs)) {
		words = append(words, "--drop-attr", pattern)
	}
	return words
}

// Touches reports whether edits set or drop the attribute with this name.
func Touches(edits dlqtype.Edits, name string) bool {
	for key := range edits.SetAttrs {
		if set, _, _ := strings.Cut(key, ":"); set == name {
			return true
		}
	}
	return slices.ContainsFunc(edits.DropAttrs, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // The engine refuses a bad pattern.
		return matches
	})
}
