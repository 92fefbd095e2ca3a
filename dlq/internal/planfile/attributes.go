package planfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/dlq/internal/yamlfile"
)

// asPlanKeys puts an error about the flags in a plan's terms.
var asPlanKeys = strings.NewReplacer("--set-attr", "set_attrs", "--drop-attr", "drop_attrs")

// readSetAttrs takes fields, or NAME=VALUE as on the command line.
func readSetAttrs(v yamlfile.Value) map[string]string {
	set := map[string]string{}
	if v.IsMapping() {
		for name, value := range v.Entries() {
			if text := value.Label(); text != "" {
				set[name.Label()] = text
			}
		}
	} else {
		for _, text := range v.Texts() {
			if name, value, ok := strings.Cut(text, "="); ok {
				set[name] = value
			} else if text != "" {
				v.Failf("set_attrs holds names with their values, as in \"set_attrs: {tenant: acme}\"")
			}
		}
	}
	if _, err := repair.NewAttributes(set, nil); err != nil {
		v.Failf("%s", asPlanKeys.Replace(err.Error()))
	}
	return set
}

func readDropAttrs(v yamlfile.Value) []string {
	patterns := v.Texts()
	if _, err := repair.NewAttributes(nil, patterns); err != nil && !slices.Contains(patterns, "") {
		v.Failf("%s", asPlanKeys.Replace(err.Error()))
	}
	return patterns
}

func (w *planWriter) setAttrs(indent string, set map[string]string) {
	if len(set) > 0 {
		w.WriteString(indent + "set_attrs:\n")
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		w.field(indent+"  ", yamlfile.Quote(name), yamlfile.Quote(set[name]))
	}
}
