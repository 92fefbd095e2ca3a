package wiring

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
)

// logGroupsRate is DescribeLogGroups' quota.
const logGroupsRate = 10

// LogGroups returns the names of a region's first log groups that hold a word, up to about a limit. An empty word matches all.
func (r *Reader) LogGroups(ctx context.Context, region, word string, limit int) ([]string, error) {
	in := &cloudwatchlogs.DescribeLogGroupsInput{}
	if word != "" {
		in.LogGroupNamePattern = &word
	}
	return list(ctx, r, request{"logs:DescribeLogGroups", region, word}, r.clients.Logs(region).DescribeLogGroups, in, &in.NextToken,
		func(out *cloudwatchlogs.DescribeLogGroupsOutput) (names []string, _ *string) {
			for _, group := range out.LogGroups {
				names = append(names, aws.ToString(group.LogGroupName))
			}
			if limit -= len(names); limit <= 0 {
				return names, nil
			}
			return names, out.NextToken
		})
}
