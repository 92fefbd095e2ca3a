package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/internal/awsx"
)

func addRegionsFlag(cmd *cobra.Command) *[]string {
	regions := new([]string)
	define(cmd, "regions", "list the queues of these `REGIONS` together, such as us-east-1,eu-west-1", parseRegions,
		func(more []string) { *regions = append(*regions, more...) })
	suggest(cmd, "regions")
	return regions
}

func parseRegions(text string) ([]string, error) {
	regions, err := commaList(text)
	for i := 0; err == nil && i < len(regions); i++ {
		err = awsx.CheckRegion(regions[i])
	}
	return regions, err
}

func checkRegionFlag(region string) error {
	if strings.Contains(region, ",") {
		return usagef("--region takes one region; to see several together, use `undlq list --regions A,B` or `undlq --regions A,B`")
	}
	if err := awsx.CheckRegion(region); region != "" && err != nil {
		return usagef("--region: %v", err)
	}
	return nil
}

// listedRegions returns the regions of the flag or the config file, or none for the one region in use.
// Unless a source is named too, it makes the first of them the region to log in to, as a profile need not have one.
func (a *app) listedRegions(given []string, source string) ([]string, error) {
	if a.flags.region != "" {
		if len(given) > 0 {
			return nil, usagef("give --region or --regions, not both")
		}
		return nil, nil
	}
	if len(given) == 0 {
		config, err := a.config()
		if given = config.Regions; err != nil {
			return nil, err
		}
	}
	if len(given) > 0 && source == "" {
		a.listRegion = given[0]
	}
	return slices.Compact(slices.Sorted(slices.Values(given))), nil
}
