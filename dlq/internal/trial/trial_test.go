//go:build unix

package trial_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

// needsAmount fails as a Python handler would on a payload without an amount.
const needsAmount = `grep -q amount || { printf 'Traceback (most recent call last):\n  File "h.py", line 1\nKeyError: "amount"\n' >&2; exit 1; }`

func counts(trial *dlq.Trial) map[string]int {
	found := map[string]int{}
	for _, cause := range trial.Causes {
		found[cause.Title] = cause.Count
	}
	return found
}

func causeID(t *testing.T, snapshot *dlq.Snapshot, code string) string {
	t.Helper()
	i := slices.IndexFunc(snapshot.Causes, func(c dlq.Cause) bool { return c.Code == code })
	if i < 0 {
		t.Fatalf("no cause has the code %q: %+v", code, snapshot.Causes)
	}
	return snapshot.Causes[i].ID
}

func try(d *drilltest.Drill, options dlq.TryOptions) *dlq.Trial {
	d.T.Helper()
	options.Scan.Source = d.Dead.Name
	trial, err := d.Engine(func(o *dlq.Options) { o.ReadOnly = true }).Try(d.T.Context(), options)
	d.Must(err)
	d.T.Cleanup(func() { _ = trial.Close() })
	return trial
}

func redrive(d *drilltest.Drill, cause string) *dlq.Result {
	plan := d.Redrive()
	plan.Rules[0].Select.Causes = []string{cause}
	return d.Run(plan)
}

func TestATrialChangesNothingAndItsCausesSelect(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Seed(`{"amount":1}`, `{"total":2}`, `{"amount":3}`, `{"total":4}`, `{"total":5}`)
		trial := try(d, dlq.TryOptions{Exec: needsAmount, Progress: func(dlq.TryProgress) { d.Holds(0, 5) }})
		if want := map[string]int{"passed the trial": 2, `KeyError: "amount"`: 3}; !maps.Equal(counts(trial), want) || trial.Passed != 2 || trial.Failed != 3 {
			t.Fatalf("got %v, %+v", counts(trial), trial)
		}
		if trial.Causes[0].Evidence != dlq.EvidenceTrial || trial.Causes[0].Hint != dlq.HintPoison || !trial.Complete {
			t.Errorf("got %+v", trial.Snapshot)
		}
		if _, err := os.Stat(filepath.Join(d.State, "ledger.db")); err == nil {
			t.Error("the trial made a ledger")
		}
		fixed := try(d, dlq.TryOptions{
			Exec: needsAmount, Edits: dlq.Edits{Fix: ".amount = .total"},
			Scan: dlq.PeekOptions{Select: dlq.Selection{Causes: []string{causeID(t, trial.Snapshot, "KeyError")}}},
		})
		if m, err := fixed.Message(0); fixed.Passed != 3 || fixed.Causes[0].Title != `passed the trial (was KeyError: "amount")` || err != nil || strings.Contains(m.Body, "amount") {
			t.Errorf("with a fix: %+v, and it saved %+v, %v", fixed, m, err)
		}

		// Neither the later trial, a later scan nor a later arrival changes what the first trial's ID selects.
		d.Seed(`{"amount":6}`)
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
		d.Must(errors.Join(err, snapshot.Close()))
		d.Expect(redrive(d, causeID(t, trial.Snapshot, dlq.CodePassed)), dlq.Outcomes{Sent: 2}, 0)
		if got := slices.Sorted(slices.Values(sandbox.Bodies(d.Source.Arrivals()))); !slices.Equal(got, []string{`{"amount":1}`, `{"amount":3}`}) {
			t.Errorf("sent %q", got)
		}
	})
}

func TestATrialLeavesTheScansCausesAlone(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedN(4, func(i int) sandbox.Message {
			return sandbox.Message{Body: fmt.Sprintf(`{"n":%d}`, i), SourceARN: d.Source.ARN, Attributes: sandbox.Text("ErrorMessage", `KeyError: "amount"`)}
		})
		snapshot, err := d.Engine().Peek(d.T.Context(), dlq.PeekOptions{Source: d.Dead.Name})
		d.Must(err)
		defer func() { _ = snapshot.Close() }()
		trial := try(d, dlq.TryOptions{Snapshot: snapshot, Exec: `echo 'KeyError: "amount"' >&2; exit 1`, Scan: dlq.PeekOptions{Select: dlq.Selection{Limit: 1}}})
		d.Expect(redrive(d, trial.Causes[0].ID), dlq.Outcomes{Sent: 1}, 0)
		d.Expect(redrive(d, snapshot.Causes[0].ID), dlq.Outcomes{Sent: 3, AlreadySent: 1}, 0)
	})
}

func TestWhatTheHandlerReceives(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		const payload = "{\"note\":\"$(exit 1) `x` <é>\"}"
		body := fmt.Sprintf(`{"Type":"Notification","TopicArn":"arn:aws:sns:us-east-1:123456789012:t","Message":%q}`, payload)
		id := d.Dead.Seed(sandbox.Message{Body: body, SourceARN: d.Source.ARN, Receives: 5, Attributes: sandbox.Text("tenant", "a", "old", "b")})[0]
		received := func(as dlq.TryFormat, edits dlq.Edits) string {
			lines, err := try(d, dlq.TryOptions{Exec: "cat", As: as, Edits: edits}).LogLines(0)
			d.Must(err)
			return lines[0].Text
		}
		if got := received(dlq.TryBody, dlq.Edits{}); got != body {
			t.Errorf("the body is %s", got)
		}
		if got := received(dlq.TryPayload, dlq.Edits{}); got != payload {
			t.Errorf("the payload is %s", got)
		}
		event := received("", dlq.Edits{SetAttrs: map[string]string{"tenant": "z"}, DropAttrs: []string{"o*"}})
		for path, want := range map[string]string{
			"#": "1", "0.messageId": id, "0.body": body, "0.eventSource": "aws:sqs", "0.eventSourceARN": d.Source.ARN, "0.awsRegion": "us-east-1",
			"0.attributes.ApproximateReceiveCount": "1", "0.messageAttributes.tenant.stringValue": "z", "0.messageAttributes.old": "",
		} {
			if got := gjson.Get(event, "Records."+path).String(); got != want {
				t.Errorf("%s is %q, want %q", path, got, want)
			}
		}
	})
}

// tryFile tries messages from a file, on the real clock. A body "GROUP:TEXT" is one of a FIFO group.
func tryFile(ctx context.Context, t *testing.T, options dlq.TryOptions, bodies ...string) (*dlq.Trial, error) {
	var lines strings.Builder
	for i, body := range bodies {
		attributes := ""
		if group, _, ordered := strings.Cut(body, ":"); ordered {
			attributes = fmt.Sprintf(`"MessageGroupId":%q,"SequenceNumber":"%d"`, group, i+1)
		}
		fmt.Fprintf(&lines, `{"MessageId":"m-%d","Body":%q,"Attributes":{%s}}`+"\n", i, body, attributes)
	}
	engine, err := dlq.New(dlq.Options{StateDir: t.TempDir(), Stdin: strings.NewReader(lines.String())})
	if err != nil {
		t.Fatal(err)
	}
	options.Scan.Source, options.As = "-", dlq.TryBody
	trial, err := engine.Try(ctx, options)
	if trial != nil {
		t.Cleanup(func() { _ = trial.Close() })
	}
	return trial, err
}

func TestWhatACommandsEndMeans(t *testing.T) {
	const passed = "passed the trial"
	for _, c := range []struct{ stdout, stderr, exit, want string }{
		{"", "", "0", passed},
		{"null", "ERROR retrying once", "0", passed},
		{`{"batchItemFailures":[]}`, "", "0", passed},
		{`{"batchItemFailures":null}`, "", "0", passed},
		{`{"level":"warn","errorType":"Slow","errorMessage":"retrying"}`, "", "0", passed},
		{`{"ok":true,"errorMessage":null}`, "", "0", passed},
		{"", "", "3", "exit status 3"},
		{"", "starting\nno such customer", "1", "no such customer"},
		{"no such customer", "", "1", "no such customer"},
		{`{"order":7}`, "", "1", "exit status 1"},
		{"", "\x1b[31mValueError: bad currency\x1b[0m\nshutting down", "1", "ValueError: bad currency"},
		{"", "Error: cache is cold\n    at warm (/a.js:1:1)\n/h.js:4\n  throw new RangeError('no stock');\n  ^\n\nRangeError: no stock\n    at f (/h.js:4:9)\n\nNode.js v22.1.0", "1", "RangeError: no stock"},
		{"", "/h.js:1\nthrow 'sold out'\n^\nsold out\n(Use `node --trace-uncaught ...` to show where the exception was thrown)\n\nNode.js v22.1.0", "1", "sold out"},
		{"", "panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/h.go:5 +0x1d\nexit status 2", "1", "panic: nil map"},
		{`{"batchItemFailures":[{"itemIdentifier":"m-0"}]}` + "\ndone", "", "0", "the handler listed the message in batchItemFailures"},
		{"{ batchItemFailures: [ { itemIdentifier: 'm-0' } ] }", "TypeError: no amount", "0", "TypeError: no amount"},
		{"{\n  \"batchItemFailures\": [\n    {\"itemIdentifier\": \"\"}\n  ]\n}", "", "0", "the handler listed the message in batchItemFailures"},
		{"START\n{\n  \"errorType\": \"KeyError\",\n  \"errorMessage\": \"'sku'\",\n  \"stackTrace\": []\n}", "", "0", "KeyError: 'sku'"},
		{`{"errorType":"passed","errorMessage":"the trial"}`, "", "0", "passed: the trial"},
	} {
		t.Setenv("OUT", c.stdout)
		t.Setenv("ERR", c.stderr)
		trial, err := tryFile(t.Context(), t, dlq.TryOptions{Exec: `printf %s "$OUT"; printf %s "$ERR" >&2; exit ` + c.exit}, "x")
		if err != nil || trial.Causes[0].Title != c.want || (trial.Causes[0].Code == dlq.CodePassed) != (c.want == passed) {
			t.Errorf("%q, %q, exit %s: got %v, %v; want %q", c.stdout, c.stderr, c.exit, counts(trial), err, c.want)
		}
	}
}

func TestWhatAServersReplyMeans(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); string(body) {
		case "thrown":
			fmt.Fprint(w, `{"errorType":"TypeError","errorMessage":"no amount","trace":["at f"]}`)
		case "header":
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
		case "emulator":
			fmt.Fprint(w, "Task timed out after 3.00 seconds")
		case "batch":
			fmt.Fprint(w, `{"batchItemFailures":[{"itemIdentifier":"m-4"}]}`)
		case "document":
			http.Error(w, `{"message":"sku is required"}`, http.StatusUnprocessableEntity)
		case "page":
			http.Error(w, "<html><title>Error</title><pre>RangeError: no stock<br> &nbsp; at f (/h.js:1:1)</pre></html>", http.StatusInternalServerError)
		case "moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "crash":
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	trial, err := tryFile(t.Context(), t, dlq.TryOptions{URL: server.URL, Parallel: 3}, "fine", "thrown", "header", "emulator", "batch", "document", "page", "moved", "crash")
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{
		"passed", "TypeError: no amount", "function error: Unhandled", "Task timed out", "the handler listed",
		"HTTP 422: sku is required", "HTTP 500: RangeError: no stock", "HTTP 307", "the server closed the connection",
	} {
		if got := trial.Causes[trial.Entry(i).Cause].Title; !strings.HasPrefix(got, want) {
			t.Errorf("message %d: got %q, want %q", i, got, want)
		}
	}
}

func TestAHandlerThatCannotBeReachedIsNoCause(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	for want, options := range map[string]dlq.TryOptions{
		"no-such-handler":          {Exec: "./no-such-handler --now", Parallel: 2},
		"missing.sh":               {Exec: "sh missing.sh"},
		"cannot start":             {Exec: "echo 'unclosed"},
		"cannot reach the handler": {URL: server.URL + "/?token=secret"},
		"name one handler":         {Exec: "cat", URL: server.URL},
		"http://":                  {URL: "localhost:9000"},
		"--parallel":               {Exec: "cat", Parallel: 65},
		"--fix":                    {Exec: "cat", Edits: dlq.Edits{Fix: ".a ="}},
		"cannot take effect":       {Exec: "cat", Edits: dlq.Edits{DropAttrs: []string{"*"}}},
	} {
		if trial, err := tryFile(t.Context(), t, options, "a", "b", "c"); trial != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v, %v; want an error with %q", options, trial, err, want)
		}
	}
}

func TestATimeoutEndsTheHandlersChildren(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ended := make(chan string)
	go func() {
		said, _ := os.ReadFile(pipe) // It returns once no process has the pipe open.
		ended <- string(said)
	}()
	handler := `(trap '' TERM; sleep 20; echo survived) > ` + pipe + ` & trap 'exit 0' TERM; wait`
	trial, err := tryFile(t.Context(), t, dlq.TryOptions{Exec: handler, Timeout: time.Second}, "x")
	if err != nil || trial.Failed != 1 || trial.Causes[0].Code != "Timeout" {
		t.Fatalf("got %+v, %v", trial, err)
	}
	if said := <-ended; said != "" {
		t.Errorf("a child %s", said)
	}
}

func TestOutputIsBounded(t *testing.T) {
	trial, err := tryFile(t.Context(), t, dlq.TryOptions{Exec: `yes | head -c 5000000 >&2; echo 'IOError: disk is full' >&2; exit 1`}, strings.Repeat("x", 200_000))
	if err != nil {
		t.Fatal(err)
	}
	if lines, err := trial.LogLines(0); err != nil || len(lines[0].Text) > 9<<10 || trial.Causes[0].Title != "IOError: disk is full" {
		t.Errorf("got %v, %v", counts(trial), err)
	}
}

func TestAnInterruptKeepsWhatWasLearnt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == "c" {
			cancel()
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	trial, err := tryFile(ctx, t, dlq.TryOptions{URL: server.URL}, "a", "b", "c", "d")
	if !errors.Is(err, context.Canceled) || trial.Passed != 2 || trial.Failed != 0 || trial.Untried != 2 || trial.Complete {
		t.Errorf("got %+v, %v", trial, err)
	}
}

func TestAFIFOGroupIsTriedInOrder(t *testing.T) {
	var mu sync.Mutex
	var order []string
	other := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) == "a:1" {
			<-other
		}
		mu.Lock()
		defer mu.Unlock()
		if order = append(order, string(body)); string(body) == "b:2" {
			close(other)
		}
	}))
	defer server.Close()
	_, err := tryFile(t.Context(), t, dlq.TryOptions{URL: server.URL, Parallel: 8}, "a:1", "a:2", "a:3", "b:1", "b:2")
	if err != nil || !slices.Equal(order, []string{"b:1", "b:2", "a:1", "a:2", "a:3"}) {
		t.Errorf("got %q, %v", order, err)
	}
}
