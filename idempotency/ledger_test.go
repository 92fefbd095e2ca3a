package idempotency_test

import (
	"database/sql"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/idempotency"
)

var writeFixture = flag.String("write-fixture", "", "write a ledger of the current format to this path")

const dlqARN = "arn:aws:sqs:us-east-1:123456789012:orders-dlq"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *idempotency.Ledger {
	t.Helper()
	ledger, err := idempotency.Open(t.Context(), idempotency.Options{Place: path})
	must(t, err)
	t.Cleanup(func() { must(t, ledger.Close()) })
	return ledger
}

func entry(t *testing.T, ledger *idempotency.Ledger, id string) *idempotency.Entry {
	t.Helper()
	entries, err := ledger.Lookup(t.Context(), []idempotency.Query{{Key: idempotency.Key{Queue: dlqARN, ID: id}}})
	must(t, err)
	return entries[0]
}

func move(e *idempotency.Entry) idempotency.Intent {
	return idempotency.Intent{Entry: e, InQueue: true, Send: idempotency.Send{Kind: idempotency.Move, Destination: "orders", Digest: "d"}}
}

// fill writes one message in each state.
func fill(t *testing.T, ledger *idempotency.Ledger) {
	ctx := t.Context()
	owner, err := ledger.Join(ctx, idempotency.OwnerOptions{Run: "run-1", Queue: dlqARN, Silence: time.Minute})
	must(t, err)
	archived := []*idempotency.Entry{entry(t, ledger, "archived")}
	must(t, owner.Archived(ctx, archived, "s3://vault/1.jsonl.gz", true))
	must(t, ledger.Deleted(ctx, archived))
	settlements := []idempotency.Settlement{
		{Intent: move(entry(t, ledger, "sent")), Answer: idempotency.Accepted, NewID: "bounce"},
		{Intent: move(entry(t, ledger, "unanswered")), Answer: idempotency.NoAnswer},
		{Intent: move(entry(t, ledger, "refused")), Answer: idempotency.Refused},
		{Intent: idempotency.Intent{Entry: archived[0], Send: idempotency.Send{Kind: idempotency.Restore, Destination: dlqARN}},
			Answer: idempotency.Accepted, NewID: "copy", Source: "orders"},
	}
	intents := []idempotency.Intent{move(entry(t, ledger, "killed"))}
	for _, settlement := range settlements {
		intents = append(intents, settlement.Intent)
	}
	_, err = owner.Claim(ctx, intents)
	must(t, err)
	must(t, owner.Settle(ctx, settlements))
}

func wantRulings(t *testing.T, ledger *idempotency.Ledger, want map[string]idempotency.Ruling) {
	t.Helper()
	for id, ruling := range want {
		if verdict, err := ledger.Judge(t.Context(), move(entry(t, ledger, id))); err != nil || verdict.Ruling != ruling {
			t.Errorf("%s: ruling %d, %v; want %d", id, verdict.Ruling, err, ruling)
		}
	}
}

func wantRestoredCopy(t *testing.T, ledger *idempotency.Ledger) {
	t.Helper()
	if e := entry(t, ledger, "copy"); e.Key.ID != "archived" || e.Source != "orders" || e.Segment() != "s3://vault/1.jsonl.gz" || e.RestoredTo() != dlqARN {
		t.Errorf("the restored copy reads as %+v", e)
	}
}

func TestVersion1Opens(t *testing.T) {
	// The fixture was written on the fake clock, so that its rows have not expired here.
	synctest.Test(t, func(t *testing.T) {
		if *writeFixture != "" {
			fill(t, open(t, *writeFixture))
			t.Skip("written")
		}
		data, err := os.ReadFile("testdata/ledger-v1.db")
		must(t, err)
		path := filepath.Join(t.TempDir(), "ledger.db")
		must(t, os.WriteFile(path, data, 0o600))
		ledger := open(t, path)
		wantRulings(t, ledger, map[string]idempotency.Ruling{"killed": idempotency.Taken})
		time.Sleep(time.Minute)
		wantRulings(t, ledger, map[string]idempotency.Ruling{
			"sent": idempotency.AlreadySent, "unanswered": idempotency.InDoubt, "killed": idempotency.InDoubt, "refused": idempotency.Clear,
		})
		wantRestoredCopy(t, ledger)
		if bounce := entry(t, ledger, "bounce"); bounce.Laps != 1 || bounce.SentBy != "run-1" {
			t.Errorf("the bounce reads as %+v", bounce)
		}
		if unsettled, err := ledger.Unsettled(t.Context(), dlqARN); len(unsettled) != 3 || err != nil {
			t.Errorf("%d unsettled, %v", len(unsettled), err)
		}
	})
}

func TestPruneKeepsWhatAMessageCouldStillNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger := open(t, filepath.Join(t.TempDir(), "ledger.db"))
		fill(t, ledger)
		time.Sleep(28 * 24 * time.Hour)
		must(t, ledger.Prune(t.Context()))
		wantRulings(t, ledger, map[string]idempotency.Ruling{"sent": idempotency.AlreadySent})
		time.Sleep(3 * 24 * time.Hour)
		must(t, ledger.Prune(t.Context()))
		wantRulings(t, ledger, map[string]idempotency.Ruling{"sent": idempotency.Clear})
		wantRestoredCopy(t, ledger)
	})
}

func TestReconcileSettlesOnlyWhatIsGone(t *testing.T) {
	ledger := open(t, filepath.Join(t.TempDir(), "odd ?#% name", "ledger.db"))
	fill(t, ledger)
	must(t, ledger.Reconcile(t.Context(), dlqARN, time.Now(), func(id string) bool { return id == "killed" }))
	if unsettled, err := ledger.Unsettled(t.Context(), dlqARN); len(unsettled) != 1 || unsettled[0].Key.ID != "killed" || err != nil {
		t.Errorf("unsettled: %+v, %v", unsettled, err)
	}
	wantRulings(t, ledger, map[string]idempotency.Ruling{"sent": idempotency.AlreadySent, "unanswered": idempotency.InDoubt})
}

func TestLedgerFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := filepath.Join(t.TempDir(), "state")
	fill(t, open(t, filepath.Join(dir, "ledger.db")))
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	for _, path := range append(files, dir) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestNewerLedgerIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.Exec("PRAGMA user_version = 2")
	must(t, err)
	must(t, db.Close())
	if _, err := idempotency.Open(t.Context(), idempotency.Options{Place: path}); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}

func TestRowsThatWereRenumberedAreStillFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	ledger := open(t, path)
	owner, err := ledger.Join(t.Context(), idempotency.OwnerOptions{Run: "run-1", Queue: dlqARN, Silence: time.Minute})
	must(t, err)
	intents := []idempotency.Intent{move(entry(t, ledger, "sent")), move(entry(t, ledger, "open"))}
	_, err = owner.Claim(t.Context(), intents)
	must(t, err)

	// The second row takes the first one's number, as it could in a VACUUM.
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.ExecContext(t.Context(), "UPDATE rows SET rowid = rowid - 1")
	must(t, errors.Join(err, db.Close()))

	must(t, owner.Settle(t.Context(), []idempotency.Settlement{{Intent: intents[0], Answer: idempotency.Accepted}}))
	for id, want := range map[string]bool{"sent": true, "open": false} {
		if sends := entry(t, ledger, id).Sends(); len(sends) != 1 || sends[0].Acknowledged() != want {
			t.Errorf("%s has the sends %+v", id, sends)
		}
	}
}
