package runner_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
)

func TestTheConfigsEncryptionIsForS3Alone(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		path := filepath.Join(t.TempDir(), "config.yaml")
		d.Must(os.WriteFile(path, []byte("version: 1\ndefaults:\n  sse_kms_key_id: alias/all\nqueues:\n  orders-dlq:\n    sse: AES256\n"), 0o600))
		config, err := dlq.LoadConfig(path)
		d.Must(err)
		d.Sandbox.CreateBucket("dlq")
		d.Sandbox.DemandEncryption("dlq", "AES256", "")
		for _, place := range []string{"s3://dlq", t.TempDir()} {
			d.Dead.SeedFrom(d.Source, 2)
			_, err := drilltest.AttemptPlan(d.T.Context(), d.Engine(func(o *dlq.Options) { o.Config = config }), d.Plan(dlq.Archive, place))
			if err != nil || d.Dead.Len() != 0 {
				t.Errorf("to %s: %d remain: %v", place, d.Dead.Len(), err)
			}
		}
	})
}
