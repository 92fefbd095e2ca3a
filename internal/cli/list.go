package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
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
				where := whereabouts(engine.Identity(cmd.Context()), "")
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
		name, alarm := shortName(queue.Name), string(queue.Alarm)
		if queue.Depth() > 0 {
			name = a.out.bold(name)
		}
		if queue.Alarm == dlq.AlarmFiring {
			alarm = a.out.red(alarm)
		}
		rows = append(rows, []string{
			name, phrase.Number(queue.Visible + queue.Delayed), phrase.Number(queue.InFlight),
			trendText(queue), firstExpiry(a.out, queue), alarm, feeders(queue),
		})
	}
	headings := []string{"QUEUE", ">DEPTH", ">HELD", "TREND", "EXPIRY", "ALARM", "FED BY"}
	// A narrow terminal has no room for a column of zeros.
	if a.out.width() < defaultWidth && !slices.ContainsFunc(queues, func(q dlq.Queue) bool { return q.InFlight > 0 }) {
		const held = 2
		headings = slices.Delete(headings, held, held+1)
		for i, row := range rows {
			rows[i] = slices.Delete(row, held, held+1)
		}
	}
	a.out.table(headings, rows)
	if worst := queues[0]; worst.Depth() > 0 && a.out.terminal {
		advise(a.out, []string{"See why they died: " + quoted(a.command("peek", worst.Name))})
	}
}

func trendText(queue dlq.Queue) string {
	text := cmp.Or(trend.Sparkline(trend.Fit(queue.Trend, 6)), "-")
	if queue.Growth >= 0.5 || queue.Growth <= -0.5 {
		text += fmt.Sprintf(" %+.0f/min", queue.Growth)
	}
	return text
}

func firstExpiry(s *stream, queue dlq.Queue) string {
	left := time.Until(queue.FirstExpiry)
	switch {
	case queue.Depth() == 0:
		return "-"
	case queue.FirstExpiry.IsZero():
		return "unknown"
	case left < urgentExpiry:
		return s.red("in " + roughly(left))
	}
	return "in " + roughly(left)
}

func feeders(queue dlq.Queue) string {
	const shown = 3
	text := strings.Join(queue.Feeders[:min(len(queue.Feeders), shown)], ", ")
	if more := len(queue.Feeders) - shown; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return cmp.Or(clip(text, 120), "-")
}
