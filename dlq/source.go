package dlq

import (
	"context"
	"io"

	"github.com/undlq/undlq/dlq/internal/stored"
)

// ReadIDs reads message IDs for Selection.IDs from a list or a spreadsheet's
// column, each once. A list without any is an error, as no IDs would select everything.
func ReadIDs(r io.Reader) ([]string, error) { return stored.ReadIDs(r) }

// openStored reads an archive, a file or standard input. The caller closes the set.
func (e *Engine) openStored(ctx context.Context, source string) (*stored.Set, error) {
	return stored.Open(ctx, e.clients, source, stored.Options{
		Stdin: e.options.Stdin,
		// The system's temporary folder is often in memory.
		TempDir: e.statePath("tmp"),
		Warn:    func(text string) { e.warnf("%s", text) },
	})
}
