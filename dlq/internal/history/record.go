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
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/statedir"
)

const (
	// Version is the version of a run's record and journal, unless its plan needs a later one.
	Version = 1
	// selectionVersion is that of a standing plan, or one that selects by hint, error or laps, or edits attributes. A release
	// that reads only Version would pass over those fields, and so resume the run on more messages, or without its edits.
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
	// NoSave means that the run saves no text of messages or logs, and nor does a resume of it.
	NoSave bool `json:"no_save,omitempty"`
	// Masker is set while the run goes on.
	Masker *Masker `json:"-"`
	// Attempts has the first start and each resume.
	Attempts []Attempt `json:"attempts"`
	// Result counts the whole run. It is nil while the run goes on, and after it was killed.
	Result *dlqtype.Result `json:"result,omitempty"`
	// LedgerRegion is set if the run is kept in its ledger's table too.
	LedgerRegion string `json:"ledger_region,omitempty"`

	// Elsewhere means that this machine has had no part in the run, and knows it from a table.
	Elsewhere bool `json:"-"`
	// table is nil unless the record was found there, and inTable has the attempts whose lines are only there.
	table   *table
	inTable []Attempt
}

// Attempt is one process's work on a run: its first start, or a resume.
type Attempt struct {
	Who string `json:"who"`
	// Host is set if the ledger is shared.
	Host    string       `json:"host,omitempty"`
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

// settleVersion raises the record's version to what its plan needs.
func (r *Record) settleVersion() {
	editsAttributes := slices.ContainsFunc(r.Plan.Rules, func(rule dlqtype.Rule) bool { return len(rule.SetAttrs)+len(rule.DropAttrs) > 0 })
	if r.Plan.Standing || editsAttributes || plans.AnySelection(&r.Plan, func(s dlqtype.Selection) bool { return plans.ByEvidence(s) || s.MinLaps > 0 }) {
		r.Version = max(r.Version, selectionVersion)
	}
}

// Save replaces a run's record atomically.
func Save(ws *workspace.Workspace, record *Record) error {
	if len(record.inTable) > 0 {
		return fmt.Errorf("run %s has lines that are not on this machine, so its record cannot be saved here", record.ID)
	}
	record.settleVersion()
	data, err := json.MarshalIndent(record.Masker.record(record), "", "  ")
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

// Load reads a run's record. It takes an ID, a unique prefix of an ID, or "" for
// this machine's last run, or if it has none, the last of any machine.
func Load(ctx context.Context, ws *workspace.Workspace, id string) (*Record, error) {
	record, err := loadLocal(ws, id)
	if record != nil {
		if err := record.readShared(ctx, ws); err != nil {
			ws.Warnf("%v", err)
		}
	}
	if record != nil || err != nil {
		return record, err
	}
	var unread error
	records, err := Readable(ctx, ws, func(err error) { unread = err })
	lastOnSource := ""
	for _, r := range records {
		if id != "" && (r.Plan.Source == id || awsx.Name(r.Plan.Source) == id) {
			lastOnSource = r.ID
		}
	}
	records = slices.DeleteFunc(records, func(r *Record) bool { return !strings.HasPrefix(r.ID, id) })
	switch {
	case err != nil:
		return nil, err
	case id == "" && len(records) > 0 && unread == nil, id != "" && len(records) == 1:
		return records[len(records)-1], nil
	case id == "":
		return nil, cmp.Or(unread, fmt.Errorf("there are no runs in %s yet%s", ws.Options.StateDir, Unshared(ws)))
	case len(records) == 0 && lastOnSource != "":
		return nil, fmt.Errorf("%q is not a run's ID; the last run on it is %s, and `undlq runs` lists the others", id, lastOnSource)
	case len(records) == 0:
		return nil, errors.Join(fmt.Errorf("0 runs match %q; `undlq runs` lists their IDs%s", id, Unshared(ws)), unread)
	}
	return nil, fmt.Errorf("%d runs match %q; `undlq runs` lists their IDs", len(records), id)
}

// loadLocal returns nil if a table may have the run that is meant.
func loadLocal(ws *workspace.Workspace, id string) (*Record, error) {
	if id == "" {
		// A record that cannot be read may be the last one.
		var unread error
		records, err := readableHere(ws, func(err error) { unread = err })
		if err := cmp.Or(err, unread); err != nil || len(records) == 0 {
			return nil, err
		}
		return records[len(records)-1], nil
	}
	ids, err := runIDs(ws)
	ids = slices.DeleteFunc(ids, func(known string) bool { return !strings.HasPrefix(known, id) })
	if err != nil || len(ids) != 1 || ids[0] != id && len(configuredTables(ws)) > 0 {
		return nil, err
	}
	return readLocal(ws, ids[0])
}

// Reload reads a record again, as another process or machine may have gone on with its run.
func Reload(ctx context.Context, ws *workspace.Workspace, record *Record) (*Record, error) {
	fresh, err := readLocal(ws, record.ID)
	switch {
	case err == nil:
		return fresh, fresh.readShared(ctx, ws)
	case record.Elsewhere && errors.Is(err, fs.ErrNotExist):
		if fresh, _, err = record.table.read(ctx, record.ID); err == nil && fresh == nil {
			err = fmt.Errorf("run %s has expired from %s", record.ID, record.table.name)
		}
	}
	return fresh, err
}

func readLocal(ws *workspace.Workspace, id string) (*Record, error) {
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
		return nil, fmt.Errorf("%s is damaged; move the folder %s aside to continue without that run", path, filepath.Dir(path))
	}
	return &record, nil
}

// Readable lists all runs, those in shared ledgers too, oldest first. It passes what cannot be read to skipped, and goes on.
func Readable(ctx context.Context, ws *workspace.Workspace, skipped func(error)) ([]*Record, error) {
	records, err := readableHere(ws, skipped)
	if err != nil {
		return nil, err
	}
	records = addShared(ctx, ws, records, skipped)
	slices.SortStableFunc(records, ByFirstStart)
	return records, nil
}

func readableHere(ws *workspace.Workspace, skipped func(error)) ([]*Record, error) {
	ids, err := runIDs(ws)
	var records []*Record
	for _, id := range ids {
		if record, err := readLocal(ws, id); err != nil {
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
	return r.Result != nil && !r.LastAttempt().Ended.IsZero()
}

// LastAttempt is the first start, or the latest resume.
func (r *Record) LastAttempt() Attempt { return r.Attempts[len(r.Attempts)-1] }
