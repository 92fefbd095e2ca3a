package scan

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/statedir"
)

// Forget removes a source's saved scans, those that were killed too. It calls no AWS, so it works for a queue that is gone.
// needed returns the scans of the source that must stay. Each loses its text, unless that is needed too.
func Forget(ws *workspace.Workspace, source string, needed func(source string) ([]dlqtype.NeededScan, error)) (*dlqtype.Forgotten, error) {
	source, err := savedName(ws, source)
	if err != nil {
		return nil, err
	}
	forgotten := &dlqtype.Forgotten{Source: source, Needed: []dlqtype.NeededScan{}}
	needs, err := needed(source)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(sourceDir(ws, source))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the saved scans: %w", err)
	}
	var failures []error
	for _, entry := range entries {
		dir := filepath.Join(sourceDir(ws, source), entry.Name())
		own := slices.DeleteFunc(slices.Clone(needs), func(n dlqtype.NeededScan) bool { return n.Snapshot != entry.Name() })
		switch {
		case !entry.IsDir():
		case len(own) == 0:
			forgotten.Removed++
			failures = append(failures, os.RemoveAll(dir))
		case slices.ContainsFunc(own, func(n dlqtype.NeededScan) bool { return n.Text }):
			forgotten.Needed = append(forgotten.Needed, slices.DeleteFunc(own, func(n dlqtype.NeededScan) bool { return !n.Text })...)
		default:
			forgotten.Needed = append(forgotten.Needed, own...)
			failures = append(failures, removeText(ws, dir))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return nil, fmt.Errorf("some scans of %s are still on the disk: %w", awsx.Name(source), err)
	}
	return forgotten, nil
}

// removeText writes the header first, so that whatever a crash leaves is read as a scan without text.
func removeText(ws *workspace.Workspace, dir string) error {
	head, err := readHeader(dir)
	if err != nil {
		return err
	}
	s, err := loadSnapshot(ws, head)
	if err != nil {
		return err
	}
	_ = s.Close() // It was only read.
	head.NoText = true
	data, err := json.Marshal(head)
	if err != nil {
		return err
	}
	if err := statedir.WriteFile(filepath.Join(dir, headerFile), data); err != nil {
		return err
	}
	fresh := filepath.Join(dir, indexFile+".new")
	if err := errors.Join(os.RemoveAll(fresh), s.withoutText().writeIndex(fresh)); err != nil {
		return err
	}
	return errors.Join(os.Rename(fresh, filepath.Join(dir, indexFile)), os.RemoveAll(filepath.Join(dir, messagesFile)))
}

// savedName is the full name under which a source's scans are saved, or the name as given if there are none.
func savedName(ws *workspace.Workspace, source string) (string, error) {
	if stored.IsStored(source) {
		return stored.Name(source), nil
	}
	if awsx.ParseARN(source).Service == "sqs" {
		return source, nil
	}
	var arns []string
	for _, dir := range sourceDirs(ws) {
		if arn := sourceOf(dir); awsx.ParseARN(arn).Service == "sqs" && awsx.Name(arn) == path.Base(source) {
			arns = append(arns, arn)
		}
	}
	if slices.Sort(arns); len(arns) > 1 {
		return "", usage.Errorf("scans of %d queues named %s are saved; name one by its ARN: %s", len(arns), path.Base(source), strings.Join(arns, ", "))
	}
	return append(arns, source)[0], nil
}

func sourceOf(sourceDir string) string {
	entries, _ := os.ReadDir(sourceDir) // A folder that cannot be read names no source.
	for _, entry := range entries {
		dir := filepath.Join(sourceDir, entry.Name())
		if name, _ := os.ReadFile(filepath.Join(dir, sourceFile)); len(name) > 0 {
			return string(name)
		}
		if head, _ := readHeader(dir); head.Source != "" {
			return head.Source
		}
	}
	return ""
}
