package phrase

import (
	"strings"

	"github.com/hbollon/go-edlib"
)

var noSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// Closest returns the known word that this is most likely a slip for, if there is one.
func Closest(word string, known []string) string {
	fold := func(s string) string { return noSeparators.Replace(strings.ToLower(s)) }
	word = fold(word)
	best, least := "", 1+max(1, min(len(word)/3, 3))
	for _, candidate := range known {
		folded := fold(candidate)
		distance := edlib.OSADamerauLevenshteinDistance(word, folded) // A swap of neighbours is one edit.
		if len(word) >= 4 && strings.Contains(folded, word) {
			distance = min(distance, 1)
		}
		if distance < least {
			best, least = candidate, distance
		}
	}
	return best
}
