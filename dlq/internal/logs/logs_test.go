package logs

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/logsource"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
)

// In the samples, @A and @B are wanted messages, @X is another, and @R and @S are requests.
var ids = strings.NewReplacer(
	"@A", "aaaaaaaa-0000-4000-8000-000000000001", "@B", "bbbbbbbb-0000-4000-8000-000000000002", "@X", "eeeeeeee-0000-4000-8000-000000000003",
	"@R", "cccccccc-0000-4000-8000-000000000004", "@S", "dddddddd-0000-4000-8000-000000000005", "@T", "2026-12-25T03:14:00.000Z")

func twoWanted() *Joiner {
	j := NewJoiner(Query{Failed: true})
	j.Want(context.Background(), origin.Decode(&message.Message{ID: ids.Replace("@A"), Attributes: map[string]string{"AWSTraceHeader": "Root=1-67ab12cd-0123456789abcdef01234567"}}))
	j.Want(context.Background(), origin.Decode(&message.Message{ID: ids.Replace("@B")}))
	return j
}

// errorsOf gives A's error, and B's after a bar if it has one.
func errorsOf(j *Joiner) string {
	var found [2]string
	for f := range j.Findings() {
		found[f.Message] = strings.Trim(f.Code+": "+f.Text, ": ")
	}
	return strings.TrimSuffix(found[0]+" | "+found[1], " | ")
}

type sample struct{ name, log, want string }

var samples = []sample{
	{"Python, chained", `2026-12-25 03:14:00,120 ERROR worker failed on @A
Traceback (most recent call last):
  File "a.py", line 1, in f
OSError: no route

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "a.py", line 3, in f
shop.OutOfStock: none left
2026-12-25 03:14:01,000 INFO idle`, "shop.OutOfStock: none left"},
	{"Python on Lambda, unhandled", "START RequestId: @R Version: 1\ngot @A\ngot @B\n[ERROR] KeyError: 'amount'\rTraceback (most recent call last):\r\u00a0\u00a0File \"a.py\", line 1\nEND RequestId: @R",
		"KeyError: 'amount' | KeyError: 'amount'"},
	{"Node on Lambda", "@T\t@R\tINFO\tgot @A\n@T\t@R\tERROR\tInvoke Error \t" + `{"errorType":"TypeError","errorMessage":"x is not a function","stack":["TypeError: x is not a function","    at f (a.js:1:2)"]}`,
		"TypeError: x is not a function"},
	{"pino", `{"level":50,"reqId":"r1","messageId":"@A","err":{"type":"RangeError","message":"too far"},"msg":"oh no"}`, "RangeError: too far"},
	{"Java, root cause", `2026-12-25 03:14:00.120 ERROR 1 --- [pool-1] c.s.Listener : Error processing @A
org.spring.ListenerExecutionFailedException: Listener failed
	at a.B.c(B.java:1)
Caused by: java.net.SocketTimeoutException: Read timed out
	at a.B.d(B.java:2)
	... 12 more`, "java.net.SocketTimeoutException: Read timed out"},
	{".NET, inner", `fail: Shop.Worker[0]
      Could not handle @A
      System.AggregateException: One or more errors occurred.
       ---> System.FormatException: Bad date
         at Shop.Parse() in A.cs:line 3`, "System.FormatException: Bad date"},
	{"Go, panic", "START RequestId: @R Version: 1\n2026/12/25 03:14:00 got @A\npanic: runtime error: index out of range [3]\n\ngoroutine 1 [running]:\nmain.f(0x1)\n\t/a.go:1 +0x1\n" +
		"RequestId: @R Error: Runtime exited with error: exit status 2\nEND RequestId: @R", "panic: runtime error: index out of range [3]"},
	{"logfmt", `time=@T level=INFO msg=received message_id=@A request_id=r-77` + "\n" + `time=@T level=ERROR msg="cannot save" err="dial tcp: refused" request_id=r-77`, "dial tcp: refused"},
	{"the logger's words", "@T ERROR [main] Failed to process message @A: card declined attempt=3\nWARN retrying @B after ValueError('bad date') request_id=q1", "card declined | ValueError: bad date"},
	{"a timeout", "START RequestId: @R Version: 1\ngot @A\n@T @R Task timed out after 3.00 seconds\nEND RequestId: @R\nSTART RequestId: @S Version: 1\ngot @B\nEND RequestId: @S\n" +
		"REPORT RequestId: @S\tDuration: 3000.00 ms\tStatus: timeout", "Task timed out after 3.00 seconds | Task timed out after 3.00 seconds"},
	{"out of memory", "START RequestId: @R Version: 1\ngot @A\nEND RequestId: @R\nREPORT RequestId: @R\tDuration: 9 ms\tStatus: error\tError Type: Runtime.OutOfMemory", "OutOfMemory: the runtime was killed"},
	{"the last error wins", "INFO [@R] got @A\nERROR [@R] KeyError: 'a'\nINFO [@S] got @A\nERROR [@S] disk is full\nERROR giving up on message @A", "disk is full"},
	{"the exception outranks its summary", "INFO req=a1b2 got @A\nERROR req=a1b2 KeyError: 'a'\nERROR req=a1b2 order was not placed", "KeyError: 'a'"},
	{"a batch", "INFO [@R] message @A\nERROR [@R] KeyError: 'a'\nINFO [@R] message @X\nERROR [@R] KeyError: 'x'\nINFO [@R] message @B\nERROR [@R] KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"a batch, named after", "ERROR [@R] KeyError: 'a'\nWARN [@R] message @A failed\nERROR [@R] KeyError: 'b'\nWARN [@R] message @B failed", "KeyError: 'a' | KeyError: 'b'"},
	{"another's error", "INFO [@R] message @A\nINFO [@R] message @B\nERROR [@R] message @B: KeyError: 'b'\nERROR [@R] message @X: KeyError: 'x'", " | KeyError: 'b'"},
	{"a customer's ID is no link", "INFO got @A for customer @R\nERROR customer @R KeyError: 'a'", ""},
	{"another message with the same trace", "ERROR message @X failed in 1-67ab12cd-0123456789abcdef01234567: KeyError: 'x'", ""},
	{"a payload is no error", `INFO got @A {"error":"none of ours"}`, ""},
	{"Node's console.error", "@T\t@R\tERROR\tcould not handle @A Error: socket hang up\n    at f (a.js:1:2) {\n  code: 'ECONNRESET'\n}", "Error: socket hang up"},
	{"a request named in words", "@T INFO received @A RequestId: r-1\n@T INFO received @B RequestId: r-2\n@T ERROR RequestId: r-1 KeyError: 'a'\n@T ERROR RequestId: r-2 payment was declined", "KeyError: 'a' | payment was declined"},
	{"a request in brackets", "INFO [req-7] start @A\nERROR [req-7] handler failed: CustomerNotFound: c-17\nINFO [req-7] done with @A", "CustomerNotFound: c-17"},
	{"a short request ID", `{"level":"info","requestId":"abcdef","messageId":"@A"}` + "\n" + `{"level":"error","requestId":"abcdef","msg":"quota used up"}`, "quota used up"},
	{"Java, inline", "@T [main] ERROR c.s.Worker - Failed @A: java.lang.IllegalStateException: no stock\n\tat a.B.c(B.java:1)", "java.lang.IllegalStateException: no stock"},
	{"a trace", `{"level":"error","xray_trace_id":"1-67ab12cd-0123456789abcdef01234567","error":"quota used up"}`, "quota used up"},
	{"aws logs tail", "2026-12-25T03:14:00.000000+00:00 d/[$LATEST]1 START RequestId: @R\n2026-12-25T03:14:00.000000+00:00 d/[$LATEST]2 START RequestId: @S\n" +
		"2026-12-25T03:14:01.000000+00:00 d/[$LATEST]1 got @A\n2026-12-25T03:14:01.000000+00:00 d/[$LATEST]2 got @B\n2026-12-25T03:14:02.000000+00:00 d/[$LATEST]1 [ERROR] KeyError: 'a'", "KeyError: 'a'"},
	{"an export", `{ "events": [{"logStreamName":"s","timestamp":1798168440002,"message":"ERROR @A KeyError: 'new'"},{"logStreamName":"t","timestamp":1798168440001,"message":"ERROR @A KeyError: 'old'"}]}`, "KeyError: 'new'"},
}

func TestJoin(t *testing.T) {
	for _, c := range slices.Concat(samples, loggers) {
		j := twoWanted()
		if _, err := logsource.Read(t.Context(), "app.log", strings.NewReader(ids.Replace(c.log)), j); err != nil {
			t.Fatal(err)
		}
		if got := errorsOf(j); got != ids.Replace(c.want) {
			t.Errorf("%s: %q, want %q", c.name, got, c.want)
		}
	}
}

func FuzzJoin(f *testing.F) {
	for _, c := range slices.Concat(samples, loggers) {
		f.Add(c.log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		j := twoWanted()
		for line := range strings.Lines(ids.Replace(log)) {
			j.Add(Event{Text: line})
		}
		for finding := range j.Findings() {
			if (finding.Decisive >= 0) != (finding.Code+finding.Text != "") || finding.Decisive >= len(finding.Lines) {
				t.Errorf("%+v", finding)
			}
		}
	})
}
