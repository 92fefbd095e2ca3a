package cli

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestAStandingPlanFromStartToIdle(t *testing.T) {
	withOrders(t, 0, func(t *testing.T, o orders) {
		start := o.run(exitOK, "plan", "orders-dlq", "--standing").prints("standing: true", o.dead.ARN, "Set archive_to").stdout
		o.piping(start).run(exitUsage, "apply", "-", "--yes").says("archive_to")
		o.run(exitUsage, "plan", "orders-dlq", "--standing", "--keep")
		o.run(exitUsage, "plan", "./orders.json", "--standing")
		plan := o.run(exitOK, "plan", "orders-dlq", "--standing", "--archive-to", t.TempDir()).stdout
		o.piping(strings.Replace(plan, "min_laps: 3", "until: 2d", 1)).run(exitUsage, "apply", "-", "--yes").says("for ever")
		o.piping(plan).run(exitUsage, "apply", "-", "--yes", "--keep").says("for ever")
		if o.sb.Calls("sqs:ReceiveMessage") > 0 {
			t.Error("the queue was read")
		}

		o.dead.Seed(sandbox.Message{Body: "{}", SourceARN: o.source.ARN, Attributes: sandbox.Text("ErrorMessage", "HTTP 503")})
		var result dlq.Result
		o.piping(plan).run(exitOK, "apply", "-", "--dry-run")
		o.piping(plan).run(exitOK, "apply", "-", "--yes").prints("Nothing to do")
		if o.piping(plan).run(exitOK, "apply", "-", "--yes", "--json").decode(&result); !result.Complete || result.DryRun || result.Selected != 0 {
			t.Errorf("%+v", result)
		}
		// Most ticks are idle, and leave nothing behind.
		if left, _ := filepath.Glob(filepath.Join(o.options.StateDir, "*", "*", "*")); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}

		time.Sleep(11 * time.Minute)
		o.piping(plan).run(exitOK, "apply", "-", "--yes", "--error", "404").prints("Nothing to do")
		o.piping(plan).run(exitOK, "apply", "-", "--yes").says("no ledger yet")
		o.want(1, 0)
	})
}

func TestListingSeveralRegions(t *testing.T) {
	withOrders(t, 2, func(t *testing.T, o orders) {
		o.sb.CreateQueue("push-failed", sandbox.QueueOptions{Region: "eu-west-1"}).SeedN(3, func(int) sandbox.Message { return sandbox.Message{Body: "x"} })
		o.sb.Hook(func(c sandbox.Call) *sandbox.Fault {
			if c.Region == "ap-south-1" {
				return &sandbox.Fault{Err: sandbox.ErrDenied}
			}
			return nil
		})
		o.run(exitOK, "list", "--regions", "us-east-1,eu-west-1").prints("REGION", "push-failed  eu-west-1", "orders-dlq   us-east-1")
		var output listOutput
		o.run(exitIncomplete, "list", "--regions", "ap-south-1,eu-west-1", "--regions", "us-east-1", "--json").says("ap-south-1 is not listed").decode(&output)
		if len(output.Queues) != 2 || output.Queues[0].Region != "eu-west-1" || len(output.FailedRegions) != 1 || output.FailedRegions[0].Region != "ap-south-1" {
			t.Errorf("%+v", output)
		}
		o.run(exitIncomplete, "list", "--regions", "ap-south-1,eu-north-1").prints("No dead-letter queues", "eu-north-1")
		o.run(exitError, "list", "--regions", "ap-south-1").says("ap-south-1")
		o.run(exitUsage, "list", "--regions", "us-east-1", "--region", "eu-west-1")
		o.run(exitUsage, "list", "--regions", "us-east-1,")
		o.run(exitUsage, "peek", "orders-dlq", "--region", "us-east-1,eu-west-1").says("--regions")
	})
}
