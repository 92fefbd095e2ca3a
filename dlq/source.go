package dlq

import (
	"context"
	"errors"
	"io"

	"github.com/undlq/undlq/dlq/internal/stored"
)

// ReadIDs reads message IDs for Selection.IDs from a list or a spreadsheet's
// column, each once. A list without any is an error, as no IDs would select everything.
func ReadIDs(r io.Reader) ([]string, error) { return nil, errors.ErrUnsupported }

// openStored reads an archive, a file or standard input. The caller closes the set.
func (e *Engine) openStored(ctx context.Context, source string) (*stored.Set, error) {
	return stored.Open(ctx, e.clients, source, stored.Options{Stdin: e.options.Stdin})
}
