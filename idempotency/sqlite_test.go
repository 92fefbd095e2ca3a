package idempotency

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestALedgerThatMovesToANetworkFolderLeavesWALAndKeepsItsRows(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "ledger.db"), keyOf("test", "row")
	for i, onNetwork := range []bool{false, true, false} {
		opened, err := openSQLiteOn(t.Context(), path, false, func(string) bool { return onNetwork })
		if err != nil {
			t.Fatal(err)
		}
		rows, err := opened.get(t.Context(), []rowKey{key})
		if err != nil || int(rows[0].version) != i {
			t.Fatalf("opening %d found %+v: %v", i, rows, err)
		}
		rows[0].key, rows[0].data = key, encode(heartbeat{})
		if written, err := opened.put(t.Context(), rows); err != nil || !written[0] {
			t.Fatalf("opening %d could not write: %v", i, err)
		}
		if _, err := os.Stat(path + "-shm"); errors.Is(err, fs.ErrNotExist) != onNetwork {
			t.Errorf("on a network: %t, and WAL's shared memory: %v", onNetwork, err)
		}
		if err := opened.close(); err != nil {
			t.Fatal(err)
		}
	}
}
