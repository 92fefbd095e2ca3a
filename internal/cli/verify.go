package cli

import (
	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [RUN]",
		Short: "Say whether what a run sent was consumed, or came back",
		Long: `Say how many of the messages that a run sent were consumed, came back, or are still
pending: for the last run, unless another is named. It reads the destinations'
counts and metrics, their dead-letter queues and the consumer's logs, and changes
no queue. The exit code is 0 only if all were consumed.`,
		Example: `  undlq verify
  undlq verify --wait --logs /ecs/orders`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeRuns,
	}
	wait := cmd.Flags().Bool("wait", false, "keep checking until no message is pending, or waiting cannot help")
	logs, join := addLogsFlag(cmd), addJoinFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, id, meter := cmd.Context(), optional(args), a.newMeter()
		run := a.findRun(ctx, id)
		engine, err := a.engine(ctx, run.Source)
		if err != nil {
			return err
		}
		if run.Elsewhere {
			id = run.ID // The engine for the queue's region might look in another table.
		}
		result, err := engine.Verify(ctx, dlq.VerifyOptions{Run: id, Wait: *wait, Logs: *logs, Join: *join, Progress: meter.verify})
		if a.err.status(); result == nil {
			return err
		}
		// The last check still stands after an interruption or an expired login.
		if err := a.emit(result, func() { showVerification(a.out, result) }); err != nil {
			return err
		}
		if err == nil && !result.OK() {
			return exitStatus(exitIncomplete)
		}
		return err
	}
	return a.addLedgerFlag(cmd)
}

func showVerification(s *stream, v *dlq.Verification) {
	s.hang("", s.say(present.Verified(v)))
	s.fields("", present.Verification(v, attentionShown)...)
	advise(s, v.Advice)
}

func (m *meter) verify(v *dlq.Verification) {
	lines := []string{m.stream.say(present.Plain.F("%s consumed, %s bounced, %s pending", phrase.Number(v.Consumed), phrase.Number(v.Bounced), phrase.Number(v.Pending)))}
	if len(v.PendingBecause) > 0 {
		reason := v.PendingBecause[0].Reason
		if until := v.PendingBecause[0].Until; !until.IsZero() {
			reason += "; a result is due by " + present.Clock(until) + " UTC"
		}
		lines = append(lines, m.stream.say(present.Dim.S(reason)))
	}
	m.show(lines...)
}
