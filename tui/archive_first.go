package tui

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/tui/internal/ui"
)

// A scan cannot see all of a FIFO or very deep queue, but it can see all of an archive. So "archive first"
// moves the queue to a folder of its own, PLACE/TIME/QUEUE-archive, and goes on to triage that folder.

// ownFolder matches such a folder. Its name is all the state there is, so it holds after a resume or a restart.
var ownFolder = regexp.MustCompile(`/(\d{8}-\d{6})/([^/]+)-archive/?$`)

func (t *triage) archiveFirstKey() action {
	label := ""
	if t.sheet != nil && t.sheet.hasUnseen() {
		label = "archive first"
	}
	return on("A", label, "archive the whole queue, after a confirmation, and go on to triage the archive", func() {
		p := newPlanScreen(t.app, t.source)
		p.folder = time.Now().UTC().Format("20060102-150405") + "/" + shortName(t.source) + "-archive"
		p.plan = t.app.options.Defaults
		p.plan.Source, p.plan.Force, p.plan.Rules = t.source, t.options.Force, []dlq.Rule{{Action: dlq.Archive}}
		p.prepare()
		t.app.push(p)
	}).unless(t.sheet != nil && t.sheet.snapshot.Stored, "These messages are not in a queue, so there is nothing to archive.")
}

// prepareInFolder asks the engine twice, as only a proposal tells where the settings and the config put archives.
func prepareInFolder(ctx context.Context, engine *dlq.Engine, plan dlq.Plan, folder string) (*dlq.Proposal, error) {
	options := dlq.PrepareOptions{DryRun: engine.ReadOnly(plan.Source)}
	usual, err := engine.Prepare(ctx, plan, options)
	if err != nil {
		return nil, err
	}
	plan.ArchiveTo = strings.TrimSuffix(usual.Plan.ArchiveTo, "/") + "/" + folder
	if err := usual.Close(); err != nil {
		return nil, err
	}
	return engine.Prepare(ctx, plan, options)
}

// archivesFirst reports a plan that moves a queue to a folder of its own.
func archivesFirst(plan dlq.Plan) bool {
	return len(plan.Rules) == 1 && plan.Rules[0].Action == dlq.Archive && ownFolder.MatchString(filepath.ToSlash(plan.Rules[0].To))
}

// incident is the label of a plan's run. Without one from the user, the runs to and from a queue's own folder share one.
func (p *planScreen) incident(plan dlq.Plan) string {
	if given := p.app.options.Incident; given != "" || p.resumes != "" {
		return cmp.Or(given, p.resumedIncident)
	}
	place := plan.Source
	if archivesFirst(plan) {
		place = plan.Rules[0].To
	}
	if match := ownFolder.FindStringSubmatch(filepath.ToSlash(place)); match != nil {
		return match[2] + "-" + match[1]
	}
	return ""
}

// archivedFirst reports that the run has moved its queue to a folder of its own.
func (r *runScreen) archivedFirst() bool {
	return r.result != nil && r.result.OK() && len(r.result.Archives) > 0 && archivesFirst(r.plan)
}

// triageKey is for a run that ended while another screen was shown.
func (r *runScreen) triageKey() []action {
	if !r.archivedFirst() {
		return nil
	}
	return []action{on("A", "triage the archive", "go on to triage what this run archived", r.triageArchive)}
}

// triageArchive puts the causes of the archive that a run has written in place of the run, and of the emptied queue's causes.
func (r *runScreen) triageArchive() {
	a, next := r.app, unscanned(r.app, r.plan.Rules[0].To)
	at := slices.Index(a.stack, screen(r))
	if queue, ok := a.stack[at-1].(*triage); ok && queue.source == r.source {
		next.options.Logs, next.options.Join, next.options.GroupBy = queue.options.Logs, queue.options.Join, queue.options.GroupBy
		at--
	}
	a.popTo(at)
	next.peek(nil)
	a.push(next)
	a.say(ui.Good, fmt.Sprintf("Archived %s of %s. This is the archive.", phrase.Count(r.result.Outcomes.Archived, "message"), shortName(r.source)))
}
