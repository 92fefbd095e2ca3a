package present

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
)

// Kept says what a scan has left on the disk, where and for how long.
func Kept(kept dlq.Kept) string {
	folder := filepath.Dir(kept.Folder)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(folder, home+string(filepath.Separator)) {
		folder = "~" + folder[len(home):]
	}
	if kept.Text {
		return fmt.Sprintf("These messages and their log lines are kept for %d days in %s.", kept.Days, folder)
	}
	text := fmt.Sprintf("Only message IDs and cause IDs are kept, for %d days in %s.", kept.Days, folder)
	if kept.EarlierText {
		text += " Earlier scans there still hold whole messages."
	}
	return text
}

// Forgotten says what forget removed and what it left, in sentences.
func Forgotten(f *dlq.Forgotten) []string {
	if f.Removed+len(f.Needed) == 0 {
		return []string{fmt.Sprintf("No scan of %s is saved on this machine.", f.Source)}
	}
	sentences := []string{fmt.Sprintf("Removed %s of %s.", phrase.Count(f.Removed, "saved scan"), f.Source)}
	for _, needed := range f.Needed {
		left := "keeps its message IDs and cause IDs, and no text"
		if needed.Text {
			left = "STILL HOLDS its messages and log lines"
		}
		sentences = append(sentences, fmt.Sprintf("Scan %s %s, because the unfinished run %s needs them.", needed.Snapshot, left, needed.Run))
	}
	return append(sentences, "Archives, the ledger and the history of runs are untouched.")
}
