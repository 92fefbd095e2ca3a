package present

import (
	"slices"
	"strings"
)

// NoDelete answers someone who looks for a command that only deletes.
const NoDelete = "undlq never deletes a message without keeping a copy"

// MeansDelete reports whether a word is what other tools call such a command.
func MeansDelete(word string) bool {
	return slices.Contains([]string{"purge", "delete", "drop", "purge-queue", "delete-message", "discard", "remove", "rm"}, strings.ToLower(word))
}
