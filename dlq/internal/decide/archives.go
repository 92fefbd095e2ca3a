package decide

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/awsx"
)

func onS3(place string) bool { return strings.HasPrefix(strings.ToLower(place), "s3://") }

// archivesToS3 needs the plan's ArchiveTo filled in.
func archivesToS3(p *dlqtype.Plan) bool {
	return plans.AnyRule(p, func(r dlqtype.Rule) bool {
		return r.Action == dlqtype.Archive && onS3(cmp.Or(r.To, p.ArchiveTo)) || plans.IsSend(r.Action) && onS3(p.ArchiveTo)
	})
}

// settleEncryption takes the mode and the key together, from the plan or else from the config.
func settleEncryption(p *dlqtype.Plan, config dlqtype.QueueConfig) error {
	switch own := p.SSE+p.SSEKMSKeyID != ""; {
	case own && !archivesToS3(p):
		return usage.Errorf("--sse and --sse-kms-key-id encrypt an archive on S3, and this run has none; archive to s3://BUCKET/PREFIX, or leave them out")
	case !own && archivesToS3(p):
		p.SSE, p.SSEKMSKeyID = config.SSE, config.SSEKMSKeyID
	}
	return nil
}

// checkLasts warns when the only copy of deleted messages would be on a disk that can vanish.
func (j *Job) checkLasts(place string) []dlqtype.Check {
	if !j.Deletes() || onS3(place) || !awsx.InCloudShell() {
		return nil
	}
	return []dlqtype.Check{{Name: "cloudshell", Status: dlqtype.CheckWarning, Summary: fmt.Sprintf(
		"%s can vanish with the only copy of these messages: CloudShell keeps 1 GB of the home folder, and in a VPC nothing after 20 idle minutes; archive to s3://BUCKET/PREFIX", place)}}
}
