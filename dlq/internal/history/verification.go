package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/redact"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/statedir"
)

const (
	verificationVersion = 1
	verificationFile    = "verified.json"
)

// Verification is what AWS has shown of a run's sends. It is kept because
// that evidence does not last: queues fill again, and dead letters expire.
type Verification struct {
	Version int `json:"version"`
	// Checked is zero for a run that was never verified.
	Checked  time.Time        `json:"checked"`
	Consumed []Consumption    `json:"consumed"`
	Bounces  []dlqtype.Bounce `json:"bounces"`
	// Failing has the IDs of the pending sends for which the consumer logged a failure.
	Failing []string `json:"failing,omitempty"`
}

// Consumption is one piece of evidence. It covers the sends with these IDs or, if it names none,
// every send to a destination up to a time. A bounce outranks it.
type Consumption struct {
	Evidence string    `json:"evidence"`
	At       time.Time `json:"at"`
	To       string    `json:"to"`
	Through  time.Time `json:"through,omitzero"`
	IDs      []string  `json:"ids,omitempty"`
}

// verificationPath is outside the run's folder, as another machine's run has none here.
func verificationPath(ws *workspace.Workspace, record *Record) string {
	return ws.StatePath("verified", record.ID+".json")
}

// SaveVerification replaces what is kept of a run's verifications, here and in the run's table.
func SaveVerification(ctx context.Context, ws *workspace.Workspace, record *Record, verification Verification) error {
	verification.Version, verification.Bounces = verificationVersion, slices.Clone(verification.Bounces)
	for i, bounce := range verification.Bounces {
		if bounce.Cause != "" && (record.NoSave || ws.NoSave(record.Plan.Source) || ws.NoSave(bounce.Queue)) {
			verification.Bounces[i].Cause = redact.BareTitle(bounce.Cause)
		}
	}
	data, err := json.Marshal(verification)
	if err == nil {
		err = statedir.Make(ws.StatePath("verified"))
	}
	if err == nil {
		err = statedir.WriteFile(verificationPath(ws, record), data)
	}
	if err != nil || record.table == nil || ws.ReadOnly(record.Plan.Source) {
		return err
	}
	for i, bounce := range verification.Bounces {
		verification.Bounces[i].Cause = redact.ErrorName(bounce.Cause)
	}
	if data, err = json.Marshal(verification); err != nil {
		return err
	}
	return record.shareFile(ctx, verificationFile, data)
}

// ReadVerification adds what other machines have found to what this one has. It returns the zero value for a run that was never verified.
func ReadVerification(ctx context.Context, ws *workspace.Workspace, record *Record) (all Verification, err error) {
	path := verificationPath(ws, record)
	data, err := os.ReadFile(path)
	if err == nil {
		err = all.add(data, path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return all, fmt.Errorf("cannot read an earlier verification: %w; remove the file, and verify the run again", err)
	}
	if record.table == nil {
		return all, nil
	}
	docs, err := record.table.documents.Get(ctx, record.documentName(verificationFile))
	if err != nil || docs[0].Version == 0 {
		return all, err
	}
	err = all.add(docs[0].Data, docs[0].Name+" in "+record.table.name)
	return all, err
}

func (v *Verification) add(data []byte, name string) error {
	var more Verification
	err := json.Unmarshal(data, &more)
	switch {
	case more.Version > verificationVersion:
		return fmt.Errorf("%s was written by a newer release of undlq", name)
	case err != nil:
		return fmt.Errorf("%s is damaged", name)
	case more.Checked.After(v.Checked):
		v.Checked = more.Checked
	}
	v.Consumed, v.Bounces = append(v.Consumed, more.Consumed...), append(v.Bounces, more.Bounces...)
	v.Failing = append(v.Failing, more.Failing...)
	return nil
}
