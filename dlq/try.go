package dlq

import (
	"context"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/trial"
)

// Types for trials. Package [dlqtype] documents each one and its fields.
type (
	TryOptions  = dlqtype.TryOptions
	TryFormat   = dlqtype.TryFormat
	TryProgress = dlqtype.TryProgress
	Trial       = dlqtype.Trial
	Edits       = dlqtype.Edits
)

// Constants for trials. Package [dlqtype] documents each one.
const (
	EvidenceTrial     = dlqtype.EvidenceTrial
	CodePassed        = dlqtype.CodePassed
	TryEvent          = dlqtype.TryEvent
	TryBody           = dlqtype.TryBody
	TryPayload        = dlqtype.TryPayload
	DefaultTryTimeout = dlqtype.DefaultTryTimeout
)

// Try runs messages through a handler on this machine, and saves them grouped
// by what it made of them. It changes nothing in AWS or in the ledger, so it works in
// read-only mode, but the handler's own side effects are real. If the trial stops
// partway, as when the context ends, it returns the results so far beside the error.
// Close the Trial when done.
func (e *Engine) Try(ctx context.Context, options TryOptions) (*Trial, error) {
	return trial.Run(ctx, e.ws, options)
}
