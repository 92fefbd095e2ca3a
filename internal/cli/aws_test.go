package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestDurationsGoByAWSsClock(t *testing.T) {
	for _, skew := range []time.Duration{-10 * time.Minute, 0, 10 * time.Minute} {
		t.Run(skew.String(), func(t *testing.T) {
			withOrders(t, 0, func(t *testing.T, o orders) {
				o.sb.SetConditions(sandbox.Conditions{ClockSkew: skew})
				o.sb.CreateBucket("dlq")
				o.dead.SeedFrom(o.source, 3)
				time.Sleep(6 * time.Minute)
				o.dead.SeedFrom(o.source, 5)
				time.Sleep(10 * time.Second)
				o.run(exitOK, "archive", "orders-dlq", "--keep", "--to", "s3://dlq/copy", "--yes")
				for _, source := range []string{"orders-dlq", "s3://dlq/copy"} {
					for flag, want := range map[string]int{"--until": 3, "--since": 5} {
						if got := strings.Count(o.run(exitOK, "peek", source, flag, "5m", "--messages").stdout, "\n"); got != want {
							t.Errorf("peek %s %s 5m selects %d, want %d", source, flag, got, want)
						}
					}
				}
				o.run(exitOK, "redrive", "orders-dlq", "--until", "5m", "--yes")
				o.want(3, 5)
			})
		})
	}
}

func TestABucketThatDemandsAnEncryptionHeader(t *testing.T) {
	const key = "arn:aws:kms:us-east-1:123456789012:key/archive"
	withOrders(t, 6, func(t *testing.T, o orders) {
		bucket := o.sb.CreateBucket("dlq")
		o.sb.DemandEncryption("dlq", "aws:kms", key)
		archive := func(code int, flags ...string) ran {
			return o.run(code, append([]string{"archive", "orders-dlq", "--to", "s3://dlq/a", "--limit", "2", "--yes"}, flags...)...)
		}
		archive(exitError).says("demands an encryption header, pass --sse")
		archive(exitError, "--sse", "AES256").says("are what the bucket's policy demands")
		archive(exitUsage, "--sse", "kms").says("aws:kms")
		archive(exitUsage, "--sse", "AES256", "--sse-kms-key-id", key).says("choose aws:kms")
		o.run(exitUsage, "archive", "orders-dlq", "--to", t.TempDir(), "--sse", "aws:kms", "--yes").says("this run has none")
		o.want(0, 6)

		archive(exitOK, "--sse", "aws:kms", "--sse-kms-key-id", key)
		o.run(exitOK, "redrive", "orders-dlq", "--limit", "2", "--fix", ".fixed = true", "--archive-to", "s3://dlq/b", "--sse-kms-key-id", key, "--yes")
		o.want(2, 2)

		plan := filepath.Join(t.TempDir(), "plan.yaml")
		o.run(exitOK, "plan", "orders-dlq", "--archive-to", "s3://dlq/c", "--sse", "aws:kms", "--sse-kms-key-id", key, "--output", plan)
		text, err := os.ReadFile(plan)
		if err != nil {
			t.Fatal(err)
		}
		if read, err := dlq.ParsePlan(plan, text); err != nil || read.SSE != "aws:kms" || read.SSEKMSKeyID != key {
			t.Errorf("the plan lost its encryption (%v):\n%s", err, text)
		}
		if len(bucket.Keys()) != 2 {
			t.Errorf("the bucket holds %q, want two segments", bucket.Keys())
		}
	})
}

func TestCloudShellIsWarnedOfBeforeADeletingArchiveToAFolder(t *testing.T) {
	t.Setenv("AWS_EXECUTION_ENV", "CloudShell")
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		sb.CreateBucket("dlq")
		source, dead := sb.CreatePair("orders")
		dead.SeedFrom(source, 3)
		sh := newShell(t, sb.Config())
		sh.typing("no").run(exitError, "archive", "orders-dlq", "--to", t.TempDir()).says("CloudShell", "s3://BUCKET/PREFIX")
		for _, flags := range [][]string{{"--keep", "--to", t.TempDir()}, {"--to", "s3://dlq"}} {
			if said := sh.run(exitOK, append([]string{"archive", "orders-dlq", "--yes"}, flags...)...).stderr; strings.Contains(said, "can vanish") {
				t.Errorf("%q puts nothing at risk, yet: %s", flags, said)
			}
		}
	})
}

func TestInCloudShellTheAdviceIsToArchiveToS3(t *testing.T) {
	t.Setenv("AWS_EXECUTION_ENV", "CloudShell")
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		source, dead := sb.CreatePair("orders")
		dead.SeedN(3, func(int) sandbox.Message {
			return sandbox.Message{Body: "{}", SourceARN: source.ARN, Attributes: sandbox.Text("ErrorMessage", "KeyError: 'amount'")}
		})
		newShell(t, sb.Config()).run(exitOK, "peek", "orders-dlq").prints("--to s3://BUCKET/PREFIX")
	})
}
