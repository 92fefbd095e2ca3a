// Package phrase words counts and near misses, the same way in every view.
package phrase

import "github.com/dustin/go-humanize"

// Number writes 12345 as "12,345".
func Number(n int) string { return humanize.Comma(int64(n)) }

// Count writes "1 message" or "2 messages".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}
