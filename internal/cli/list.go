package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/trend"
)

type listOutput struct {
	Queues        []dlq.Queue    `json:"queues"`
	FailedRegions []failedRegion `json:"failed_regions,omitempty"`
}

type failedRegion struct {
	Region string `json:"region"`
	Error  string `json:"error"`
}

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
	thorough := cmd.Flags().Bool("thorough", false, "also wait to read every Lambda function's on-failure destination")
	given := addRegionsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		regions, err := a.listedRegions(*given, "")
		if err != nil {
			return err
		}
		engine, err := a.engine(cmd.Context(), "")
		if err != nil {
			return err
		}
		meter := a.newMeter()
		var output listOutput
		output.Queues, err = engine.List(cmd.Context(), dlq.ListOptions{
			All: *all, Thorough: *thorough, Regions: regions,
			Partial: func(found []dlq.Queue) { meter.show("listing: " + phrase.Count(len(found), "queue") + " so far") },
			Failed: func(region string, err error) {
				output.FailedRegions = append(output.FailedRegions, failedRegion{region, err.Error()})
				regions = slices.DeleteFunc(slices.Clone(regions), func(listed string) bool { return listed == region })
				a.warn(region + " is not listed: " + err.Error())
			},
		})
		if err != nil {
			return err
		}
		err = a.emit(output, func() {
			if len(output.Queues) > 0 {
				a.showQueues(output.Queues, len(regions) > 0)
				return
			}
			identity := engine.Identity(cmd.Context())
			identity.Region = cmp.Or(strings.Join(regions, " and "), identity.Region)
			a.out.linef("No dead-letter queues in %s. Check --region and --profile, or try --all.", accountLine(identity, ""))
		})
		if err == nil && len(output.FailedRegions) > 0 {
			return exitStatus(exitIncomplete)
		}
		return err
	}
	return cmd
}

func (a *app) showQueues(queues []dlq.Queue, byRegion bool) {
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
	peek := a.command("peek", queues[0].Name)
	if byRegion {
		headings, peek = slices.Insert(headings, 1, "REGION"), a.command("peek", queues[0].Name, "--region", queues[0].Region)
		for i, row := range rows {
			rows[i] = slices.Insert(row, 1, safe.Line(queues[i].Region))
		}
	}
	a.out.table(headings, rows)
	if queues[0].Depth() > 0 && a.out.terminal {
		advise(a.out, []string{"See why its messages failed: " + quoted(peek)})
	}
}
