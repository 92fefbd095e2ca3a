package dlq

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/undlq/undlq/internal/awsx"
)

func onS3(place string) bool { return strings.HasPrefix(strings.ToLower(place), "s3://") }

// archivesToS3 needs the plan's ArchiveTo filled in.
func (p *Plan) archivesToS3() bool {
	return p.anyRule(func(r Rule) bool {
		return r.Action == Archive && onS3(cmp.Or(r.To, p.ArchiveTo)) || r.Action.sends() && onS3(p.ArchiveTo)
	})
}

// settleEncryption takes the mode and the key together, from the plan or else from the config.
func (p *Plan) settleEncryption(config QueueConfig) error {
	switch own := p.SSE+p.SSEKMSKeyID != ""; {
	case own && !p.archivesToS3():
		return usagef("--sse and --sse-kms-key-id encrypt an archive on S3, and this run has none; archive to s3://BUCKET/PREFIX, or leave them out")
	case !own && p.archivesToS3():
		p.SSE, p.SSEKMSKeyID = config.SSE, config.SSEKMSKeyID
	}
	return nil
}

// checkLasts warns when the only copy of deleted messages would be on a disk that can vanish.
func (j *job) checkLasts(place string) []Check {
	if !j.deletes() || onS3(place) || !awsx.InCloudShell() {
		return nil
	}
	return []Check{{Name: "cloudshell", Status: CheckWarning, Summary: fmt.Sprintf(
		"%s can vanish with the only copy of these messages: CloudShell keeps 1 GB of the home folder, and in a VPC nothing after 20 idle minutes; archive to s3://BUCKET/PREFIX", place)}}
}
