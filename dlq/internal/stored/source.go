package stored

import (
	"path/filepath"
	"strings"
)

// IsStored tells an archive, a file or standard input from a queue, by spelling alone.
func IsStored(source string) bool {
	lower := strings.ToLower(source)
	switch {
	case source == "-", strings.HasPrefix(source, "s3://"):
		return true
	case strings.HasPrefix(source, "arn:"), strings.HasPrefix(lower, "https://"), strings.HasPrefix(lower, "http://"):
		return false
	}
	return source == "." || source == ".." || strings.ContainsAny(source, `/\`) ||
		strings.HasSuffix(lower, ".json") || strings.HasSuffix(lower, ".jsonl") || strings.HasSuffix(lower, ".gz")
}

// Name is what Set.Name will be, without reading the source.
func Name(source string) string {
	if source == "-" || strings.HasPrefix(source, "s3://") {
		return strings.TrimRight(source, "/")
	}
	if absolute, err := filepath.Abs(source); err == nil {
		return absolute
	}
	return source
}
