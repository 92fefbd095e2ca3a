package idempotency

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// newPlace makes an empty ledger, and returns how to open it.
type newPlace func(t *testing.T) Options

func TestSQLiteConforms(t *testing.T) {
	conform(t, func(t *testing.T) Options { return Options{Place: filepath.Join(t.TempDir(), "ledger.db")} })
}

// conform is what every store must do. Each case gets two ledgers on one place, as two processes would have.
func conform(t *testing.T, rowID newPlace) {
	for _, c := range []struct {
		name string
		run  func(t *testing.T, a, b *Ledger)
	}{
		{"a write needs the stored version", writeNeedsVersion},
		{"reads keep their order past any batch size", readsKeepOrder},
		{"one key is written once in a batch", oneKeyOnceInBatch},
		{"rivals never lose an update", rivalsLoseNoUpdate},
		{"tags follow the latest write", tagsFollowWrites},
		{"expired rows are gone and can be written anew", expiredRowsAreGone},
		{"a stopped caller still learns the result", stoppedCallerLearnsResult},
		{"one owner wins each claim", oneOwnerWinsEachClaim},
		{"a claim's life is seen by others", claimsAreShared},
		{"one keeper is elected for a key", oneKeeperIsElected},
		{"a restore raced by a drain doubles nothing", restoreRacedByADrainDoublesNothing},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := rowID(t)
			c.run(t, openForTest(t, options), openForTest(t, options))
		})
	}
}

func openForTest(t *testing.T, options Options) *Ledger {
	t.Helper()
	ledger, err := Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { noError(t, ledger.Close()) })
	return ledger
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testRow(name string, version int64, data string) row {
	return row{key: keyOf(name), version: version, data: []byte(data)}
}

func wantPut(t *testing.T, l *Ledger, r row, want bool) {
	t.Helper()
	written, err := l.store.put(t.Context(), []row{r})
	if err != nil || written[0] != want {
		t.Fatalf("put %q at version %d = %v, %v; want %v", r.data, r.version, written, err, want)
	}
}

func wantRow(t *testing.T, l *Ledger, name string, version int64, data string) {
	t.Helper()
	rows, err := l.store.get(t.Context(), []rowKey{keyOf(name)})
	noError(t, err)
	if rows[0].version != version || string(rows[0].data) != data {
		t.Fatalf("row %s is %q at version %d, want %q at %d", name, rows[0].data, rows[0].version, data, version)
	}
}

func writeNeedsVersion(t *testing.T, a, b *Ledger) {
	wantRow(t, a, "k", 0, "")
	wantPut(t, a, testRow("k", 3, "no such version"), false)
	wantPut(t, a, testRow("k", 0, `{"to":"é\u0000\"日本"}`), true)
	wantRow(t, b, "k", 1, `{"to":"é\u0000\"日本"}`)
	wantPut(t, b, testRow("k", 0, `{"to":"é\u0000\"日本"}`), false)
	wantPut(t, b, testRow("k", 2, "ahead"), false)
	for version := int64(1); version <= 2*writerSlots; version++ {
		wantPut(t, b, testRow("k", version, fmt.Sprint(version)), true)
		wantPut(t, b, testRow("k", version, "stale"), false)
	}
	wantRow(t, a, "k", 2*writerSlots+1, fmt.Sprint(2*writerSlots))
}

func readsKeepOrder(t *testing.T, a, b *Ledger) {
	var (
		rows []row
		keys []rowKey
	)
	const n = 130
	for i := range n {
		if keys = append(keys, keyOf(fmt.Sprint(i))); i%3 == 0 {
			rows = append(rows, testRow(fmt.Sprint(i), 0, fmt.Sprint(i)))
		}
	}
	written, err := a.store.put(t.Context(), rows)
	if err != nil || slices.Contains(written, false) {
		t.Fatalf("put = %v, %v", written, err)
	}
	got, err := b.store.get(t.Context(), slices.Concat(keys, keys))
	if err != nil || len(got) != 2*n {
		t.Fatalf("got %d rows, %v", len(got), err)
	}
	for i, r := range got {
		want := ""
		if i%n%3 == 0 {
			want = fmt.Sprint(i % n)
		}
		if string(r.data) != want || (r.version == 0) != (want == "") {
			t.Fatalf("row %d is %q at version %d, want %q", i, r.data, r.version, want)
		}
	}
	if none, err := b.store.get(t.Context(), nil); err != nil || len(none) != 0 {
		t.Errorf("get of no keys = %v, %v", none, err)
	}
}

func oneKeyOnceInBatch(t *testing.T, a, b *Ledger) {
	written, err := a.store.put(t.Context(), []row{testRow("k", 0, "first"), testRow("other", 0, "x"), testRow("k", 0, "second")})
	if err != nil || !slices.Equal(written, []bool{true, true, false}) {
		t.Fatalf("put = %v, %v", written, err)
	}
	wantRow(t, b, "k", 1, "first")
}

func rivalsLoseNoUpdate(t *testing.T, a, b *Ledger) {
	const each = 4
	var conflictsWith sync.WaitGroup
	for _, l := range []*Ledger{a, b, a} {
		conflictsWith.Go(func() {
			for added := 0; added < each; {
				rows, err := l.store.get(t.Context(), []rowKey{keyOf("k")})
				var written []bool
				if err == nil {
					written, err = l.store.put(t.Context(), []row{testRow("k", rows[0].version, string(rows[0].data)+"x")})
				}
				if err != nil {
					t.Error(err)
					return
				}
				if written[0] {
					added++
				}
			}
		})
	}
	conflictsWith.Wait()
	wantRow(t, a, "k", 3*each, "xxxxxxxxxxxx")
}

func tagsFollowWrites(t *testing.T, a, b *Ledger) {
	var want []rowKey
	for i := range 30 {
		r := testRow(fmt.Sprint(i), 0, "x")
		r.tag = 7
		wantPut(t, a, r, true)
		if i >= 4 {
			want = append(want, r.key)
			continue
		}
		r.version, r.tag = 1, int64(i%2)
		wantPut(t, a, r, true)
	}
	got, err := b.store.tagged(t.Context(), 7)
	noError(t, err)
	byBytes := func(x, y rowKey) int { return slices.Compare(x[:], y[:]) }
	slices.SortFunc(got, byBytes)
	if slices.SortFunc(want, byBytes); !slices.Equal(got, want) {
		t.Errorf("%d rows have the tag, want the %d that kept it", len(got), len(want))
	}
}

func expiredRowsAreGone(t *testing.T, a, b *Ledger) {
	expiring := func(name string, version int64, after time.Duration) row {
		r := testRow(name, version, name)
		r.expires = time.Now().Add(after)
		return r
	}
	wantPut(t, a, expiring("old", 0, time.Hour), true)
	wantPut(t, a, expiring("old", 1, -time.Hour), true)
	wantPut(t, a, expiring("young", 0, time.Hour), true)
	wantPut(t, a, expiring("lasting", 0, time.Hour), true)
	wantPut(t, a, testRow("lasting", 1, "lasting"), true)
	noError(t, a.Prune(t.Context()))

	wantRow(t, b, "young", 1, "young")
	wantPut(t, b, testRow("young", 0, "again"), false)
	wantRow(t, b, "lasting", 2, "lasting")
	wantRow(t, b, "old", 0, "")
	wantPut(t, b, testRow("old", 2, "revived"), false)
	wantPut(t, b, testRow("old", 0, "anew"), true)
	wantRow(t, a, "old", 1, "anew")
}

func stoppedCallerLearnsResult(t *testing.T, a, b *Ledger) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if written, err := a.store.put(stopped, []row{testRow("k", 0, "settled")}); err != nil || !written[0] {
		t.Fatalf("put = %v, %v", written, err)
	}
	wantRow(t, b, "k", 1, "settled")
}

const conformingQueue = "arn:aws:sqs:us-east-1:123456789012:orders-dlq"

func joinForTest(t *testing.T, l *Ledger, run string) *Owner {
	t.Helper()
	owner, err := l.Join(t.Context(), OwnerOptions{Run: run, Queue: conformingQueue, Silence: time.Hour})
	noError(t, err)
	return owner
}

func moveIntents(t *testing.T, l *Ledger, n int) []Intent {
	t.Helper()
	queries := make([]Query, n)
	for i := range queries {
		queries[i].Key = Key{Queue: conformingQueue, ID: fmt.Sprint("message-", i)}
	}
	entries, err := l.Lookup(t.Context(), queries)
	noError(t, err)
	intents := make([]Intent, n)
	for i, entry := range entries {
		intents[i] = Intent{Entry: entry, Send: Send{Kind: Move, Destination: "orders", Digest: "same"}, InQueue: true}
	}
	return intents
}

func oneOwnerWinsEachClaim(t *testing.T, a, b *Ledger) {
	var (
		wins          [12]atomic.Int32
		conflictsWith sync.WaitGroup
	)
	owners := []*Owner{joinForTest(t, a, "a"), joinForTest(t, b, "b")}
	// Both have read the messages as unclaimed before either claims.
	intents := [][]Intent{moveIntents(t, a, len(wins)), moveIntents(t, b, len(wins))}
	for n, owner := range owners {
		conflictsWith.Go(func() {
			verdicts, err := owner.Claim(t.Context(), intents[n])
			if err != nil {
				t.Error(err)
			}
			for i, verdict := range verdicts {
				if verdict.Ruling == Clear {
					wins[i].Add(1)
				}
			}
		})
	}
	conflictsWith.Wait()
	for i := range wins {
		if n := wins[i].Load(); n != 1 {
			t.Errorf("message %d was claimed by %d owners", i, n)
		}
	}
}

func claimsAreShared(t *testing.T, a, b *Ledger) {
	wantRulings := func(want ...Ruling) {
		t.Helper()
		for i, intent := range moveIntents(t, b, len(want)) {
			if verdict, err := b.Judge(t.Context(), intent); err != nil || verdict.Ruling != want[i] {
				t.Fatalf("message %d: ruling %d, %v; want %d", i, verdict.Ruling, err, want[i])
			}
		}
	}
	wantLive := func(want ...string) {
		t.Helper()
		if runs, err := b.LiveRuns(t.Context(), conformingQueue); err != nil || !slices.Equal(runs, want) {
			t.Fatalf("live runs = %v, %v; want %v", runs, err, want)
		}
	}
	owner, intents := joinForTest(t, a, "first"), moveIntents(t, a, 4)
	_, err := owner.Claim(t.Context(), intents)
	noError(t, err)
	wantRulings(Taken, Taken, Taken, Taken)
	wantLive("first")

	noError(t, owner.Settle(t.Context(), []Settlement{
		{Intent: intents[0], Answer: Accepted, NewID: "new-0"}, {Intent: intents[1], Answer: Refused}, {Intent: intents[2], Answer: NoAnswer},
	}))
	wantRulings(AlreadySent, Clear, InDoubt, Taken)

	noError(t, a.Deleted(t.Context(), []*Entry{intents[0].Entry}))
	noError(t, owner.Leave(t.Context()))
	wantRulings(AlreadySent, Clear, InDoubt, InDoubt)
	wantLive()
	if unsettled, err := b.Unsettled(t.Context(), conformingQueue); err != nil || len(unsettled) != 2 {
		t.Errorf("%d unsettled, %v; want the 2 in doubt", len(unsettled), err)
	}
	bounce, err := b.Lookup(t.Context(), []Query{{Key: Key{Queue: conformingQueue, ID: "new-0"}}})
	if noError(t, err); bounce[0].Laps != 1 || bounce[0].SentBy != "first" {
		t.Errorf("the bounce has %d laps and was sent by %q", bounce[0].Laps, bounce[0].SentBy)
	}
}

func oneKeeperIsElected(t *testing.T, a, b *Ledger) {
	candidate := func(key, id string) Keeper {
		return Keeper{BusinessKey: key, Payload: "p", Message: Key{Queue: conformingQueue, ID: id}}
	}
	first, err := a.Elect(t.Context(), "run", []Keeper{candidate("order-1", "m1"), candidate("order-1", "m2")})
	noError(t, err)
	later, err := b.Elect(t.Context(), "run", []Keeper{candidate("order-1", "m3"), candidate("order-2", "m4")})
	noError(t, err)
	want := []Keeper{candidate("order-1", "m1"), candidate("order-1", "m1"), candidate("order-1", "m1"), candidate("order-2", "m4")}
	if got := slices.Concat(first, later); !slices.Equal(got, want) {
		t.Errorf("keepers = %v, want %v", got, want)
	}
}

// A run that drains the queue can receive a restored copy before the restore is recorded.
func restoreRacedByADrainDoublesNothing(t *testing.T, a, b *Ledger) {
	restorer, drainer := joinForTest(t, a, "restore"), joinForTest(t, b, "drain")
	intents := moveIntents(t, a, 2)
	var restores []Settlement
	for i := range intents {
		intents[i].Send.Kind, intents[i].Send.Destination = Restore, conformingQueue
		restores = append(restores, Settlement{Intent: intents[i], Answer: Accepted, NewID: fmt.Sprint("copy-", i)})
	}
	_, err := restorer.Claim(t.Context(), intents)
	noError(t, err)
	moveOf := func(id string) Intent {
		entries, err := b.Lookup(t.Context(), []Query{{Key: Key{Queue: conformingQueue, ID: id}}})
		noError(t, err)
		return Intent{Entry: entries[0], Send: Send{Kind: Move, Destination: "orders", Digest: id}}
	}
	send := func(intent Intent) {
		if verdicts, err := drainer.Claim(t.Context(), []Intent{intent}); err != nil || verdicts[0].Ruling != Clear {
			t.Fatal(verdicts, err)
		}
		noError(t, drainer.Settle(t.Context(), []Settlement{{Intent: intent, Answer: Accepted}}))
	}

	early, late := moveOf("copy-0"), moveOf("copy-1")
	send(early)
	noError(t, restorer.Settle(t.Context(), restores))
	send(late)

	for id, want := range map[string]Ruling{
		"copy-0": AlreadySent, intents[0].Entry.Key.ID: InDoubt, "copy-1": AlreadySent, intents[1].Entry.Key.ID: AlreadySent,
	} {
		if verdict, err := a.Judge(t.Context(), moveOf(id)); err != nil || verdict.Ruling != want {
			t.Errorf("%s: ruling %d, %v; want %d", id, verdict.Ruling, err, want)
		}
	}
}
