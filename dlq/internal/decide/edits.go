package decide

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
)

// editFindings is what a survey saw of the attributes of the messages that would be sent.
type editFindings struct {
	// faults are the patterns of the fault attributes that would go along, on faulted messages.
	faults  map[string]bool
	faulted int
	// matched has the drop patterns that met an attribute.
	matched map[string]bool
	// intoBody means that a fix wrote MessageAttributes into a payload.
	intoBody bool
}

// maxFaultPatterns keeps the offer to a line, however many spellings the messages have.
const maxFaultPatterns = 6

func (e *editFindings) note(d Decision, r *rule) {
	if e.faults == nil {
		e.faults, e.matched = map[string]bool{}, map[string]bool{}
	}
	e.intoBody = e.intoBody || d.writesAttributes
	for _, pattern := range r.DropAttrs {
		for name := range d.Letter.Attributes() {
			e.matched[pattern] = e.matched[pattern] || repair.Matches(pattern, name)
		}
	}
	if faults := origin.FaultAttributes(d.Delivery.Attributes); len(faults) > 0 && r.Action != dlqtype.Restore {
		e.faulted++
		for _, pattern := range faults[:min(len(faults), maxFaultPatterns-len(e.faults))] {
			e.faults[pattern] = true
		}
	}
}

// editsNeedSurvey reports edits whose mistake only the messages can show, and which must be shown before any is sent.
func (j *Job) editsNeedSurvey() bool {
	return plans.AnyRule(&j.Plan, func(r dlqtype.Rule) bool {
		return strings.Contains(r.Fix, "essageAttributes") || (len(r.SetAttrs) > 0 && !mayCarryAttributes(r))
	})
}

func (f *forecast) editChecks(ctx context.Context) (checks []dlqtype.Check) {
	add := func(name string, status dlqtype.CheckStatus, format string, args ...any) {
		checks = append(checks, dlqtype.Check{Name: name, Status: status, Summary: fmt.Sprintf(format, args...)})
	}
	if f.edits.intoBody {
		add("fix", dlqtype.CheckWarning, "%s", advice.WritesAttributes.In(ctx))
	}
	if f.edits.faulted > 0 {
		add("fault-attributes", dlqtype.CheckWarning, "%s would be sent with the attributes of an earlier failure, which would hide the cause of a new one; %s",
			phrase.Count(f.edits.faulted, "message"), advice.DropFaults(slices.Sorted(maps.Keys(f.edits.faults))).In(ctx))
	}
	for i, r := range f.Rules {
		outcomes := f.tally.ByRule[i]
		if len(r.SetAttrs) > 0 && (!mayCarryAttributes(r.Rule) || f.Plan.PostTo != "") && f.Resumed == nil && outcomes.Left > 0 && outcomes.Left == outcomes.Total() {
			add("set-attr", dlqtype.CheckFailed, "none of the messages can be sent with attributes to this destination; %s", advice.SetNoAttribute.In(ctx))
		}
		for _, pattern := range r.DropAttrs {
			if f.edits.matched != nil && outcomes.Sent > 0 && !f.edits.matched[pattern] {
				add("drop-attr", dlqtype.CheckWarning, "no attribute of the messages that were read matches %s; case matters", safe.Shell(pattern))
			}
		}
		if tried, ok := f.triedWith(r); ok && plans.IsSend(r.Action) && !slices.Equal(tried, setting.EditFlags(setting.EditsOf(r.Rule))) {
			with := "no edits"
			if len(tried) > 0 {
				with = safe.Command(tried...)
			}
			add("trial", dlqtype.CheckWarning, "the edits differ from those that these messages were tried with; the trial had %.300s", with)
		}
	}
	return slices.Compact(checks)
}

// triedWith returns the edits of the trial that passed the rule's messages, if it selects those.
func (f *forecast) triedWith(r *rule) (flags []string, ok bool) {
	if f.Snapshot == nil || !slices.ContainsFunc(f.Snapshot.Causes, func(c dlqtype.Cause) bool {
		return c.Evidence == dlqtype.EvidenceTrial && c.Code == dlqtype.CodePassed && slices.Contains(r.Select.Causes, c.ID)
	}) {
		return nil, false
	}
	if f.Snapshot.TriedWith == nil {
		return nil, true
	}
	return setting.EditFlags(*f.Snapshot.TriedWith), true
}

// previewOf shows what a rule's edits do to a message on its way to its destination.
func previewOf(ctx context.Context, r *rule, letter *origin.Letter, delivery *dest.Delivery) dlqtype.FixPreview {
	preview := previewFix(ctx, r.fix, letter)
	if delivery != nil {
		return withAttributes(preview, delivery.AttributeDiff())
	}
	return preview
}
