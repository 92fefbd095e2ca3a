// Package usage makes the errors that report a mistake in what was asked.
package usage

import (
	"fmt"

	"github.com/undlq/undlq/dlq/dlqtype"
)

// Errorf returns a *dlqtype.UsageError.
func Errorf(format string, args ...any) error {
	return &dlqtype.UsageError{Reason: fmt.Sprintf(format, args...)}
}
