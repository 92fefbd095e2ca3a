package present

import (
	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
)

// UntiedHeading stands above a snapshot's UntiedErrors.
const UntiedHeading = "Commonest errors in the logs, not tied to any message:"

// Untied is one of a snapshot's UntiedErrors.
func Untied(untied dlq.Tally) Text {
	return Join(" ", Dim.S(phrase.Number(untied.Count)+" ×"), Plain.S(untied.Label))
}
