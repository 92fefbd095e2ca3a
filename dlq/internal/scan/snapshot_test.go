package scan

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestASavedSnapshotOpensAsItWasAndIsPrivate(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.failing(3, "boom now")
		l.bodies(2, "{}")
		first := l.peek(dlqtype.PeekOptions{})
		l.bodies(1, "text")
		second := l.peek(dlqtype.PeekOptions{})
		for id, want := range map[string]*Snapshot{first.ID: first, "": second} {
			got := l.keep(Open(t.Context(), l.ws, l.dead.URL, id))
			if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Snapshot{}, dlqtype.Snapshot{})); diff != "" || got.Entry(4) != want.Entry(4) {
				t.Error(diff)
			}
		}
		for _, name := range []string{"", headerFile, indexFile, messagesFile} {
			if mode := mustGet(os.Stat(filepath.Join(first.dir, name)))(t).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
				t.Errorf("%q is %v", name, mode)
			}
		}
	})
}

func TestAVersion1SnapshotOpens(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		mustGet(0, os.CopyFS(sourceDir(l.ws, l.dead.ARN), os.DirFS("testdata/snapshot-v1")))(t)
		s := l.keep(Open(t.Context(), l.ws, l.dead.ARN, ""))
		l.wantCauses(s, "3 attribute no wallet for user <*>", "1 logs KeyError: 'amount'")
		at, _ := s.Find(s.Causes[1].MessageIDs[0])
		if m, lines := mustGet(s.Message(at))(t), mustGet(s.LogLines(at))(t); m.Body != `{"id":1}` || len(lines) != 1 {
			t.Errorf("%+v, %+v", m, lines)
		}
		unseen := &dlqtype.Message{ID: "new", Body: "{}", MessageAttributes: sandbox.Text("ErrorMessage", "no wallet for user zoe")}
		if id, _ := s.CauseOf(origin.Decode(unseen)); id != s.Causes[0].ID {
			t.Errorf("a new message is in cause %s", id)
		}
		l.logFailure("/ecs/worker", l.bodies(1, "{}")[0], "KeyError: 'amount'")
		if again := l.peek(dlqtype.PeekOptions{}); again.Causes[0].ID != s.Causes[1].ID {
			t.Errorf("the remembered log group or the cause's ID was lost: %+v", again.Causes)
		}
	})
}

func TestABadSnapshotIsRefusedClearly(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{headerFile, `{"version":2,"saved":7}`, "newer undlq"},
		{headerFile, `{"vers`, "damaged"},
		{indexFile, "garbage", "damaged"},
	} {
		onLookout(t, func(t *testing.T, l *lookout) {
			l.failing(1, "boom now")
			mustGet(0, os.WriteFile(filepath.Join(l.peek(dlqtype.PeekOptions{}).dir, c.file), []byte(c.content), 0o600))(t)
			if _, err := Open(t.Context(), l.ws, l.dead.ARN, ""); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: %v", c, err)
			}
			l.peek(dlqtype.PeekOptions{})
			l.keep(Open(t.Context(), l.ws, l.dead.ARN, ""))
		})
	}
}

func TestSnapshotsArePrunedOnceTheirMessagesHaveExpired(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		old := l.peek(dlqtype.PeekOptions{})
		time.Sleep(14 * 24 * time.Hour)
		l.peek(dlqtype.PeekOptions{})
		l.keep(Open(t.Context(), l.ws, l.dead.ARN, old.ID))
		time.Sleep(2 * 24 * time.Hour)
		l.peek(dlqtype.PeekOptions{})
		if _, err := Open(t.Context(), l.ws, l.dead.ARN, old.ID); !errors.Is(err, errNoSnapshot) {
			t.Error(err)
		}
	})
}

func TestFold(t *testing.T) {
	tiny := slices.Repeat([]int{1}, 30)
	for _, c := range []struct {
		counts            []int
		rows, shown, rest int
	}{
		{[]int{900, 1, 1}, 0, 3, 0},
		{append([]int{900}, tiny...), 0, 10, 21},
		{append([]int{900}, tiny[:10]...), 0, 11, 0},
		{tiny, 0, 30, 0},
		{tiny, 5, 4, 26},
		{nil, 5, 0, 0},
	} {
		var causes []dlqtype.Cause
		for _, count := range c.counts {
			causes = append(causes, dlqtype.Cause{Count: count})
		}
		if shown, tail := Fold(causes, c.rows); len(shown) != c.shown || tail.Count != c.rest {
			t.Errorf("%+v: %d shown and %d messages folded", c, len(shown), tail.Count)
		}
	}
}
