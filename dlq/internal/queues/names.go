package queues

import (
	"regexp"
	"strings"
)

var (
	// deadLetterWord counts anywhere in a name, except that one such as dlq-reports is as often about dead letters.
	deadLetterWord = regexp.MustCompile(`(?i:dead[-_]?letter|dlq$|[-_]dlq[-_\d])|[^-_](?:DLQ|Dlq)`)
	// failureWord counts only at the end: failed-payments and error-reports are ordinary work.
	failureWord = regexp.MustCompile(`(?:(?i:(?:^|[-_])(?:errors?|failed|failures?|skipped|poison|dead|undeliverable|parking[-_]?lot))|` +
		`[a-z\d](?:Errors?|Failed|Failures?|Poison))(?i:[-_]?(?:queue|messages))?(?i:[-_](?:prod|production|staging|dev|test))?$`)
	// generatedSuffix is CloudFormation's random ending, after the hash that the CDK adds.
	generatedSuffix = regexp.MustCompile(`(?:[0-9A-F]{8})?-[A-Za-z\d]+[A-Z\d][A-Za-z\d]*$`)
)

// hasDeadLetterName recognises what no configuration points at: the error queues
// of frameworks, and dead-letter queues whose source is gone or cannot be read.
func hasDeadLetterName(name string) bool {
	name = strings.TrimSuffix(name, ".fifo")
	return deadLetterWord.MatchString(name) || failureWord.MatchString(name) || failureWord.MatchString(generatedSuffix.ReplaceAllString(name, ""))
}
