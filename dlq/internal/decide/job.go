// Package decide works out what a plan will do with each message. It sends and deletes nothing.
package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/setting"
)

const (
	maxVisibility = 12 * time.Hour
	// NoRule is the rule of a message that stays because none selects it.
	NoRule = -1
)

// Job is a plan made ready: its source opened, and its expressions, routes and archives set up.
type Job struct {
	Workspace *workspace.Workspace
	Plan      dlqtype.Plan
	Rules     []*rule
	index     ruleIndex
	// only is the plan's Only, and onlyNow that of one resumed attempt.
	only, onlyNow *rule
	// attemptIDs is nil unless a survey has shown which messages fill onlyNow's limit.
	attemptIDs map[string]bool
	Dedupe     *jq.Program
	Decoder    *origin.BatchDecoder
	// originalsArchive takes originals, duplicates, and what a Choice archives.
	originalsArchive *archive.Archive

	// The source is either queue or set.
	Queue *awsx.Queue
	Set   *stored.Set
	// clockSkew is how far AWS's clock is ahead of the local one, if there is a Queue to ask.
	clockSkew time.Duration
	// Snapshot names the causes. It can be nil.
	Snapshot *scan.Snapshot
	lateLogs *lateLogs

	// Named holds the messages that the run must account for, found or not.
	Named map[string]Coverage
	// Exact means that it covers no others.
	Exact bool
	// firstPayloads maps each business key to the payload that was sent earliest, where a survey showed that.
	firstPayloads map[string]string
	// sentKeepers has, by business key, the surveyed messages that an earlier run sent. The run nominates them first.
	sentKeepers map[string]idempotency.Keeper
	WhereErrors atomic.Int64
	// Expected is how many messages each rule was shown to cover.
	Expected []int

	DryRun  bool
	Started atomic.Bool
	Resumed *resumption

	ownQueues workspace.OwnQueues
	// onlyPosts leaves what does not go to the webhook. AsksForBreaker means that the plan names logs or a MaxBounces.
	onlyPosts, AsksForBreaker bool
	blockedReason             Reason
	// archivesToStateFolder means that nothing names an ArchiveTo.
	archivesToStateFolder bool
	// NoSave means that no text may go to the state folder. Masker takes it out of the history.
	NoSave bool
	Masker *history.Masker
	// leftToNextTick says what a standing plan's scan could not see.
	leftToNextTick string
}

// Coverage is how a run covers a named message.
type Coverage struct {
	Rule int `json:"rule"`
	// Matched is false for an ID that was asked for but not seen, to which the rules are yet to be applied.
	Matched bool `json:"matched"`
}

type rule struct {
	dlqtype.Rule
	selector   *scan.Selector
	fix        *jq.Program
	attributes *repair.Attributes
	router     *dest.Router
	archive    *archive.Archive
	// matches counts towards the selection's limit.
	matches atomic.Int64
}

func (r *rule) full() bool { return r.Select.Limit > 0 && r.matches.Load() >= int64(r.Select.Limit) }

// take counts a match, and reports whether it is within the limit.
func (r *rule) take() bool {
	if r.Select.Limit > 0 && r.matches.Add(1) > int64(r.Select.Limit) {
		r.matches.Add(-1)
		return false
	}
	return true
}

func validatePlan(p *dlqtype.Plan) error {
	switch {
	case p.Source == "":
		return usage.Errorf("the plan has no source; name a queue, an archive or a file")
	case len(p.Rules) == 0:
		return usage.Errorf("the plan has no rules")
	case p.Visibility < 0 || p.Visibility > maxVisibility:
		return usage.Errorf("visibility %s is not between 1s and 12h", p.Visibility)
	case !(p.Rate >= 0) && p.Rate != dlqtype.MaxRate:
		return usage.Errorf("rate %s is neither a positive number nor max", p.Rate)
	case p.Canary < dlqtype.NoCanary || p.Watch < 0 || (p.Expect != nil && *p.Expect < 0):
		return usage.Errorf("canary, watch and expect cannot be negative")
	case !slices.Contains([]dlqtype.Choice{"", dlqtype.ChooseLeave, dlqtype.ChooseResend, dlqtype.ChooseArchive}, p.InDoubt):
		return usage.Errorf("in-doubt is %q; it must be leave, resend or archive", p.InDoubt)
	case !slices.Contains([]dlqtype.Choice{"", dlqtype.ChooseLeave, dlqtype.ChooseSend, dlqtype.ChooseArchive}, p.OnConflict):
		return usage.Errorf("on-conflict is %q; it must be leave, send or archive", p.OnConflict)
	}
	for _, r := range p.Rules {
		if err := validateRule(&r, stored.IsStored(p.Source)); err != nil {
			return err
		}
	}
	return workspace.CheckLedgerName(p.Ledger)
}

func validateRule(r *dlqtype.Rule, fromStored bool) error {
	switch {
	case !plans.IsSend(r.Action) && r.Action != dlqtype.Archive && r.Action != dlqtype.Leave:
		return usage.Errorf("action %q is not one of leave, archive, redrive, republish and restore", r.Action)
	case setting.HasEdits(*r) && r.Action == dlqtype.Archive:
		return usage.Errorf("an archive keeps messages as they are, so it takes no fix and no attribute edits")
	case len(r.SetAttrs)+len(r.DropAttrs) > 0 && awsx.ParseARN(r.To).Service == "events":
		return usage.Errorf("an event bus takes no message attributes; leave out --set-attr and --drop-attr")
	case r.Action == dlqtype.Archive && fromStored:
		return usage.Errorf("archive takes a queue: the source is already an archive or a file")
	case r.Action == dlqtype.Restore && !fromStored:
		return usage.Errorf("restore takes an archive, as s3://BUCKET/PREFIX or a path with a \"/\" such as ./archive; to send from a queue use redrive")
	}
	return nil
}

// newJob takes a nil resumption for a new run.
func newJob(ctx context.Context, ws *workspace.Workspace, plan dlqtype.Plan, resumed *resumption, onlyNow dlqtype.Selection, dryRun bool) (_ *Job, err error) {
	if err := validatePlan(&plan); err != nil {
		return nil, err
	}
	if ws.ReadOnly("") && !dryRun {
		return nil, workspace.ErrReadOnly
	}
	j := &Job{Workspace: ws, Plan: plan, DryRun: dryRun, Resumed: resumed, Named: map[string]Coverage{}, Expected: make([]int, len(plan.Rules))}
	j.ownQueues.Workspace, j.lateLogs = ws, newLateLogs()
	if err := j.checkEffects(); err != nil {
		return nil, err
	}
	j.only, j.onlyNow = &rule{Rule: dlqtype.Rule{Select: plan.Only}}, &rule{Rule: dlqtype.Rule{Select: onlyNow}}
	defer func() {
		if err != nil {
			_ = j.Close() // The first error is the one to report.
		}
	}()
	for _, step := range []func(context.Context) error{j.compile, j.openSource, j.fixTimes, j.openSnapshot, j.openDestinations} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	j.blockedReason = Because("an earlier message of the same FIFO group is not sent; %s", j.unblockStep().In(ctx))
	return j, nil
}

// unblockStep frees a FIFO group. Archiving does so only in a queue, as an archive or a file is never changed.
func (j *Job) unblockStep() advice.Step {
	if j.Queue == nil {
		return advice.SendEarlier
	}
	return advice.ArchiveEarlier
}

// Close frees the source and the snapshot.
func (j *Job) Close() error {
	var errs []error
	if j.Set != nil {
		errs = append(errs, j.Set.Close())
	}
	if j.Snapshot != nil {
		errs = append(errs, j.Snapshot.Close())
	}
	j.Set, j.Snapshot = nil, nil
	j.Started.Store(true)
	return errors.Join(errs...)
}

// compile finds mistakes in expressions before AWS is asked anything.
func (j *Job) compile(context.Context) (err error) {
	j.Decoder = origin.NewBatchDecoder(j.Workspace.Clients, j.Plan.FetchPayloads)
	if j.Plan.DedupeBy != "" {
		if j.Dedupe, err = jq.Compile(j.Plan.DedupeBy); err != nil {
			return usage.Errorf("dedupe-by: %v", err)
		}
	}
	for _, planned := range j.Plan.Rules {
		r := &rule{Rule: planned}
		if r.attributes, err = repair.NewAttributes(r.SetAttrs, r.DropAttrs); err != nil {
			return usage.Errorf("%v", err)
		}
		if r.Fix != "" && (j.Resumed == nil || !history.IsWithheld(r.Fix)) {
			if r.fix, err = jq.Compile(r.Fix); err != nil {
				return usage.Errorf("fix: %v", err)
			}
		}
		j.Rules = append(j.Rules, r)
	}
	for _, r := range j.selections() {
		if r.Select.Limit < 0 {
			return usage.Errorf("limit %d cannot be negative", r.Select.Limit)
		}
	}
	j.indexRules()
	return j.selectOn(nil)
}

// selectOn makes each selection go by a snapshot. Until there is one, causes are left out.
func (j *Job) selectOn(snapshot *scan.Snapshot) (err error) {
	for _, r := range j.selections() {
		selection := r.Select
		if snapshot == nil {
			selection.Causes = nil
		}
		if r.selector, err = scan.NewSelector(selection, snapshot); err != nil {
			return err
		}
	}
	return nil
}

// selections is the rules and what narrows them.
func (j *Job) selections() []*rule { return append([]*rule{j.only, j.onlyNow}, j.Rules...) }

func (j *Job) anySelection(holds func(dlqtype.Selection) bool) bool {
	return slices.ContainsFunc(j.selections(), func(r *rule) bool { return holds(r.Select) })
}

func (j *Job) forgetMatches() {
	for _, r := range j.selections() {
		r.matches.Store(0)
	}
}

func (j *Job) openSource(ctx context.Context) (err error) {
	var queues []string
	if stored.IsStored(j.Plan.Source) {
		if j.Set, err = j.Workspace.OpenStored(ctx, j.Plan.Source); err != nil {
			return err
		}
		j.Plan.Source = j.Set.Name()
		if queues, err = j.ownQueues.In(ctx, j.Set); err != nil {
			return err
		}
	} else {
		if j.Queue, err = j.Workspace.Clients.Queue(ctx, j.Plan.Source); err != nil {
			return err
		}
		j.clockSkew = time.Until(j.Queue.At)
		j.Plan.Source, queues = j.Queue.ARN, []string{j.Queue.ARN}
	}
	if err := j.configure(queues); err != nil {
		return err
	}
	plan := &j.Plan
	plan.Visibility = max(time.Second, cmp.Or(plan.Visibility, dlqtype.DefaultVisibility))
	plan.MaxBounces = cmp.Or(plan.MaxBounces, dlqtype.DefaultMaxBounces)
	plan.InDoubt, plan.OnConflict = cmp.Or(plan.InDoubt, dlqtype.ChooseLeave), cmp.Or(plan.OnConflict, dlqtype.ChooseLeave)
	if j.Queue == nil {
		return nil
	}
	return j.Workspace.GuardRead(ctx, j.Queue, plan.Force)
}

// openSnapshot needs one only for causes, hints and errors. Otherwise a queue's last one just names them in the history.
func (j *Job) openSnapshot(ctx context.Context) error {
	var causes []string
	for _, r := range j.selections() {
		causes = append(causes, r.Select.Causes...)
	}
	needed := len(causes) > 0 || j.anySelection(plans.ByEvidence)
	if j.scansItself() || (!needed && j.Queue == nil) {
		return nil
	}
	snapshot, err := scan.OpenWithCauses(ctx, j.Workspace, j.Plan.Source, j.Plan.Snapshot, causes)
	if err != nil {
		if j.Plan.Snapshot = ""; needed {
			return err
		}
		return nil
	}
	j.Snapshot = snapshot
	return j.selectOn(snapshot)
}

func (j *Job) openDestinations(ctx context.Context) (err error) {
	if j.originalsArchive, err = j.OpenArchive(ctx, j.Plan.ArchiveTo); err != nil {
		return err
	}
	j.Plan.ArchiveTo, j.Plan.Rules = j.originalsArchive.Place(), slices.Clone(j.Plan.Rules)
	target, err := j.targetClients(ctx)
	if err != nil {
		return err
	}
	type route struct {
		action dlqtype.Action
		to     string
	}
	routers := map[route]*dest.Router{}
	archives := map[string]*archive.Archive{"": j.originalsArchive}
	for i, r := range j.Rules {
		switch key := (route{r.Action, r.To}); {
		case r.Action == dlqtype.Archive:
			if archives[r.To] == nil {
				archives[r.To], err = j.OpenArchive(ctx, r.To)
			}
			if r.archive = archives[r.To]; err == nil {
				j.Plan.Rules[i].To = r.archive.Place()
			}
		case plans.IsSend(r.Action):
			if routers[key] == nil {
				routers[key], err = j.newRouter(ctx, r.Rule, target)
			}
			r.router = routers[key]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// OpenArchive opens a place with the plan's encryption.
func (j *Job) OpenArchive(ctx context.Context, place string) (*archive.Archive, error) {
	opened, err := archive.Open(ctx, archive.Options{AWS: j.Workspace.Options.AWS, Place: place, SSE: j.Plan.SSE, SSEKMSKeyID: j.Plan.SSEKMSKeyID})
	if err != nil {
		return nil, &dlqtype.UsageError{Reason: err.Error()}
	}
	return opened, nil
}

func (j *Job) targetClients(ctx context.Context) (*awsx.Clients, error) {
	if j.Plan.ToProfile == "" {
		return nil, nil
	}
	return j.Workspace.ClientsOf(ctx, j.Plan.ToProfile)
}

func (j *Job) newRouter(ctx context.Context, r dlqtype.Rule, target *awsx.Clients) (*dest.Router, error) {
	if strings.Contains(j.Plan.PostTo, "****") {
		return nil, usage.Errorf("the webhook's secrets are never stored; %s", advice.PostToAgain.In(ctx))
	}
	router, err := dest.NewRouter(ctx, dest.Options{
		Clients: j.Workspace.Clients, Target: target, Wiring: j.Workspace.Wiring, Source: j.Queue,
		Action: dest.Action(r.Action), To: r.To, PostTo: j.Plan.PostTo,
		DedupeAttribute: j.Plan.DedupeAttribute, AllowReorder: j.Plan.AllowReorder, Warn: j.Warn,
	})
	if bad, ok := errors.AsType[*dest.BadOption](err); ok {
		return nil, &dlqtype.UsageError{Reason: bad.Reason}
	}
	return router, err
}

// Warn gives each warning once.
func (j *Job) Warn(text string) { j.Workspace.Warnf("%s", text) }

// Deletes reports whether what is done leaves the source.
func (j *Job) Deletes() bool { return j.Queue != nil && !j.Plan.Keep }
