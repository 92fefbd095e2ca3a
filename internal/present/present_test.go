package present

import (
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
)

func TestWords(t *testing.T) {
	restore := &dlq.Proposal{Plan: dlq.Plan{Rules: []dlq.Rule{{Action: dlq.Restore}}}}
	redrive := &dlq.Proposal{Plan: dlq.Plan{Rules: []dlq.Rule{{Action: dlq.Redrive}}, Canary: 10, MaxBounces: -1}, Watch: 90 * time.Second}
	for _, c := range [][2]string{
		{Percent(1, 1000), "<1%"}, {Percent(999, 1000), ">99%"}, {Percent(80, 300), "27%"},
		{Duration(-time.Second), "0s"}, {Duration(95 * time.Second), "1m 35s"}, {Duration(time.Hour), "1h"},
		{Duration(70 * time.Minute), "1h 10m"}, {Duration(93*time.Hour + time.Minute), "3d 21h"},
		{Names([]string{"arn:aws:sqs:us-east-1:1:a", "b", "c", "d", "e"}), "a, b, c and 2 more"},
		{Step(dlq.Step{Action: dlq.Redrive, Outcome: dlq.Archived, Fixed: true}).String(), "archive"},
		{Step(dlq.Step{Action: dlq.Redrive, Outcome: dlq.Sent, Fixed: true}).String(), "fix, then redrive"},
		{Phase(dlq.Progress{Phase: dlq.PhaseUnreachable}).String(), "The destination cannot be reached; retrying"},
		{pace(restore).String(), "50/s, no canary"},
		{pace(redrive).String(), "a canary of 10, watched for up to 1m 30s, then 50/s; bounces never stop the run"},
		{Stakes(dlq.Plan{Keep: true, Rules: []dlq.Rule{{Action: dlq.Archive}}}), "Nothing is deleted."},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestAttentionPutsDoubtFirstAndCountsWhatItDoesNotName(t *testing.T) {
	groups, unnamed := Attention([]dlq.Attention{
		{ID: "a", Outcome: dlq.Failed, Reason: "denied"}, {ID: "b", Outcome: dlq.Failed, Reason: "denied"},
		{ID: "c", Outcome: dlq.Failed, Reason: "denied"}, {ID: "d", Outcome: dlq.InDoubt, Reason: "timed out"},
	}, 4)
	if len(groups) != 2 || groups[0].Head.String() != "1 in doubt: " || groups[1].Head.String() != "3 failed: " || len(groups[1].IDs) != 2 || unnamed != 1 {
		t.Errorf("got %v and %d unnamed", groups, unnamed)
	}
}
