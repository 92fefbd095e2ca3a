// Package history writes and reads the record and the journal of each run.
package history

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/statedir"
)

const (
	// Version is the version of a run's record and journal, unless its plan needs a later one.
	Version = 1
	// selectionVersion is that of a standing plan, or one that selects by hint, error or laps. A release
	// that reads only Version would pass over those fields, and so resume the run on more messages.
	selectionVersion = 2
	newestVersion    = selectionVersion
)

// Record is runs/ID/run.json. It is written before the run touches a
// message, and again when it ends.
type Record struct {
	Version  int    `json:"version"`
	ID       string `json:"id"`
	Incident string `json:"incident,omitempty"`
	// Plan has its defaults filled in, and the secrets of PostTo masked.
	Plan dlqtype.Plan `json:"plan"`
	// Cutoff is the second, by AWS's clock, after which messages are not covered.
	Cutoff time.Time `json:"cutoff,omitzero"`
	// Expected is how many messages the run was confirmed for.
	Expected int `json:"expected"`
	// Exact means that runs/ID/covered.json names those messages.
	Exact bool `json:"exact"`
	// Attempts has the first start and each resume.
	Attempts []Attempt `json:"attempts"`
	// Result counts the whole run. It is nil while the run goes on, and after it was killed.
	Result *dlqtype.Result `json:"result,omitempty"`
}

// Attempt is one process's work on a run: its first start, or a resume.
type Attempt struct {
	Who     string       `json:"who"`
	Rate    dlqtype.Rate `json:"rate,omitempty"`
	Started time.Time    `json:"started"`
	// Ended is zero while the attempt goes on, and after it was killed.
	Ended          time.Time `json:"ended,omitzero"`
	StoppedBecause string    `json:"stopped_because,omitempty"`
}

// NewRunID sorts by time, and is short enough to type.
func NewRunID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
}

// Path is the path of a file in a run's folder.
func Path(ws *workspace.Workspace, id, file string) string { return ws.StatePath("runs", id, file) }

// Save replaces a run's record atomically.
func Save(ws *workspace.Workspace, record *Record) error {
	if record.Plan.Standing || plans.AnySelection(&record.Plan, func(s dlqtype.Selection) bool { return plans.ByEvidence(s) || s.MinLaps > 0 }) {
		record.Version = max(record.Version, selectionVersion)
	}
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	return statedir.WriteFile(Path(ws, record.ID, "run.json"), append(data, '\n'))
}

// runIDs lists the runs that have a record, oldest first to the second.
func runIDs(ws *workspace.Workspace) ([]string, error) {
	entries, err := os.ReadDir(ws.StatePath("runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the history: %w", err)
	}
	var ids []string
	for _, entry := range entries {
		if _, err := os.Stat(Path(ws, entry.Name(), "run.json")); entry.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, nil
}

// Load reads a run's record. It takes an ID, a unique prefix of an ID, or "" for the last run.
func Load(ctx context.Context, ws *workspace.Workspace, id string) (*Record, error) {
	if id == "" {
		// A record that cannot be read may be the last one.
		var unread error
		records, err := Readable(ctx, ws, func(err error) { unread = err })
		if err := cmp.Or(err, unread); err != nil {
			return nil, err
		}
		if len(records) == 0 {
			return nil, fmt.Errorf("there are no runs in %s yet", ws.Options.StateDir)
		}
		return records[len(records)-1], nil
	}
	ids, err := runIDs(ws)
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(known string) bool { return !strings.HasPrefix(known, id) })
	if len(ids) != 1 {
		return nil, fmt.Errorf("%d runs match %q; `undlq runs` lists their IDs", len(ids), id)
	}
	return Read(ctx, ws, ids[0])
}

// Read reads the record of the run with exactly this ID.
func Read(ctx context.Context, ws *workspace.Workspace, id string) (*Record, error) {
	path := Path(ws, id, "run.json")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the history: %w", err)
	}
	var record Record
	err = json.Unmarshal(data, &record)
	if record.Version > newestVersion {
		return nil, fmt.Errorf("%s was written by a newer release of undlq; upgrade to read it", path)
	}
	if err != nil || len(record.Attempts) == 0 || record.ID != id {
		return nil, fmt.Errorf("%s is damaged; move the folder %s aside to go on without that run", path, filepath.Dir(path))
	}
	return &record, nil
}

// Readable lists all runs, oldest first. It passes a record that cannot be read to skipped, and goes on.
func Readable(ctx context.Context, ws *workspace.Workspace, skipped func(error)) ([]*Record, error) {
	ids, err := runIDs(ws)
	var records []*Record
	for _, id := range ids {
		if record, err := Read(ctx, ws, id); err != nil {
			skipped(err)
		} else {
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, ByFirstStart)
	return records, err
}

// ByFirstStart orders runs oldest first.
func ByFirstStart(a, b *Record) int { return a.Attempts[0].Started.Compare(b.Attempts[0].Started) }

// Finished reports whether the last attempt ended and recorded its result.
func (r *Record) Finished() bool {
	return r.Result != nil && !r.Attempts[len(r.Attempts)-1].Ended.IsZero()
}
