package dlq

import "github.com/undlq/undlq/dlq/internal/stored"

// IsStored tells an archive, a file or standard input from a queue, by spelling alone.
func IsStored(source string) bool { return stored.IsStored(source) }
