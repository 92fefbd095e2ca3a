package scan

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq/dlqtype"
)

func hints(hints ...dlqtype.Hint) dlqtype.Selection { return dlqtype.Selection{Hints: hints} }

func errorsLike(patterns ...string) dlqtype.Selection { return dlqtype.Selection{Errors: patterns} }

func TestPeekSelectsByHintAndError(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.failing(6, "ConnectTimeout: no answer in %d ms")
		l.failing(4, "java.lang.NullPointerException: amount\n\tat shop.TimeoutGuard.run(TimeoutGuard.java:%d)")
		l.bodies(3, "<order/>")
		l.bodies(2, `{"id":1}`)
		const timeouts, nulls = "6 attribute ConnectTimeout: no answer in <n> ms", "4 attribute NullPointerException: amount"
		const notJSON, unexplained = "3 payload payload is not JSON", "2 shape no error found: {id}"
		for _, c := range []struct {
			selection dlqtype.Selection
			want      []string
		}{
			{hints(dlqtype.HintTransient), []string{timeouts}},
			{hints(dlqtype.HintPoison, dlqtype.HintUnknown), []string{nulls, notJSON, unexplained}},
			{errorsLike("Timeout"), []string{timeouts}},
			{errorsLike("in <n> ms", `^java\.lang`), []string{timeouts, nulls}},
			{errorsLike(`100[01] ms`), []string{"2" + timeouts[1:]}},
			{errorsLike("."), []string{timeouts, nulls, notJSON}},
			{dlqtype.Selection{Hints: []dlqtype.Hint{dlqtype.HintPoison}, Errors: []string{"Timeout"}}, nil},
			{dlqtype.Selection{Errors: []string{"NullPointer"}, Limit: 3}, []string{"3" + nulls[1:]}},
			{dlqtype.Selection{MinLaps: 1}, nil},
		} {
			s := l.peek(dlqtype.PeekOptions{Select: c.selection})
			if l.wantCauses(s, c.want...); s.Scanned != 15 {
				t.Errorf("%+v scanned %d", c.selection, s.Scanned)
			}
			l.wantCauses(l.keep(Open(t.Context(), l.ws, l.dead.ARN, s.ID)), c.want...)
			for i := range s.Len() {
				if at, _ := s.Find(mustGet(s.Message(i))(t).ID); at != i {
					t.Errorf("%+v: message %d is found at %d", c.selection, i, at)
				}
			}
		}
		// By themselves, bodies that are not JSON would have no hint.
		if s := l.peek(dlqtype.PeekOptions{Select: errorsLike("not JSON")}); s.Causes[0].Hint != dlqtype.HintPoison || s.Duplicates != 2 {
			t.Errorf("%d duplicates in %+v", s.Duplicates, s.Causes)
		}
		l.ResetCalls()
		for _, bad := range []dlqtype.Selection{hints("flaky"), errorsLike("("), errorsLike("a|"), errorsLike(" "), {MinLaps: -1}} {
			if _, err := Peek(t.Context(), l.ws, dlqtype.PeekOptions{Source: l.dead.Name, Select: bad}); err == nil || l.Calls() > 0 {
				t.Errorf("%+v: %v", bad, err)
			}
		}
	})
}

func TestASelectionByErrorRecallsTheLogFileOfTheLastScan(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		var log strings.Builder
		for i, id := range l.bodies(5, "{}") {
			fmt.Fprintf(&log, "ERROR message %s: %s\n", id, []string{"ConnectTimeout: no answer", "KeyError: 'amount'"}[i%2])
		}
		path := filepath.Join(t.TempDir(), "worker.log")
		if err := os.WriteFile(path, []byte(log.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		if s := l.peek(dlqtype.PeekOptions{Select: errorsLike("Key")}); s.Len() != 0 || !strings.Contains(strings.Join(s.Advice, ""), "--logs") {
			t.Errorf("without logs: %d, %q", s.Len(), s.Advice)
		}
		l.peek(dlqtype.PeekOptions{Logs: []string{path}})
		l.wantCauses(l.peek(dlqtype.PeekOptions{Select: hints(dlqtype.HintTransient)}), "3 logs ConnectTimeout: no answer")
		l.wantCauses(l.peek(dlqtype.PeekOptions{Select: errorsLike("Key")}), "2 logs KeyError: 'amount'")
	})
}

func TestNarrowByEvidenceLapsAndAge(t *testing.T) {
	plan := dlqtype.Selection{Hints: []dlqtype.Hint{dlqtype.HintPoison, dlqtype.HintUnknown}, Errors: []string{"a", "b"}, MinLaps: 2, SinceAgo: time.Hour, UntilAgo: time.Minute}
	got, err := Narrow(plan, dlqtype.Selection{Hints: []dlqtype.Hint{dlqtype.HintPoison}, Errors: []string{"b"}, MinLaps: 1, SinceAgo: 2 * time.Hour, UntilAgo: 2 * time.Minute})
	want := dlqtype.Selection{Hints: []dlqtype.Hint{dlqtype.HintPoison}, Errors: []string{"b"}, MinLaps: 2, SinceAgo: time.Hour, UntilAgo: 2 * time.Minute}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, by := range []dlqtype.Selection{hints(dlqtype.HintTransient), errorsLike("c"), errorsLike("b", "c"), {UntilAgo: 2 * time.Hour}} {
		if got, err := Narrow(plan, by); err == nil {
			t.Errorf("%+v gave %+v", by, got)
		}
	}
}
