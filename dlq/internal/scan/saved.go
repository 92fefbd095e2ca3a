package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
)

// errNoSnapshot is wrapped by the error for a snapshot that was never taken, or has been pruned.
var errNoSnapshot = errors.New("no saved scan")

// Open opens a saved snapshot of a source: its last one if the ID is empty.
func Open(ctx context.Context, ws *workspace.Workspace, source, id string) (*Snapshot, error) {
	return OpenWithCauses(ctx, ws, source, id, nil)
}

// OpenWithCauses is Open for a selection of causes. A scan of part of a source may lack
// some, so it searches back to the last scan of the whole source.
func OpenWithCauses(ctx context.Context, ws *workspace.Workspace, source, id string, causes []string) (*Snapshot, error) {
	source, err := fullName(ctx, ws, source)
	if err != nil {
		return nil, err
	}
	heads := readHeaders(sourceDir(ws, source))
	if id != "" {
		if i := slices.IndexFunc(heads, func(h header) bool { return filepath.Base(h.dir) == id }); i >= 0 {
			return loadSnapshot(ws, heads[i])
		}
		return nil, fmt.Errorf("%w %q of %s: it was taken on another machine, or is old and was pruned; %s makes a new scan",
			errNoSnapshot, id, awsx.Name(source), peekCommand(source))
	}
	heads = slices.DeleteFunc(currentHeaders(heads), func(h header) bool { return h.Scope == scopeTrial && len(causes) == 0 })
	if len(heads) == 0 {
		return nil, fmt.Errorf("%w of %s: run %s first", errNoSnapshot, awsx.Name(source), peekCommand(source))
	}
	for _, head := range heads {
		s, err := loadSnapshot(ws, head)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(causes, func(id string) bool { return s.causeIndex(id) < 0 }) {
			if len(causes) > 0 && s.scope != scopeWhole && s.scope != scopeTrial && s.Complete {
				ws.Warnf("the scan that showed these causes had a selection, so the causes cover only those %s", phrase.Count(s.Selected, "message"))
			}
			return s, nil
		}
		_ = s.Close() // It was only read.
	}
	return loadSnapshot(ws, heads[0])
}

// currentHeaders keeps the snapshots back to the last scan of the whole source, then the latest trials
// whatever was scanned since, and puts those of scopeDetail last.
func currentHeaders(heads []header) []header {
	var scans, details []header
	for _, head := range heads {
		if head.Scope == scopeTrial {
			continue
		} else if head.Scope == scopeDetail {
			details = append(details, head)
		} else if scans = append(scans, head); head.Scope != scopePart {
			break
		}
	}
	return slices.Concat(scans, latestTrials(heads), details)
}

// fullName calls AWS only for a queue's name or URL.
func fullName(ctx context.Context, ws *workspace.Workspace, source string) (string, error) {
	switch {
	case stored.IsStored(source):
		return stored.Name(source), nil
	case awsx.ParseARN(source).Service == "sqs":
		return source, nil
	}
	queue, err := ws.Clients.Queue(ctx, source)
	if err != nil {
		return "", err
	}
	return queue.ARN, nil
}

// FirstExpiry is the earliest expiry that the queue's last whole scan saw, if that is still to come.
func FirstExpiry(ws *workspace.Workspace, queueARN string) (time.Time, bool) {
	for _, head := range readHeaders(sourceDir(ws, queueARN)) {
		if head.Scope == scopeWhole {
			return head.Expires, head.Expires.After(time.Now())
		}
	}
	return time.Time{}, false
}

func sourceDirs(ws *workspace.Workspace) []string {
	entries, _ := os.ReadDir(ws.StatePath(snapshotsDir)) // A folder that cannot be read has no snapshots.
	var dirs []string
	for _, entry := range entries {
		dirs = append(dirs, ws.StatePath(snapshotsDir, entry.Name()))
	}
	return dirs
}

// Saved opens each snapshot that still has its messages. It goes on after an error.
func Saved(ctx context.Context, ws *workspace.Workspace) iter.Seq2[*Snapshot, error] {
	return func(yield func(*Snapshot, error) bool) {
		for _, dir := range sourceDirs(ws) {
			for _, head := range readHeaders(dir) {
				if head.NoText {
					continue
				}
				s, err := loadSnapshot(ws, head)
				if (err != nil || s.file != nil) && !yield(s, err) || ctx.Err() != nil {
					return
				}
			}
		}
	}
}

const (
	// queueSnapshotLife is a day more than SQS keeps any message.
	queueSnapshotLife = 15 * 24 * time.Hour
	// storedSnapshotLife is longer, as a plan for an archive can wait.
	storedSnapshotLife = 90 * 24 * time.Hour
	// abandonedAfter is how long a scan that was killed leaves its folder.
	abandonedAfter = 24 * time.Hour
	// supersededBytes bounds the messages of snapshots that a later one has replaced.
	supersededBytes = 2 << 30
)

func lifeOf(isStored bool) time.Duration {
	if isStored {
		return storedSnapshotLife
	}
	return queueSnapshotLife
}

// pruneSnapshots removes what no message could still need. A failed removal is tried again after the next scan.
func pruneSnapshots(ws *workspace.Workspace, now time.Time) {
	var superseded []header
	for _, dir := range sourceDirs(ws) {
		heads := readHeaders(dir)
		current := currentHeaders(heads)
		for _, head := range heads {
			switch {
			case head.Version > snapshotVersion:
			case now.Sub(head.Saved) > lifeOf(head.Stored):
				_ = os.RemoveAll(head.dir)
			case !slices.Contains(current, head):
				superseded = append(superseded, head)
			}
		}
		pruneAbandoned(dir, heads, now)
	}
	slices.SortFunc(superseded, func(a, b header) int { return cmp.Or(b.Saved.Compare(a.Saved), cmp.Compare(a.dir, b.dir)) })
	var bytes int64
	for _, head := range superseded {
		path := filepath.Join(head.dir, messagesFile)
		if info, err := os.Stat(path); err == nil {
			if bytes += info.Size(); bytes > supersededBytes {
				_ = os.Remove(path)
			}
		}
	}
}

func pruneAbandoned(sourceDir string, heads []header, now time.Time) {
	entries, _ := os.ReadDir(sourceDir) // A folder that cannot be read has nothing to remove.
	for _, entry := range entries {
		dir := filepath.Join(sourceDir, entry.Name())
		info, err := entry.Info()
		saved := slices.ContainsFunc(heads, func(h header) bool { return h.dir == dir })
		if err == nil && entry.IsDir() && !saved && now.Sub(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(dir)
		}
	}
}
