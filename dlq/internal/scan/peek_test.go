package scan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/sandbox"
)

// lookout is an engine on a sandbox with one queue and its DLQ.
type lookout struct {
	*testing.T
	*sandbox.Sandbox
	source, dead *sandbox.Queue
	ws           *workspace.Workspace

	mu       sync.Mutex
	warnings string
}

func onLookout(t *testing.T, test func(t *testing.T, l *lookout)) {
	synctest.Test(t, func(t *testing.T) {
		l := &lookout{T: t, Sandbox: sandbox.New()}
		defer l.Close()
		l.source, l.dead = l.CreatePair("orders")
		l.start(t.TempDir())
		test(t, l)
	})
}

func (l *lookout) start(stateDir string) {
	l.ws = mustGet(workspace.New(dlqtype.Options{AWS: l.Config(), StateDir: stateDir, Warn: func(text string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.warnings += text + "\n"
	}}))(l.T)
}

func mustGet[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (l *lookout) keep(s *Snapshot, err error) *Snapshot {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
	l.Cleanup(func() { _ = s.Close() })
	return s
}

func (l *lookout) peek(options dlqtype.PeekOptions) *Snapshot {
	l.Helper()
	if options.Source == "" {
		options.Source = l.dead.Name
	}
	return l.keep(Peek(l.Context(), l.ws, options))
}

// failing seeds n messages that carry an error, in which %d is their number.
func (l *lookout) failing(n int, text string) []string {
	return l.dead.SeedN(n, func(i int) sandbox.Message {
		return sandbox.Message{
			Body: fmt.Sprintf(`{"n":%d}`, i), SourceARN: l.source.ARN,
			Attributes: sandbox.Text("ErrorMessage", strings.ReplaceAll(text, "%d", fmt.Sprint(1000+i))),
		}
	})
}

func (l *lookout) bodies(n int, body string) []string {
	return l.dead.SeedN(n, func(int) sandbox.Message { return sandbox.Message{Body: body, SourceARN: l.source.ARN} })
}

func (l *lookout) wantCauses(s *Snapshot, want ...string) {
	l.Helper()
	var got []string
	for _, cause := range s.Causes {
		got = append(got, fmt.Sprintf("%d %s %s", cause.Count, cause.Evidence, cause.Title))
		if len(cause.MessageIDs) != cause.Count {
			l.Errorf("%s lists %d IDs", cause.Title, len(cause.MessageIDs))
		}
	}
	if !slices.Equal(got, want) {
		l.Fatalf("causes:\n%s\nwant:\n%s\nwarnings: %s", strings.Join(got, "\n"), strings.Join(want, "\n"), l.warnings)
	}
}

func (l *lookout) wantWarning(part string) {
	l.Helper()
	if !strings.Contains(l.warnings, part) {
		l.Errorf("warnings %q lack %q", l.warnings, part)
	}
}

func TestPeekTakesTheBestEvidenceAndReleasesAll(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.failing(6, "HTTP 503 from 10.0.0.1 after %d ms")
		l.failing(5, "HTTP 404 from 10.0.0.1 after %d ms")
		l.bodies(4, `{"requestContext":{"functionArn":"arn:aws:lambda:us-east-1:123456789012:function:f","condition":"RetriesExhausted"},`+
			`"requestPayload":{},"responsePayload":{"errorType":"KeyError","errorMessage":"'sku'"}}`)
		l.bodies(3, "<order/>")
		l.bodies(2, `{"id":1}`)
		l.dead.Seed(sandbox.Message{Body: strings.Repeat("[", 2000) + strings.Repeat("]", 2000), Attributes: sandbox.Text("ErrorMessage", "boom")})
		s := l.peek(dlqtype.PeekOptions{})
		l.wantCauses(s, "6 attribute HTTP 503 from <addr> after <n> ms", "5 attribute HTTP 404 from <addr> after <n> ms",
			"4 record KeyError: 'sku'", "3 payload payload is not JSON", "2 shape no error found: {id}", "1 payload payload nests JSON more than 1000 levels deep")
		var hints []dlqtype.Hint
		for _, cause := range s.Causes {
			hints = append(hints, cause.Hint)
		}
		if want := []dlqtype.Hint{dlqtype.HintTransient, dlqtype.HintPoison, dlqtype.HintPoison, dlqtype.HintPoison, dlqtype.HintUnknown, dlqtype.HintPoison}; !slices.Equal(hints, want) {
			t.Errorf("hints %v, want %v", hints, want)
		}
		if !s.Complete || s.Scanned != 21 || l.dead.InFlight() != 0 || l.dead.Len() != 21 {
			t.Errorf("complete %v, scanned %d, in flight %d", s.Complete, s.Scanned, l.dead.InFlight())
		}
		if first := s.Causes[0]; first.Sources[0] != (dlqtype.Tally{Label: l.source.ARN, Count: 6}) || s.Causes[2].Duplicates != 3 || !s.Causes[4].Guess {
			t.Errorf("facts: %+v", s.Causes)
		}
	})
}

func TestPeekNamesTheFieldWhoseTypeDiffers(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.bodies(9, `{"amount":1}`)
		l.bodies(3, `{"amount":"1"}`)
		l.wantCauses(l.peek(dlqtype.PeekOptions{}), "9 shape no error found: amount is a number in {amount}", "3 shape no error found: amount is a string in {amount}")
	})
}

func TestPeekOfAnEmptyQueuePrintsAnEmptyList(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		text := string(mustGet(json.Marshal(l.peek(dlqtype.PeekOptions{})))(t))
		if !strings.Contains(text, `"causes":[]`) || !strings.Contains(text, `"complete":true`) {
			t.Error(text)
		}
	})
}

func TestPeekSaysWhenTheFirstMessageExpires(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.dead.Update(func(o *sandbox.QueueOptions) { o.Retention = 4 * 24 * time.Hour })
		l.dead.Seed(sandbox.Message{Body: "{}", SentAt: time.Now().Add(-95 * time.Hour)}, sandbox.Message{Body: "{}"})
		want := time.Now().Add(time.Hour)
		s := l.peek(dlqtype.PeekOptions{})
		remembered, known := FirstExpiry(l.ws, l.dead.ARN)
		if !s.Expires.Equal(want) || !s.Causes[0].Expires.Equal(want) || !known || !remembered.Equal(want) {
			t.Errorf("expires %v, %v and %v, want %v", s.Expires, s.Causes[0].Expires, remembered, want)
		}
		if h := s.Causes[0].Histogram; h[0] != 1 || h[len(h)-1] != 1 {
			t.Errorf("histogram %v", h)
		}
	})
}

func TestPeekOfFIFOIsASampleWithAWayThrough(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.dead = l.CreateQueue("pay-dlq.fifo", sandbox.QueueOptions{})
		ids := l.failing(25, "user 17 is locked")
		l.dead.Seed(sandbox.Message{Body: "{}", Group: "other"})
		s := l.peek(dlqtype.PeekOptions{})
		if s.Scanned != 11 || s.ApproximateDepth != 26 || s.Complete || !s.Sample || !strings.Contains(s.Advice[0], "undlq archive pay-dlq.fifo") {
			t.Errorf("%+v", s)
		}
		if g := s.Groups; len(g) != 2 || g[0].Seen != 10 || g[0].Head != ids[0] || !g[0].MayHideMore || g[1].MayHideMore {
			t.Errorf("groups %+v", g)
		}
		if !slices.Equal(s.Causes[0].MessageIDs, ids[:10]) {
			t.Errorf("out of order: %v", s.Causes[0].MessageIDs)
		}
		hidden := origin.Decode(&dlqtype.Message{ID: ids[20], Body: "{}", MessageAttributes: sandbox.Text("ErrorMessage", "user 99 is locked")})
		if !mustGet(mustGet(NewSelector(dlqtype.Selection{Causes: []string{s.Causes[0].ID}}, s))(t).Match(t.Context(), hidden, 0))(t) {
			t.Error("a hidden message with the same error is not in the cause")
		}
	})
}

func TestPeekReportsOnlyWhatIsSelected(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		ids := l.failing(30, "timeout after %d ms")
		l.bodies(2, "not json")
		l.dead.Seed(sandbox.Message{Body: `{"n":0}`, SentAt: time.Now().Add(-5 * time.Hour)})
		for _, c := range []struct {
			selection      dlqtype.Selection
			want, failures int
		}{
			{dlqtype.Selection{Where: []string{".n >= 25", ".n == 3"}}, 6, 2},
			{dlqtype.Selection{IDs: ids[:4], Where: []string{".n > 1"}}, 2, 0},
			{dlqtype.Selection{Until: time.Now().Add(-time.Hour)}, 1, 0},
			{dlqtype.Selection{Since: time.Now().Add(-time.Hour)}, 32, 0},
			{dlqtype.Selection{Limit: 7}, 7, 0},
		} {
			if s := l.peek(dlqtype.PeekOptions{Select: c.selection}); s.Len() != c.want || s.Selected != c.want || s.WhereErrors != c.failures {
				t.Errorf("%+v: selected %d with %d errors", c.selection, s.Len(), s.WhereErrors)
			}
		}
	})
}

func TestPeekRefusesBadOptionsBeforeReading(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		for _, options := range []dlqtype.PeekOptions{
			{Select: dlqtype.Selection{Where: []string{".a |"}}}, {Select: dlqtype.Selection{Where: []string{" "}}}, {Select: dlqtype.Selection{IDs: []string{""}}},
			{Select: dlqtype.Selection{Causes: []string{""}}}, {Select: dlqtype.Selection{Limit: -1}}, {GroupBy: "{"}, {Logs: []string{""}},
		} {
			options.Source = l.dead.Name
			if _, err := Peek(t.Context(), l.ws, options); !errors.As(err, new(*dlqtype.UsageError)) {
				t.Errorf("%+v: %v", options, err)
			}
		}
		if _, err := Peek(t.Context(), l.ws, dlqtype.PeekOptions{Source: l.source.Name}); !errors.As(err, new(*dlqtype.GuardError)) {
			t.Errorf("a queue with a redrive policy: %v", err)
		}
		if _, err := Peek(t.Context(), l.ws, dlqtype.PeekOptions{Source: l.dead.Name, Select: dlqtype.Selection{Causes: []string{"abc"}}}); !errors.Is(err, errNoSnapshot) {
			t.Errorf("a cause before any peek: %v", err)
		}
		if n := l.Calls("sqs:ReceiveMessage"); n != 0 {
			t.Errorf("%d receives", n)
		}
	})
}

func TestALookAtOneCauseLeavesTheOthersUsable(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.failing(8, "KeyError: 'amount'")
		l.failing(5, "KeyError: 'sku'")
		whole := l.peek(dlqtype.PeekOptions{})
		amount, sku := whole.Causes[0].ID, whole.Causes[1].ID
		l.failing(3, "KeyError: 'sku'")
		l.wantCauses(l.peek(dlqtype.PeekOptions{Select: dlqtype.Selection{Causes: []string{amount}, Limit: 1}}), "1 attribute KeyError: 'amount'")
		l.peek(dlqtype.PeekOptions{Select: dlqtype.Selection{Where: []string{".n == 7"}}})
		l.wantCauses(l.peek(dlqtype.PeekOptions{Select: dlqtype.Selection{Causes: []string{sku}}}), "5 attribute KeyError: 'sku'")

		_, err := Peek(t.Context(), l.ws, dlqtype.PeekOptions{Source: l.dead.Name, Select: dlqtype.Selection{Causes: []string{"ffffff"}}})
		if err == nil || !strings.Contains(err.Error(), `unknown cause "ffffff"`) || !strings.Contains(err.Error(), amount) {
			t.Errorf("an unknown cause: %v", err)
		}
	})
}

func TestACauseKeepsItsIDWhenOthersAreGone(t *testing.T) {
	var ids []string
	for _, others := range []int{20, 0} {
		onLookout(t, func(t *testing.T, l *lookout) {
			l.failing(others, "connection refused by 10.0.0.%d")
			l.failing(1+others/10, "order ord-%d has no lines")
			s := l.peek(dlqtype.PeekOptions{})
			ids = append(ids, s.Causes[len(s.Causes)-1].ID)
		})
	}
	if ids[0] != ids[1] {
		t.Errorf("IDs %v", ids)
	}
}

func TestGroupByAndRegroup(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.bodies(4, `{"tenant":"a"}`)
		l.bodies(3, `{"tenant":"b"}`)
		l.bodies(2, `{}`)
		l.bodies(1, `text`)
		want := []string{`4 expression .tenant = "a"`, `3 expression .tenant = "b"`, "2 expression .tenant = null", "1 expression .tenant failed"}
		l.wantCauses(l.peek(dlqtype.PeekOptions{GroupBy: ".tenant"}), want...)
		plain := l.peek(dlqtype.PeekOptions{})
		l.ResetCalls()
		regrouped := l.keep(plain.regroup(t.Context(), ".tenant"))
		l.wantCauses(regrouped, want...)
		if l.Calls() != 0 || !regrouped.Complete || !regrouped.Expires.Equal(plain.Expires) {
			t.Errorf("%d calls; %+v", l.Calls(), regrouped)
		}
		l.wantCauses(l.peek(dlqtype.PeekOptions{Select: dlqtype.Selection{Causes: []string{regrouped.Causes[1].ID}}}), want[1])
	})
}

func TestPeekShowsCausesWhileItReads(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.failing(300, "KeyError: 'amount'")
		l.SetConditions(sandbox.Conditions{Latency: 150 * time.Millisecond})
		early := false
		l.peek(dlqtype.PeekOptions{Progress: func(p dlqtype.PeekProgress) {
			early = early || (len(p.Causes) == 1 && p.Causes[0].Count > 0 && p.Causes[0].Count < 300 && p.ApproximateDepth == 300)
		}})
		if !early {
			t.Error("no progress showed the cause before the end")
		}
	})
}

func TestAnInterruptedPeekLeavesNothingBehind(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.failing(200, "boom")
		ctx, cancel := context.WithCancel(t.Context())
		l.Hook(func(call sandbox.Call) *sandbox.Fault {
			if call.Action == "sqs:ReceiveMessage" && call.N == 5 {
				cancel()
			}
			return nil
		})
		_, err := Peek(ctx, l.ws, dlqtype.PeekOptions{Source: l.dead.Name})
		left, _ := os.ReadDir(sourceDir(l.ws, l.dead.ARN))
		if !errors.Is(err, context.Canceled) || l.dead.InFlight() != 0 || len(left) != 0 {
			t.Errorf("error %v, %d in flight, files %v", err, l.dead.InFlight(), left)
		}
	})
}

func TestPeekGoesOnWithoutAStateFolder(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		blocked := filepath.Join(t.TempDir(), "file")
		mustGet(0, os.WriteFile(blocked, nil, 0o600))(t)
		l.start(blocked)
		l.failing(2, "boom now")
		s := l.peek(dlqtype.PeekOptions{})
		l.wantCauses(s, "2 attribute boom now")
		l.wantWarning("this scan is not saved")
		mustGet(s.Message(1))(t)
	})
}

func writeLines(t testing.TB, n int, build func(i int) *dlqtype.Message) string {
	var text []byte
	for i := range n {
		text = append(append(text, mustGet(archive.Marshal(build(i)))(t)...), '\n')
	}
	path := filepath.Join(t.TempDir(), "messages.jsonl")
	mustGet(0, os.WriteFile(path, text, 0o600))(t)
	return path
}

func TestPeekOfAFileKeepsItsOrderAndCallsNothing(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		path := writeLines(t, 500, func(i int) *dlqtype.Message {
			return &dlqtype.Message{ID: fmt.Sprint("m", i), Body: fmt.Sprintf(`{"n":%d}`, i)}
		})
		s := l.peek(dlqtype.PeekOptions{Source: path})
		for i := range 500 {
			if m := mustGet(s.Message(i))(t); m.ID != fmt.Sprint("m", i) || m.Meta.Cause != s.Causes[0].ID {
				t.Fatalf("message %d is %+v", i, m)
			}
		}
		limited := l.peek(dlqtype.PeekOptions{Source: path, Select: dlqtype.Selection{Where: []string{".n % 2 == 1"}, Limit: 40}})
		if l.Calls() != 0 || !s.Complete || limited.Complete || limited.Len() != 40 || limited.Entry(39).ID != "m79" {
			t.Errorf("%d calls; %+v", l.Calls(), limited)
		}
	})
}

func BenchmarkPeek(b *testing.B) {
	const n = 20_000
	filler := strings.Repeat("lorem ipsum ", 70)
	messages := make([]*dlqtype.Message, n)
	for i := range messages {
		messages[i] = &dlqtype.Message{
			ID:         fmt.Sprintf("%08x-1111-2222-3333-444444444444", i),
			Body:       fmt.Sprintf(`{"orderId":"ord-%d","total":{"value":%d,"currency":"USD"},"items":[{"sku":"a","n":1}],"note":%q}`, i, i, filler),
			Attributes: map[string]string{"SentTimestamp": fmt.Sprint(1798000000000 + i), "ApproximateReceiveCount": "4"},
		}
		if i%2 == 0 {
			messages[i].MessageAttributes = sandbox.Text("ErrorMessage", fmt.Sprintf("ConnectTimeout: db.internal (10.0.0.%d:5432) took %d ms", i%250, i))
		}
	}
	ws := mustGet(workspace.New(dlqtype.Options{StateDir: b.TempDir()}))(b)
	b.ReportAllocs()
	for b.Loop() {
		c := mustGet(newCollector(ws, dlqtype.PeekOptions{Source: "-"}))(b)
		c.isPeek = true
		s := mustGet(c.collect(b.Context(), func(ctx context.Context) (err error) {
			for batch := range slices.Chunk(messages, 10) {
				if _, err = c.take(ctx, batch, func() {}); err != nil {
					break
				}
			}
			return err
		}))(b)
		mustGet(0, s.Close())(b)
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/message")
}
