// Package repair edits a dead letter's payload and wraps it again as it was wrapped.
package repair

import (
	"context"
	"errors"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// Result is what a fix made of one letter.
type Result struct {
	// Letter is that of the rewrapped copy, or the original if nothing changed.
	Letter  *origin.Letter
	Changed bool
	// BreaksSignature means that an SNS envelope's signature no longer verifies.
	BreaksSignature bool
}

// Apply runs a fix. Its error concerns this letter alone, unless ctx ended.
func Apply(ctx context.Context, fix *jq.Program, l *origin.Letter) (Result, error) {
	return Result{}, errors.ErrUnsupported
}
