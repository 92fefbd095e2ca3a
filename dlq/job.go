package dlq

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/internal/awsx"
)

const (
	maxVisibility = 12 * time.Hour
	// noRule is the rule of a message that stays because none selects it.
	noRule = -1
)

// job is a plan made ready: its source opened, and its expressions, routes and archives set up.
type job struct {
	engine *Engine
	plan   Plan
	rules  []*rule
	index  ruleIndex
	// only is the plan's Only, and onlyNow that of one resumed attempt.
	only, onlyNow *rule
	dedupe        *jq.Program
	decoder       *origin.BatchDecoder
	// aside takes originals, duplicates, and what a Choice archives.
	aside *archive.Archive

	// The source is either queue or set.
	queue *awsx.Queue
	set   *stored.Set
	// snapshot names the causes. It can be nil.
	snapshot *Snapshot

	// named holds the messages that the run must account for, found or not.
	named map[string]coverage
	// exact means that it covers no others.
	exact bool
	// firstPayloads maps each business key to the payload that was sent earliest, where a survey showed that.
	firstPayloads map[string]string
	whereErrors   atomic.Int64
	// expected is how many messages each rule was shown to cover.
	expected []int

	dryRun  bool
	started atomic.Bool
	resumed *resumption

	ownQueues ownQueues
	// onlyPosts leaves what does not go to the webhook. asksForBreaker means that MaxBounces is no mere default.
	onlyPosts, asksForBreaker bool
}

type coverage struct {
	Rule int `json:"rule"`
	// Matched is false for an ID that was asked for but not seen, to which the rules are yet to be applied.
	Matched bool `json:"matched"`
}

type rule struct {
	Rule
	selector *selector
	fix      *jq.Program
	router   *dest.Router
	archive  *archive.Archive
	// matches counts towards the selection's limit.
	matches atomic.Int64
}

func (r *rule) full() bool { return r.Select.Limit > 0 && r.matches.Load() >= int64(r.Select.Limit) }

// take counts a match, and reports whether it is within the limit.
func (r *rule) take() bool { return r.Select.Limit == 0 || r.matches.Add(1) <= int64(r.Select.Limit) }

func (p *Plan) validate() error {
	switch {
	case p.Source == "":
		return usagef("the plan has no source; name a queue, an archive or a file")
	case len(p.Rules) == 0:
		return usagef("the plan has no rules")
	case p.Visibility < 0 || p.Visibility > maxVisibility:
		return usagef("visibility %s is not between 1s and 12h", p.Visibility)
	case !(p.Rate >= 0) && p.Rate != MaxRate:
		return usagef("rate %s is neither a positive number nor max", p.Rate)
	case p.Canary < NoCanary || p.Watch < 0 || (p.Expect != nil && *p.Expect < 0):
		return usagef("canary, watch and expect cannot be negative")
	case !slices.Contains([]Choice{"", ChooseLeave, ChooseResend, ChooseArchive}, p.InDoubt):
		return usagef("in-doubt is %q; it must be leave, resend or archive", p.InDoubt)
	case !slices.Contains([]Choice{"", ChooseLeave, ChooseSend, ChooseArchive}, p.OnConflict):
		return usagef("on-conflict is %q; it must be leave, send or archive", p.OnConflict)
	}
	for _, r := range p.Rules {
		if err := r.validate(stored.IsStored(p.Source)); err != nil {
			return err
		}
	}
	return checkLedgerName(p.Ledger)
}

func (r *Rule) validate(fromStored bool) error {
	switch {
	case !r.Action.sends() && r.Action != Archive && r.Action != Leave:
		return usagef("action %q is not one of leave, archive, redrive, republish and restore", r.Action)
	case r.Fix != "" && r.Action == Archive:
		return usagef("an archive keeps messages as they are, so it takes no fix")
	case r.Action == Archive && fromStored:
		return usagef("archive takes a queue: the source is already an archive or a file")
	case r.Action == Restore && !fromStored:
		return usagef("restore takes an archive, as s3://BUCKET/PREFIX or a path with a \"/\" such as ./archive; to send from a queue use redrive")
	}
	return nil
}

func (p *Plan) anyRule(holds func(Rule) bool) bool { return slices.ContainsFunc(p.Rules, holds) }

func (p *Plan) sends() bool { return p.anyRule(func(r Rule) bool { return r.Action.sends() }) }

// selective is false for a plan that takes every message.
func (p *Plan) selective() bool {
	return !p.Only.everything() || p.anyRule(func(r Rule) bool { return r.Action == Leave }) || !p.anyRule(func(r Rule) bool { return r.Select.everything() })
}

// newJob takes a nil resumption for a new run.
func (e *Engine) newJob(ctx context.Context, plan Plan, resumed *resumption, onlyNow Selection, dryRun bool) (_ *job, err error) {
	if err := plan.validate(); err != nil {
		return nil, err
	}
	if e.ReadOnly("") && !dryRun {
		return nil, ErrReadOnly
	}
	j := &job{engine: e, plan: plan, dryRun: dryRun, resumed: resumed, named: map[string]coverage{}, expected: make([]int, len(plan.Rules))}
	j.ownQueues.engine = e
	if err := j.checkEffects(); err != nil {
		return nil, err
	}
	j.only, j.onlyNow = &rule{Rule: Rule{Select: plan.Only}}, &rule{Rule: Rule{Select: onlyNow}}
	defer func() {
		if err != nil {
			_ = j.close() // The first error is the one to report.
		}
	}()
	for _, step := range []func(context.Context) error{j.compile, j.openSource, j.openSnapshot, j.openDestinations} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return j, nil
}

func (j *job) close() error {
	var errs []error
	if j.set != nil {
		errs = append(errs, j.set.Close())
	}
	if j.snapshot != nil {
		errs = append(errs, j.snapshot.Close())
	}
	j.set, j.snapshot = nil, nil
	j.started.Store(true)
	return errors.Join(errs...)
}

// compile finds mistakes in expressions before AWS is asked anything.
func (j *job) compile(context.Context) (err error) {
	j.decoder = origin.NewBatchDecoder(j.engine.clients, j.plan.FetchPayloads)
	if j.plan.DedupeBy != "" {
		if j.dedupe, err = jq.Compile(j.plan.DedupeBy); err != nil {
			return usagef("dedupe-by: %v", err)
		}
	}
	for _, planned := range j.plan.Rules {
		r := &rule{Rule: planned}
		if r.Fix != "" {
			if r.fix, err = jq.Compile(r.Fix); err != nil {
				return usagef("fix: %v", err)
			}
		}
		j.rules = append(j.rules, r)
	}
	for _, r := range j.selections() {
		if r.Select.Limit < 0 {
			return usagef("limit %d cannot be negative", r.Select.Limit)
		}
		withoutCauses := r.Select
		withoutCauses.Causes = nil
		if r.selector, err = newSelector(withoutCauses, nil); err != nil {
			return err
		}
	}
	j.indexRules()
	return nil
}

// selections is the rules and what narrows them.
func (j *job) selections() []*rule { return append([]*rule{j.only, j.onlyNow}, j.rules...) }

func (j *job) anySelection(holds func(Selection) bool) bool {
	return slices.ContainsFunc(j.selections(), func(r *rule) bool { return holds(r.Select) })
}

func (j *job) limited() bool { return j.index.limited }

func (j *job) forgetMatches() {
	for _, r := range j.selections() {
		r.matches.Store(0)
	}
}

func (j *job) openSource(ctx context.Context) (err error) {
	var queues []string
	if stored.IsStored(j.plan.Source) {
		if j.set, err = j.engine.openStored(ctx, j.plan.Source); err != nil {
			return err
		}
		j.plan.Source = j.set.Name()
		if queues, err = j.ownQueues.in(ctx, j.set); err != nil {
			return err
		}
	} else {
		if j.queue, err = j.engine.clients.Queue(ctx, j.plan.Source); err != nil {
			return err
		}
		j.plan.Source, queues = j.queue.ARN, []string{j.queue.ARN}
	}
	if err := j.configure(queues); err != nil {
		return err
	}
	plan := &j.plan
	plan.Visibility = max(time.Second, cmp.Or(plan.Visibility, DefaultVisibility))
	plan.MaxBounces = cmp.Or(plan.MaxBounces, DefaultMaxBounces)
	plan.InDoubt, plan.OnConflict = cmp.Or(plan.InDoubt, ChooseLeave), cmp.Or(plan.OnConflict, ChooseLeave)
	if j.queue == nil {
		return nil
	}
	return j.engine.guardRead(ctx, j.queue, plan.Force)
}

// openSnapshot needs one only for causes. Otherwise a queue's last one just names them in the history.
func (j *job) openSnapshot(ctx context.Context) error {
	var causes []string
	for _, r := range j.selections() {
		causes = append(causes, r.Select.Causes...)
	}
	needed := len(causes) > 0
	if !needed && j.queue == nil {
		return nil
	}
	snapshot, err := j.engine.snapshotWith(ctx, j.plan.Source, j.plan.Snapshot, causes)
	if err != nil {
		if j.plan.Snapshot = ""; needed {
			return err
		}
		return nil
	}
	j.snapshot = snapshot
	for _, r := range j.selections() {
		if r.selector, err = newSelector(r.Select, snapshot); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) openDestinations(ctx context.Context) (err error) {
	if j.aside, err = j.openArchive(ctx, j.plan.ArchiveTo); err != nil {
		return err
	}
	j.plan.ArchiveTo, j.plan.Rules = j.aside.Place(), slices.Clone(j.plan.Rules)
	target, err := j.targetClients(ctx)
	if err != nil {
		return err
	}
	type route struct {
		action Action
		to     string
	}
	routers := map[route]*dest.Router{}
	archives := map[string]*archive.Archive{"": j.aside}
	for i, r := range j.rules {
		switch key := (route{r.Action, r.To}); {
		case r.Action == Archive:
			if archives[r.To] == nil {
				archives[r.To], err = j.openArchive(ctx, r.To)
			}
			if r.archive = archives[r.To]; err == nil {
				j.plan.Rules[i].To = r.archive.Place()
			}
		case r.Action.sends():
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

func (j *job) openArchive(ctx context.Context, place string) (*archive.Archive, error) {
	opened, err := archive.Open(ctx, archive.Options{AWS: j.engine.options.AWS, Place: place, SSE: j.plan.SSE, SSEKMSKeyID: j.plan.SSEKMSKeyID})
	if err != nil {
		return nil, &UsageError{Reason: err.Error()}
	}
	return opened, nil
}

func (j *job) targetClients(ctx context.Context) (*awsx.Clients, error) {
	if j.plan.ToProfile == "" {
		return nil, nil
	}
	if j.engine.options.LoadProfile == nil {
		return nil, usagef("the plan sends with the profile %q, but Options.LoadProfile is not set", j.plan.ToProfile)
	}
	config, err := j.engine.options.LoadProfile(ctx, j.plan.ToProfile)
	if err != nil {
		return nil, err
	}
	config.Region = cmp.Or(config.Region, j.engine.clients.Region())
	return awsx.New(config), nil
}

func (j *job) newRouter(ctx context.Context, r Rule, target *awsx.Clients) (*dest.Router, error) {
	if strings.Contains(j.plan.PostTo, "****") {
		return nil, usagef("the webhook's secrets are never stored; pass its URL again with --post-to")
	}
	router, err := dest.NewRouter(ctx, dest.Options{
		Clients: j.engine.clients, Target: target, Wiring: j.engine.wires, Source: j.queue,
		Action: dest.Action(r.Action), To: r.To, PostTo: j.plan.PostTo,
		DedupeAttribute: j.plan.DedupeAttribute, AllowReorder: j.plan.AllowReorder, Warn: j.warn,
	})
	if bad, ok := errors.AsType[*dest.BadOption](err); ok {
		return nil, &UsageError{Reason: bad.Reason}
	}
	return router, err
}

func (j *job) warn(text string) { j.engine.warnf("%s", text) }

// deletes reports whether what is done leaves the source.
func (j *job) deletes() bool { return j.queue != nil && !j.plan.Keep }
