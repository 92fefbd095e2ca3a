package decide

import (
	"cmp"
	"fmt"

	"github.com/undlq/undlq/dlq/dlqtype"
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
			return fmt.Errorf("%s mixes ledgers: %s, and %s. One run keeps one ledger, so run each queue's messages by themselves; an archive has a queue=NAME folder for each",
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
