package workspace

import (
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/stored"
)

// NoSave reports whether the text of the queue with this name or ARN must stay out of the state folder.
func (ws *Workspace) NoSave(queue string) bool {
	return ws.Options.NoSave || ws.Options.Config.For(queue).NoSave
}

// NoSaveOf is NoSave for the messages of an archive or a file. It calls no AWS, so a message
// that names only its source queue is taken to belong to any dead-letter queue.
func (ws *Workspace) NoSaveOf(set *stored.Set) bool {
	return ws.NoSave("") || slices.ContainsFunc(set.Queues(), ws.NoSave) ||
		len(set.Sources()) > 0 && anyQueue(ws.Options.Config, func(own dlqtype.QueueConfig) bool { return own.NoSave })
}
