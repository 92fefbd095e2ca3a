package report

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/redact"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

const (
	maxBugDrafts  = 20
	maxBugExample = 5
)

// scannedCause is what a saved scan adds to a cause.
type scannedCause struct {
	dlqtype.Cause
	payload string
	// maskedTitle is the journal's title, masked by the scan's messages, as an earlier release masked none.
	maskedTitle string
}

func (b *builder) draftBugs(ctx context.Context, records []*history.Record, showValues bool) {
	scanned := b.scannedCauses(ctx, records)
	skipped := 0
	for i := range b.report.Causes {
		cause := &b.report.Causes[i]
		scan := scanned[cause.ID]
		cause.Evidence, cause.Guess, cause.Hint = scan.Evidence, scan.Guess, scan.Hint
		if cause.Title = cmp.Or(scan.maskedTitle, cause.Title); showValues && scan.payload != "" {
			cause.Title = scan.Title
		}
		switch why := whyPoison(*cause, scan.HintReason); {
		case why == "":
		case len(b.report.Bugs) == maxBugDrafts:
			skipped++
		default:
			b.report.Bugs = append(b.report.Bugs, b.draftBug(ctx, *cause, scan, why, showValues))
		}
	}
	if skipped > 0 {
		b.notef("Only the %d largest poison causes have a bug draft; %d smaller ones have none.", maxBugDrafts, skipped)
	}
}

// whyPoison is empty for a cause that is not poison. Without a scan's hint it goes by what the responder did.
func whyPoison(cause dlqtype.ReportCause, hintReason string) string {
	switch {
	case cause.ID == "":
		return ""
	case cause.Hint == dlqtype.HintPoison:
		return "They look like poison: " + strings.TrimSuffix(hintReason, ".") + "."
	case cause.Fixed > 0:
		return "They were repaired before they were sent again."
	case cause.Hint == "" && cause.Outcomes.Archived > 0 && cause.Outcomes.Sent == 0:
		return "They were archived, and not sent again. No saved scan says whether they are poison."
	}
	return ""
}

// scannedCauses reads the scans that the runs used. A missing scan only makes the drafts shorter.
func (b *builder) scannedCauses(ctx context.Context, records []*history.Record) map[string]scannedCause {
	scanned, opened := map[string]scannedCause{}, map[[2]string]bool{}
	titles := map[string]string{}
	for _, cause := range b.report.Causes {
		titles[cause.ID] = cause.Title
	}
	for _, record := range slices.Backward(records) {
		name := [2]string{record.Plan.Source, record.Plan.Snapshot}
		if opened[name] {
			continue
		}
		opened[name] = true
		snapshot, err := scan.Open(ctx, b.ws, record.Plan.Source, record.Plan.Snapshot)
		if err != nil {
			continue
		}
		for _, cause := range snapshot.Causes {
			title, reported := titles[cause.ID]
			if _, known := scanned[cause.ID]; reported && !known {
				scanned[cause.ID] = scannedCause{cause, wholeSample(snapshot, cause), snapshot.MaskedTitle(cause.ID, title)}
			}
		}
		_ = snapshot.Close() // It was only read.
	}
	return scanned
}

// wholeSample is the sample's payload uncut, as only whole JSON can be masked field by field.
func wholeSample(snapshot *scan.Snapshot, cause dlqtype.Cause) string {
	if i, found := snapshot.Find(cause.Sample.ID); found {
		if m, err := snapshot.Message(i); err == nil {
			return origin.Decode(m).Payload
		}
	}
	return ""
}

func (b *builder) draftBug(ctx context.Context, cause dlqtype.ReportCause, scan scannedCause, why string, showValues bool) dlqtype.BugDraft {
	draft := dlqtype.BugDraft{
		Cause: cause.ID, Title: cause.Title, Count: cause.Count, Why: why, First: scan.First, Last: scan.Last,
		MessageIDs: b.exampleIDs(cause.ID), Masked: !showValues,
	}
	for _, source := range scan.Sources {
		draft.Sources = append(draft.Sources, source.Label)
	}
	for _, trait := range scan.Traits {
		text := trait.Text
		if !showValues {
			text = maskTrait(text)
		}
		draft.Traits = append(draft.Traits, fmt.Sprintf("%s (%.0f%% here, %.0f%% elsewhere)", text, 100*trait.Here, 100*trait.Elsewhere))
	}
	payload := scan.payload
	if line, archived := b.samples[cause.ID]; payload == "" && archived {
		var err error
		if payload, err = archivedPayload(ctx, b.ws, line); err != nil {
			b.notef("The bug draft for cause %s has no sample: %v.", cause.ID, err)
		}
	}
	if showValues {
		draft.Sample, draft.Error = redact.Show(payload), scan.Sample.Error
	} else {
		draft.Sample = redact.Payload(payload)
	}
	return draft
}

// exampleIDs takes the lowest IDs, so that a report reads the same each time.
func (b *builder) exampleIDs(cause string) []string {
	ids := []string{}
	for key, disposition := range b.dispositions {
		if disposition.Value().Cause != cause {
			continue
		}
		if at, _ := slices.BinarySearch(ids, key.ID); at < maxBugExample {
			ids = slices.Insert(ids, at, key.ID)
			ids = ids[:min(len(ids), maxBugExample)]
		}
	}
	return ids
}

// versionTrait matches a version number, which is safe to show and often explains the bug.
var versionTrait = regexp.MustCompile(`(?i)^[\w.$]*version = "?v?\d{1,3}(\.\d{1,3}){0,2}"?$`)

func maskTrait(text string) string {
	if versionTrait.MatchString(text) {
		return text
	}
	field, _, hasValue := strings.Cut(text, " = ")
	if field = redact.Names(field); hasValue {
		return field + " = <one value>"
	}
	return field
}

func archivedPayload(ctx context.Context, ws *workspace.Workspace, line history.Line) (string, error) {
	segment, err := archive.Open(ctx, archive.Options{AWS: ws.Options.AWS, Place: line.Segment})
	if err != nil {
		return "", err
	}
	for m, err := range segment.Messages(ctx) {
		if err != nil {
			return "", err
		}
		if m.ID == line.ID {
			return origin.Decode(m).Payload, nil
		}
	}
	return "", fmt.Errorf("%s does not hold message %s", line.Segment, line.ID)
}
