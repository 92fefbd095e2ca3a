package dlq

import (
	"context"

	"github.com/undlq/undlq/dlq/internal/origin"
)

type logTrail struct{}

func (t *logTrail) add(int, *origin.Letter) {}

func checkLogSources([]string) error { return nil }

func (c *collector) searchesLogs() bool { return false }

func (c *collector) searchLogs(context.Context) error { return nil }
