package workspace

import (
	"context"

	"github.com/undlq/undlq/dlq/internal/stored"
)

// OpenStored reads an archive, a file or standard input. The caller closes the set.
func (ws *Workspace) OpenStored(ctx context.Context, source string) (*stored.Set, error) {
	return stored.Open(ctx, ws.Clients, source, stored.Options{
		Stdin: ws.Options.Stdin,
		// The system's temporary folder is often in memory.
		TempDir: ws.StatePath("tmp"),
		Warn:    func(text string) { ws.Warnf("%s", text) },
	})
}
