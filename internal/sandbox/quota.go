package sandbox

import (
	"slices"
	"strings"
	"time"
)

// AWS's quotas, in calls a second, for Conditions.
const (
	FIFOQuota   = 300
	LambdaQuota = 15
	LogsQuota   = 5
)

// overQuota counts a call against its quota, unless that is used up. The caller holds mu.
func (sb *Sandbox) overQuota(c *call) bool {
	key, limit := sb.quotaOf(c)
	if limit == 0 {
		return false
	}
	now := time.Now()
	recent := sb.admitted[key]
	for len(recent) > 0 && now.Sub(recent[0]) >= time.Second {
		recent = recent[1:]
	}
	if len(recent) >= limit {
		return true
	}
	sb.admitted[key] = append(recent, now)
	return false
}

var (
	fifoQuotaActions = []string{"sqs:SendMessage", "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility"}
	// These have quotas of their own.
	outsideLambdaQuota = []string{"lambda:InvokeFunction", "lambda:GetFunction", "lambda:GetPolicy"}
)

// quotaOf returns a limit of 0 for a call that has none.
func (sb *Sandbox) quotaOf(c *call) (key string, limit int) {
	switch {
	case sb.conditions.FIFOCallsPerSecond > 0 && slices.Contains(fifoQuotaActions, c.Action):
		if q := sb.queue(c.Resource); q != nil && q.fifo && !q.options.HighThroughput {
			return c.Action + " " + q.ARN, sb.conditions.FIFOCallsPerSecond
		}
	case c.Action == "logs:FilterLogEvents":
		return c.arn("logs", ""), sb.conditions.LogsCallsPerSecond
	case strings.HasPrefix(c.Action, "lambda:") && !slices.Contains(outsideLambdaQuota, c.Action):
		return c.arn("lambda", ""), sb.conditions.LambdaCallsPerSecond
	}
	return "", 0
}
