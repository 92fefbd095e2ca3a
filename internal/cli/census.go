package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

func (a *app) censusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "census [TOPIC]",
		Short: "List SNS subscriptions, and flag those worth a look",
		Long: `Read every subscription of a topic, or of all topics. Flagged are those that are
pending or deleted, have no filter, filter on the body, take raw delivery, or
have no dead-letter queue.`,
		Example: `  undlq census
  undlq census order-events --all`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().Bool("all", false, "print every subscription, flagged or not")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := a.doctor(cmd.Context(), optional(args))
		if err != nil {
			return err
		}
		a.err.status("Reading the subscriptions…")
		census, err := d.Census(cmd.Context(), optional(args))
		if err != nil {
			return err
		}
		for _, skipped := range census.Skipped {
			a.warn(skipped.Resource + " was not checked (" + skipped.Reason + ")")
		}
		if !*all {
			census.Rows = nil
		}
		return a.emit(census, func() { showCensus(a.out, census, *all) })
	}
	return cmd
}

func showCensus(s *stream, census *doctor.Census, all bool) {
	shown := census.Flagged
	if all {
		shown = census.Rows
	}
	var rows [][]string
	listed := map[string]bool{}
	for _, row := range shown {
		listed[row.Topic] = true
		rows = append(rows, []string{shortName(row.Topic), safe.Line(row.Protocol), shortName(row.Endpoint), cmp.Or(s.say(present.Flags(row)), "-")})
	}
	for _, skipped := range census.Skipped {
		listed[skipped.Resource] = true
	}
	for _, topic := range census.TopicARNs {
		if all && !listed[topic] {
			rows = append(rows, []string{shortName(topic), "-", s.dim("no subscriptions"), ""})
		}
	}
	if len(rows) > 0 {
		s.table([]string{"TOPIC", "PROTOCOL", "ENDPOINT", "FLAGS"}, rows)
		s.linef("")
	}

	s.linef("%s", s.say(present.Census(census)))
	protocols := slices.SortedFunc(maps.Keys(census.Protocols), func(a, b string) int {
		return cmp.Or(census.Protocols[b]-census.Protocols[a], strings.Compare(a, b))
	})
	for i, protocol := range protocols {
		protocols[i] = safe.Line(protocol) + " " + phrase.Number(census.Protocols[protocol])
	}
	if len(protocols) > 0 {
		s.linef("By protocol: %s", strings.Join(protocols, ", "))
	}
}
