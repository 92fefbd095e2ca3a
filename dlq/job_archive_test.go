package dlq_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/undlq/undlq/dlq"
)

func TestTheConfigsEncryptionIsForS3Alone(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		path := filepath.Join(t.TempDir(), "config.yaml")
		d.must(os.WriteFile(path, []byte("version: 1\ndefaults:\n  sse_kms_key_id: alias/all\nqueues:\n  orders-dlq:\n    sse: AES256\n"), 0o600))
		config, err := dlq.LoadConfig(path)
		d.must(err)
		d.sb.CreateBucket("dlq")
		d.sb.DemandEncryption("dlq", "AES256", "")
		for _, place := range []string{"s3://dlq", t.TempDir()} {
			d.dead.SeedFrom(d.source, 2)
			_, err := attemptPlan(d.t.Context(), d.engine(func(o *dlq.Options) { o.Config = config }), d.plan(dlq.Archive, place))
			if err != nil || d.dead.Len() != 0 {
				t.Errorf("to %s: %d remain: %v", place, d.dead.Len(), err)
			}
		}
	})
}
