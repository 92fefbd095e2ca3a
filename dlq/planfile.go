package dlq

import "errors"

// SuggestPlan makes a rule for each cause, bound to the snapshot and its source.
func SuggestPlan(snapshot *Snapshot) Plan { return Plan{} }

// SuggestAction is the action that SuggestPlan gives a cause, and why.
func SuggestAction(cause Cause) (action Action, why string) { return Leave, "" }

// FormatPlan writes a plan as commented YAML. The snapshot, which may be nil, supplies the comments.
func FormatPlan(plan Plan, snapshot *Snapshot) []byte { return nil }

// ParsePlan reads a plan file's bytes, in any encoding that editors save. The name is for errors.
func ParsePlan(name string, data []byte) (Plan, error) {
	return Plan{}, errors.New("plan files are not built yet")
}

// LoadConfig reads a config file. An empty path means UNDLQ_CONFIG, else
// undlq/config.yaml in XDG's config folder. A missing file is an empty Config.
func LoadConfig(path string) (Config, error) { return Config{}, nil }
