package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq"
)

// scan is what peek and plan have in common.
type scan struct {
	*app
	*settings
	logs    *[]string
	join    *[]string
	groupBy *string
}

func (a *app) newScan(cmd *cobra.Command) scan {
	groupBy := cmd.Flags().String("group-by", "", "group by the value of this `JQ`, not by the evidence")
	suggest(cmd, "group-by")
	return scan{app: a, settings: addScanFlags(cmd), logs: addLogsFlag(cmd), join: addJoinFlag(cmd), groupBy: groupBy}
}

func addJoinFlag(cmd *cobra.Command) *[]string {
	defer suggest(cmd, "join")
	return cmd.Flags().StringArray("join", nil, "look in the logs for each message's value of this `JQ`, such as .orderId")
}

func addLogsFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("logs", nil, "look for errors in this CloudWatch log `GROUP` or file (- for standard input); groups are remembered")
}

func (s scan) peek(ctx context.Context, source string, selection dlq.Selection) (*dlq.Snapshot, error) {
	given := s.plan()
	s.ledger = given.Ledger
	for _, name := range *s.logs {
		if err := s.reserveStdin(name); err != nil {
			return nil, err
		}
	}
	engine, err := s.readingEngine(ctx, source)
	if err != nil {
		return nil, err
	}
	defer s.err.status()
	snapshot, err := engine.Peek(ctx, dlq.PeekOptions{
		Source: source, Select: selection, Logs: *s.logs, Join: *s.join, GroupBy: *s.groupBy, Progress: s.newMeter().peek,
		Visibility: given.Visibility, Force: given.Force, FetchPayloads: given.FetchPayloads,
	})
	return snapshot, suggestPath(err, source)
}

func (a *app) peekCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "peek SOURCE",
		Short: "Group a queue's messages by why they failed",
		Long: `Read messages without removing them, and group them by cause. SOURCE is a queue's
name, URL or ARN, an s3:// archive, a path, or - for standard input. The scan is
saved, so that --cause later selects what was shown here. The saved scan has whole
messages and their log lines, unless you pass --no-save; undlq forget removes it.`,
		Example: `  undlq peek orders-dlq
  undlq peek orders-dlq --logs /ecs/orders --since 2h
  kubectl logs deploy/orders --since 3h | undlq peek orders-dlq --logs -
  undlq peek orders-dlq --cause 3fa9c1 --messages | jq -r .Body
  aws sqs receive-message --queue-url "$URL" | undlq peek -`,
		Args:              needs("the source"),
		ValidArgsFunction: a.completeSources,
	}
	scan, flags := a.newScan(cmd), a.addSelectionFlags(cmd)
	scan.add("ledger")
	messages := cmd.Flags().Bool("messages", false, "print the selected messages, as archive lines")
	all := cmd.Flags().Bool("all", false, "show every cause in full, however small")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.reserveStdin(args[0]); err != nil {
			return err
		}
		selection, err := flags.resolve(a)
		if err != nil {
			return err
		}
		if err := flags.setTimes(&selection, a.readingClock(cmd.Context(), args[0])); err != nil {
			return err
		}
		snapshot, err := scan.peek(cmd.Context(), args[0], selection)
		if err != nil {
			return err
		}
		defer func() { _ = snapshot.Close() }() // It is saved already.
		if *messages {
			if !a.flags.json {
				defer a.showKept(a.err, args[0], snapshot)
			}
			return cmp.Or(a.printMessages(cmd.Context(), snapshot), scanStatus(snapshot))
		}
		return cmp.Or(a.emit(snapshot, func() {
			causeView{a.out, snapshot}.show(*all)
			a.showKept(a.out, args[0], snapshot)
			a.showNextSteps(args[0], snapshot, selects(cmd))
		}), scanStatus(snapshot))
	}
	return cmd
}

// scanStatus fails a command whose scan was cut short by an error, once it has shown what was read.
func scanStatus(snapshot *dlq.Snapshot) error {
	if snapshot.Failed {
		return errors.New(snapshot.StoppedBecause)
	}
	return nil
}

// printMessages writes a line for each message or, under --json, adds them to peek's one object.
func (a *app) printMessages(ctx context.Context, snapshot *dlq.Snapshot) error {
	lines := func(yield func(json.RawMessage, error) bool) {
		for message, err := range snapshot.Messages() {
			var line []byte
			if err == nil {
				line, err = archive.Marshal(message)
			}
			if !yield(line, cmp.Or(err, ctx.Err())) {
				return
			}
		}
	}
	if a.flags.json {
		return a.emitWithList(snapshot, "messages", lines)
	}
	out := bufio.NewWriterSize(a.out, 64<<10)
	for line, err := range lines {
		if err != nil {
			return err
		}
		if _, err := out.Write(append(line, '\n')); err != nil {
			return nil // The stream remembers why, for the exit code.
		}
	}
	_ = out.Flush() // As above.
	causeView{a.err, snapshot}.coverage()
	return nil
}
