package cli

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
)

// action is what archive and the sends have in common: each builds a plan,
// shows it, has it confirmed, and follows the run.
type action struct {
	*app
	*settings
	selection   *selectionFlags
	yes, dryRun bool
}

func (a *app) newAction(cmd *cobra.Command) *action {
	act := &action{app: a, settings: addScanFlags(cmd), selection: a.addSelectionFlags(cmd)}
	act.addGroup(setting.Acting)
	cmd.Flags().BoolVarP(&act.yes, "yes", "y", false, "do not ask; needed without a terminal")
	cmd.Flags().BoolVar(&act.dryRun, "dry-run", false, "show what would happen, and change nothing")
	return act
}

func (act *action) confirms() bool { return !act.yes && !act.dryRun }

// begin settles all that can be wrong with the command line, before AWS is asked for more than the time.
func (act *action) begin(source string) (dlq.Selection, error) {
	if err := act.reserveStdin(source); err != nil {
		return dlq.Selection{}, err
	}
	return act.selectionOn(source)
}

func (act *action) selectionOn(source string) (dlq.Selection, error) {
	selection, err := act.selection.resolve(act.app)
	if err != nil {
		return selection, err
	}
	if err := act.requireYesOrTerminal(act.yes || act.dryRun); err != nil {
		return selection, err
	}
	err = act.selection.setTimes(&selection, act.awsClock(act.cmd.Context(), source))
	return selection, err
}

// runRule runs the plan of one rule that a command stands for.
func (act *action) runRule(ctx context.Context, source string, rule dlq.Rule) (err error) {
	if rule.Select, err = act.begin(source); err != nil {
		return err
	}
	return act.runPlan(ctx, dlq.Plan{Source: source, Rules: []dlq.Rule{rule}})
}

func (act *action) runPlan(ctx context.Context, plan dlq.Plan) error {
	if act.confirms() && plan.Canary == 0 && setting.CanBounce(plan) {
		plan.Canary = dlq.DefaultCanary
	}
	act.apply(&plan)
	if err := act.refuseUnused(plan); err != nil {
		return err
	}
	engine, err := act.engine(ctx, plan.Source)
	if err != nil {
		return err
	}
	options := act.prepareOptions()
	// Who else gets a copy is said even when nobody is asked.
	options.Survey = options.Survey || setting.Does(plan, dlq.Republish)
	proposal, err := engine.Prepare(ctx, plan, options)
	if err != nil {
		return suggestPath(err, plan.Source)
	}
	return act.confirmAndRun(ctx, engine, proposal)
}

func (act *action) prepareOptions() dlq.PrepareOptions {
	return dlq.PrepareOptions{Survey: act.dryRun || act.confirms(), DryRun: act.dryRun, Progress: act.newMeter().reading}
}

func (act *action) confirmAndRun(ctx context.Context, engine *dlq.Engine, proposal *dlq.Proposal) error {
	defer func() { _ = proposal.Close() }() // Only temporary files are at stake.
	act.err.status()
	if err := act.checkUnused(proposal); err != nil {
		return err
	}
	if act.dryRun {
		return act.predict(ctx, engine, proposal)
	}
	if idle(proposal) {
		return act.showIdle(proposal)
	}
	showProposal(act.err, engine.Identity(ctx), proposal, present.DistinctFixes(proposal.Fixes))
	if err := proposal.Refusal(); err != nil {
		return err
	}
	if act.confirms() && (proposal.Selected > 0 || !proposal.Exact) {
		if err := act.confirm(ctx, present.Stakes(proposal.Plan), nameToType(proposal.Plan)); err != nil {
			return err
		}
	}
	run, err := engine.Start(ctx, proposal, dlq.RunOptions{Attended: act.confirms()})
	if err != nil {
		return err
	}
	act.changed = true
	act.follow(ctx, run)
	result, err := run.Wait()
	if err != nil {
		return err
	}
	act.addContextFlags(result.Advice)
	return errors.Join(act.emit(result, func() { showResult(act.out, result, proposal.Plan) }), statusOf(result))
}

// dryRunOutput is an action's output, with what the confirmation would have shown.
type dryRunOutput struct {
	dlq.Result
	Exact    bool             `json:"exact"`
	Coverage string           `json:"coverage"`
	Steps    []dlq.Step       `json:"steps"`
	Checks   []dlq.Check      `json:"checks"`
	Notified []dlq.Audience   `json:"notified"`
	Fixes    []dlq.FixPreview `json:"fixes"`
}

func (act *action) predict(ctx context.Context, engine *dlq.Engine, p *dlq.Proposal) error {
	if err := p.Refusal(); err != nil {
		showProposal(act.err, engine.Identity(ctx), p, p.Fixes)
		return err
	}
	output := dryRunOutput{p.Prediction, p.Exact, p.Coverage, p.Steps, p.Checks, p.Notified, p.Fixes}
	return errors.Join(act.emit(output, func() {
		showProposal(act.out, engine.Identity(ctx), p, p.Fixes)
		showResult(act.out, &p.Prediction, p.Plan)
	}), statusOf(&p.Prediction))
}

func statusOf(result *dlq.Result) error {
	switch {
	case result.Interrupted:
		return exitStatus(exitInterrupted)
	case !result.OK():
		return exitStatus(exitIncomplete)
	}
	return nil
}

// nameToType is the queue's name. A path would be tedious to type, so there it is the action's.
func nameToType(plan dlq.Plan) string {
	if !dlq.IsStored(plan.Source) {
		return awsx.Name(plan.Source)
	}
	if len(plan.Rules) == 1 {
		return string(plan.Rules[0].Action)
	}
	return "apply"
}

// follow draws a run until it ends. The run itself stops when the context does.
func (act *action) follow(ctx context.Context, run *dlq.Run) {
	defer act.err.status()
	act.err.linef("Run %s. Ctrl-C stops it cleanly.", run.ID())
	meter, frames := act.newMeter(), time.NewTicker(frameInterval)
	defer frames.Stop()
	asked, announced := false, false
	for {
		select {
		case <-run.Done():
			return
		case <-frames.C:
		}
		progress := run.Progress()
		if progress.Canary == dlq.CanaryPassed && !announced {
			announced = true
			act.err.fields("", present.Canary(progress.Canary, progress.CanaryReason))
		}
		if progress.Phase == dlq.PhaseApproval && !asked {
			asked = true
			act.approve(ctx, run, progress)
		}
		meter.run(progress)
	}
}

// approve lets a person decide after a canary that showed nothing either way.
func (act *action) approve(ctx context.Context, run *dlq.Run, progress dlq.Progress) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-run.Done() // A late bounce ends the run, and the question with it.
		cancel()
	}()
	act.err.status()
	act.err.fields("", present.Canary(progress.Canary, progress.CanaryReason))
	answer, err := act.ask(ctx, "Check the consumer yourself. Send the rest? [y/N] ")
	if err == nil && slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		run.Approve()
	} else if ctx.Err() == nil {
		run.Stop()
	}
}

var resumeCommand = regexp.MustCompile(`undlq resume [0-9A-Za-z][0-9A-Za-z_-]*`)

// addContextFlags makes the engine's resume command reach the same account when pasted.
func (a *app) addContextFlags(advice []string) {
	flags := a.contextFlags()
	if len(flags) == 0 {
		return
	}
	for i, step := range advice {
		advice[i] = resumeCommand.ReplaceAllStringFunc(step, func(command string) string { return command + " " + safe.Command(flags...) })
	}
}
