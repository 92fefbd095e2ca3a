package wiring

import (
	"regexp"
	"strings"
)

// errorQueueMark is what teams and frameworks add to a queue's name to name its error queue.
var errorQueueMark = regexp.MustCompile(`(?i)^(dlq|dead[-_]?letters?)[-_]|([-_]?(dlq|dead[-_]?letters?([-_]?queue)?)|[-_](dl|dead|errors?|failed|failures?|poison|skipped))$`)

// NamedAfter is the name of the queue that an error queue seems to be named after, or empty.
func NamedAfter(errorQueue string) string {
	name, fifo := strings.CutSuffix(errorQueue, ".fifo")
	source := errorQueueMark.ReplaceAllString(name, "")
	switch {
	case source == name || source == "":
		return ""
	case fifo:
		return source + ".fifo"
	}
	return source
}
