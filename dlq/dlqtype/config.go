package dlqtype

import (
	"cmp"

	"github.com/undlq/undlq/internal/awsx"
)

// Config holds defaults for all queues, and for some by name or ARN.
type Config struct {
	Defaults QueueConfig
	Queues   map[string]QueueConfig
	// Regions are those that the list command and the terminal interface show together.
	Regions []string
}

// QueueConfig fills in what a plan or a scan leaves unset.
type QueueConfig struct {
	ArchiveTo string
	Logs      []string
	Join      []string
	Rate      Rate
	ReadOnly  bool
	// NoSave is Options.NoSave for one queue, and for its messages in archives and files.
	NoSave bool
	Ledger string
	// SSE and SSEKMSKeyID are inherited together, and apply only to archives on S3.
	SSE, SSEKMSKeyID string
}

// For merges the settings for the queue with this name or ARN over the defaults.
func (c Config) For(queue string) QueueConfig {
	merged := c.Defaults
	for _, key := range []string{awsx.Name(queue), queue} {
		own := c.Queues[key]
		merged.ArchiveTo = cmp.Or(own.ArchiveTo, merged.ArchiveTo)
		merged.Rate = cmp.Or(own.Rate, merged.Rate)
		merged.Ledger = cmp.Or(own.Ledger, merged.Ledger)
		merged.ReadOnly = merged.ReadOnly || own.ReadOnly
		merged.NoSave = merged.NoSave || own.NoSave
		if own.SSE+own.SSEKMSKeyID != "" {
			merged.SSE, merged.SSEKMSKeyID = own.SSE, own.SSEKMSKeyID
		}
		if len(own.Join) > 0 {
			merged.Join = own.Join
		}
		if len(own.Logs) > 0 {
			merged.Logs = own.Logs
		}
	}
	return merged
}
