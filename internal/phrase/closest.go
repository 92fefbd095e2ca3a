package phrase

import "strings"

var noSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// Closest returns the known word that this is most likely a slip for, if there is one.
func Closest(word string, known []string) string {
	fold := func(s string) string { return noSeparators.Replace(strings.ToLower(s)) }
	word = fold(word)
	best, least := "", 1+max(1, min(len(word)/3, 3))
	for _, candidate := range known {
		folded := fold(candidate)
		distance := editDistance(word, folded)
		if len(word) >= 4 && strings.Contains(folded, word) {
			distance = min(distance, 1)
		}
		if distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

// editDistance counts a swap of neighbours as one edit.
func editDistance(a, b string) int {
	twoBack, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			row[j] = min(previous[j]+1, row[j-1]+1, previous[j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], twoBack[j-2]+1)
			}
		}
		twoBack, previous, row = previous, row, twoBack
	}
	return previous[len(b)]
}
