// Package logs finds the errors that were logged for dead letters.
package logs

import "strings"

// Headline is the one line of a text that says what went wrong.
func Headline(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return first
}
