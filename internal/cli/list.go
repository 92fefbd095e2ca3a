package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/trend"
)

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List every dead-letter queue, worst first",
		Long: `List the region's dead-letter queues, worst first: those of queues, SNS
subscriptions, Lambda functions and EventBridge targets. It receives nothing, so
a queue's first expiry is known only after a peek.`,
		Args: cobra.NoArgs,
	}
	all := cmd.Flags().Bool("all", false, "list every queue, not only dead-letter queues")
	thorough := cmd.Flags().Bool("thorough", false, "wait for every look-up, even one for each Lambda function")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		engine, err := a.engine(cmd.Context(), "")
		if err != nil {
			return err
		}
		meter := a.newMeter()
		queues, err := engine.List(cmd.Context(), dlq.ListOptions{All: *all, Thorough: *thorough, Partial: func(found []dlq.Queue) {
			meter.show("listing: " + phrase.Count(len(found), "queue") + " so far")
		}})
		if err != nil {
			return err
		}
		return a.emit(map[string][]dlq.Queue{"queues": queues}, func() {
			if len(queues) == 0 {
				where := accountLine(engine.Identity(cmd.Context()), "")
				a.out.linef("No dead-letter queues in %s. Check --region and --profile, or try --all.", where)
				return
			}
			a.showQueues(queues)
		})
	}
	return cmd
}

func (a *app) showQueues(queues []dlq.Queue) {
	var rows [][]string
	for _, queue := range queues {
		row, say := present.Queue(queue), a.out.say
		sparkline := cmp.Or(trend.Sparkline(trend.Fit(queue.Trend, 6)), "-")
		rows = append(rows, []string{say(row.Name), say(row.Depth), say(row.InFlight), sparkline + say(row.Growth), say(row.Expiry), say(row.Alarm), say(row.FedBy)})
	}
	headings := []string{"QUEUE", ">DEPTH", ">IN FLIGHT", "TREND", "EXPIRES", "ALARM", "FED BY"}
	// A narrow terminal has no room for a column of zeros.
	if a.out.width() < defaultWidth && !slices.ContainsFunc(queues, func(q dlq.Queue) bool { return q.InFlight > 0 }) {
		const inFlight = 2
		headings = slices.Delete(headings, inFlight, inFlight+1)
		for i, row := range rows {
			rows[i] = slices.Delete(row, inFlight, inFlight+1)
		}
	}
	a.out.table(headings, rows)
	if worst := queues[0]; worst.Depth() > 0 && a.out.terminal {
		advise(a.out, []string{"See why its messages failed: " + quoted(a.command("peek", worst.Name))})
	}
}
