package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
)

func (a *app) moveCommand() *cobra.Command {
	return parentOf(&cobra.Command{
		Use:   "move COMMAND",
		Short: "Start, follow or cancel a native SQS move task",
		Long: `A move task has SQS itself move every message, and continues after undlq exits. It
cannot select, repair or notice bounces; for those, use redrive.`,
	},
		a.moveStartCommand(),
		a.moveTaskCommand("status", "Show the queue's latest move task", (*dlq.Engine).MoveStatus),
		a.moveTaskCommand("cancel", "Cancel the running move task; moved messages are not moved back", (*dlq.Engine).CancelMove))
}

type moveStart struct {
	*app
	options           dlq.MoveOptions
	yes, dryRun, wait bool
}

func (a *app) moveStartCommand() *cobra.Command {
	m := &moveStart{app: a}
	cmd := &cobra.Command{
		Use:               "start QUEUE",
		Short:             "Have SQS move every message back to its source",
		Example:           "  undlq move start orders-dlq --rate 100 --wait",
		Args:              needs("the queue"),
		ValidArgsFunction: a.completeQueues,
		RunE:              m.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&m.options.To, "to", "", "move them to this `QUEUE` instead")
	define(cmd, "rate", "move `N` messages a second, from 1 to 500 (default 50)", setting.ParseMoveRate, func(n int) { m.options.Rate = n })
	flags.BoolVar(&m.options.Force, "force", false, "start although the ledger holds messages in doubt")
	flags.StringVar(&m.options.Ledger, "ledger", "", "check for messages in doubt in the shared ledger `dynamodb://TABLE`")
	flags.BoolVar(&m.wait, "wait", false, "follow the task to its end, then check the depth")
	flags.BoolVarP(&m.yes, "yes", "y", false, "do not ask; needed without a terminal")
	flags.BoolVar(&m.dryRun, "dry-run", false, "say whether the task can work, and start nothing")
	completeFlag(cmd, "to", a.completeQueueNames)
	for _, name := range selectionFlagNames { // Known only so that run can say why they do not apply.
		flags.String(name, "", "")
		flags.Lookup(name).Hidden = true
	}
	return cmd
}

func (m *moveStart) run(cmd *cobra.Command, args []string) error {
	if selects(cmd) {
		return usagef("a move task moves every message and cannot select: use `undlq redrive`, or archive the others first")
	}
	if err := m.requireYesOrTerminal(m.yes || m.dryRun); err != nil {
		return err
	}
	ctx := cmd.Context()
	m.options.Queue = args[0]
	engine, err := m.engine(ctx, args[0])
	if err != nil {
		return err
	}
	proposal, err := engine.CheckMove(ctx, m.options)
	if err != nil {
		return err
	}
	if m.dryRun && proposal.Refusal() == nil {
		return m.emit(proposal, func() {
			showMoveProposal(m.out, engine.Identity(ctx), proposal)
			m.out.linef("Dry run: no task was started.")
		})
	}
	showMoveProposal(m.err, engine.Identity(ctx), proposal)
	if err := proposal.Refusal(); err != nil {
		return err
	}
	if !m.yes {
		if err := m.confirm(ctx, present.MoveStakes, awsx.Name(proposal.Queue)); err != nil {
			return err
		}
	}
	move, err := engine.StartMove(ctx, m.options)
	if err != nil {
		return err
	}
	m.changed = true
	return m.reportMove(ctx, engine, move, m.wait)
}

func showMoveProposal(s *stream, identity dlq.Identity, p *dlq.MoveProposal) {
	s.linef("%s  %s\n", s.bold(shortName(p.Queue)), s.dim(accountLine(identity, p.Queue)))
	s.hang("  ", s.say(present.MoveProposal(p))+"\n")
	showChecks(s, p.Checks)
	s.linef("")
}

func (a *app) moveTaskCommand(name, short string, call func(*dlq.Engine, context.Context, string) (*dlq.Move, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name + " QUEUE", Short: short, Args: needs("the queue"), ValidArgsFunction: a.completeQueues}
	wait := cmd.Flags().Bool("wait", false, "follow the task to its end, then check the depth")
	cmd.Flags().BoolP("yes", "y", false, "") // Nothing is asked, but a script may pass it to every move command.
	cmd.Flags().Lookup("yes").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		engine, err := a.engine(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		move, err := call(engine, cmd.Context(), args[0])
		if err != nil {
			return err
		}
		err = a.reportMove(cmd.Context(), engine, move, *wait)
		if name == "cancel" && move.Status == dlq.MoveCancelled && errors.Is(err, exitStatus(exitIncomplete)) {
			return nil // That is what was asked for.
		}
		return err
	}
	return cmd
}

// reportMove prints a task, and updates it first if told to wait. Only then does its end decide the exit code.
func (a *app) reportMove(ctx context.Context, engine *dlq.Engine, move *dlq.Move, wait bool) error {
	var status error
	if wait {
		last, err := engine.WaitMove(ctx, move, dlq.WaitMoveOptions{Progress: a.newMeter().move})
		if last != nil {
			*move = *last
		}
		switch {
		case ctx.Err() != nil:
			status = exitStatus(exitInterrupted)
		case err != nil:
			a.warn("cannot read the task's status any more: " + err.Error())
			status = exitStatus(exitIncomplete)
		case !move.OK():
			status = exitStatus(exitIncomplete)
		}
	}
	return errors.Join(a.emit(move, func() { a.showMove(move) }), status)
}

func (a *app) showMove(move *dlq.Move) {
	name := awsx.Name(move.Queue)
	a.out.linef("%s", a.out.say(present.Move(move)))
	if move.FailureReason != "" {
		a.out.hang("Why     ", safe.Line(move.FailureReason))
	}
	advise(a.out, move.Advice)
	if move.Status == dlq.MoveRunning {
		advise(a.out, []string{
			"SQS continues by itself. Follow it: " + quoted(a.command("move", "status", name, "--wait")),
			"Stop it: " + quoted(a.command("move", "cancel", name)),
		})
	}
}
