package decide

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
)

// configure fills in what the plan leaves unset from the settings of its messages' own queues.
func (j *Job) configure(queues []string) error {
	config, plan := j.Workspace.Options.Config, &j.Plan
	if len(queues) == 0 {
		queues = []string{""}
	}
	// A run's claims are in the ledger that it began with, whatever the config says by now.
	ledgerSettled := plan.Ledger != "" || j.Resumed != nil
	shared := config.For(queues[0])
	for _, queue := range queues {
		own := config.For(queue)
		if own.ReadOnly && !j.DryRun {
			return workspace.ReadOnlyError(queue)
		}
		if own.Ledger != shared.Ledger && !ledgerSettled {
			return fmt.Errorf("%s mixes ledgers: %s, and %s. A run uses one ledger, so make a run for each queue's messages; an archive has a queue=NAME folder for each",
				plan.Source, ledgerUse(queues[0], shared.Ledger), ledgerUse(queue, own.Ledger))
		}
		if own.ArchiveTo != shared.ArchiveTo {
			shared.ArchiveTo = config.Defaults.ArchiveTo
		}
		if own.SSE != shared.SSE || own.SSEKMSKeyID != shared.SSEKMSKeyID {
			shared.SSE, shared.SSEKMSKeyID = config.Defaults.SSE, config.Defaults.SSEKMSKeyID
		}
		shared.Rate = slower(cmp.Or(shared.Rate, dlqtype.DefaultRate), cmp.Or(own.Rate, dlqtype.DefaultRate))
	}
	if !ledgerSettled {
		plan.Ledger = shared.Ledger
	}
	plan.Rate = cmp.Or(plan.Rate, shared.Rate)
	plan.ArchiveTo = cmp.Or(plan.ArchiveTo, shared.ArchiveTo, j.Workspace.StatePath("archive"))
	if j.archivesToStateFolder = plan.ArchiveTo == j.Workspace.StatePath("archive"); j.archivesToStateFolder {
		if err := plans.CheckWithoutArchiveTo(plan); err != nil {
			return err
		}
	}
	return settleEncryption(plan, shared)
}

func slower(a, b dlqtype.Rate) dlqtype.Rate {
	if a == dlqtype.MaxRate || b == dlqtype.MaxRate {
		return max(a, b)
	}
	return min(a, b)
}

func ledgerUse(queue, ledger string) string {
	return fmt.Sprintf("messages of %s use %s", cmp.Or(awsx.Name(queue), "no known queue"), ledgerName(ledger))
}

func ledgerName(ledger string) string { return cmp.Or(ledger, "the local ledger") }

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
