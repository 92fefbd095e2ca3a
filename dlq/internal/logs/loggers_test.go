package logs

// loggers are samples in the formats of widely used loggers and runtimes.
var loggers = []sample{
	{"a printed event is no error", `START RequestId: @R Version: $LATEST
{"Records": [{"messageId": "@A", "body": "{\"type\":\"payment failed\"}"}]}
END RequestId: @R
START RequestId: @S Version: $LATEST
Received event: {'Records': [{'messageId': '@B', 'body': '{"status":"error"}'}]}
END RequestId: @S`,
		""},
	{"Pydantic names the field", `2026-12-25 03:14:00,120 - worker - ERROR - Failed to process @A
Traceback (most recent call last):
  File "w.py", line 9, in run
    Order(**body)
pydantic_core._pydantic_core.ValidationError: 1 validation error for Order
amount
  Field required [type=missing, input_value={'id': 1}, input_type=dict]
    For further information visit https://errors.pydantic.dev/2.5/v/missing
2026-12-25 03:14:01,120 - worker - ERROR - Failed to process @B
Traceback (most recent call last):
  File "w.py", line 9, in run
    Order(**body)
pydantic_core._pydantic_core.ValidationError: 1 validation error for Order
sku
  Input should be a valid string [type=string_type, input_value=5, input_type=int]`,
		"pydantic_core._pydantic_core.ValidationError: 1 validation error for Order; field amount: Field required | pydantic_core._pydantic_core.ValidationError: 1 validation error for Order; field sku: Input should be a valid string"},
	{"structlog", `{"event": "handler_failed", "message_id": "@A", "level": "error", "exception": [{"exc_type": "KeyError", "exc_value": "'amount'", "frames": []}]}
2026-12-25 03:14:00 [error    ] handler_failed                 error=TimeoutError('read timed out') message_id=@B`,
		"KeyError: 'amount' | TimeoutError: read timed out"},
	{"Loguru", `2026-12-25 03:14:00.120 | ERROR    | app.worker:handle:42 - Failed to process @A: card declined
2026-12-25 03:14:00.120 | ERROR    | app.worker:retry:57 - Failed to process @B: card declined`,
		"card declined | card declined"},
	{"Node's cause", `@T	@R	ERROR	failed @A TypeError: fetch failed
    at node:internal/deps/undici/undici:12618:11
    at async handler (file:///var/task/index.mjs:3:9) {
  cause: Error: connect ECONNREFUSED 10.0.0.1:443
      at TCPConnectWrap.afterConnect [as oncomplete] (node:net:1555:16) {
    errno: -111,
    code: 'ECONNREFUSED'
  }
}
{"level":50,"time":1766632440000,"messageId":"@B","err":{"type":"TypeError","message":"fetch failed","stack":"TypeError: fetch failed\n    at x (a.js:1:1)","cause":{"type":"Error","message":"getaddrinfo ENOTFOUND api.shop","stack":"Error: getaddrinfo ENOTFOUND api.shop\n    at y (a.js:1:1)"}},"msg":"failed"}`,
		"Error: connect ECONNREFUSED 10.0.0.1:443 | Error: getaddrinfo ENOTFOUND api.shop"},
	{"Nest", `[Nest] 29  - 12/25/2026, 3:14:00 AM   ERROR [OrdersConsumer] Failed to process message @A: card declined
[Nest] 29  - 12/25/2026, 3:14:00 PM   ERROR [OrdersConsumer] message @B
QueryFailedError: deadlock detected
    at PostgresQueryRunner.query (/app/a.js:1:2)`,
		"card declined | QueryFailedError: deadlock detected"},
	{"Java, suppressed", `03:14:00.120 [pool-1-thread-3] ERROR com.shop.Worker - Failed @A
java.lang.IllegalStateException: no stock
	at a.B.c(B.java:1)
	Suppressed: java.io.IOException: close failed
		at a.B.d(B.java:2)
	Caused by: java.net.SocketException: Broken pipe
		at a.B.e(B.java:2)
03:14:00.120 [pool-1-thread-3] ERROR com.shop.Worker - Failed @B
java.lang.NullPointerException
	at a.B.c(B.java:1)`,
		"java.lang.IllegalStateException: no stock | java.lang.NullPointerException"},
	{"ECS and OpenTelemetry", `{"@timestamp":"@T","log.level":"ERROR","message":"card was declined for @A"}
{"Timestamp":"@T","SeverityText":"ERROR","Body":"failed","Attributes":{"exception.type":"ValueError","exception.message":"bad date","messaging.message.id":"@B"}}`,
		"card was declined for @A | ValueError: bad date"},
	{"Go, log and zerolog", `2026/12/25 03:14:00 message @A: Post "https://pay.shop/charge": context deadline exceeded
3:14AM ERR handle failed error="dial tcp 10.0.0.1:5432: connect: connection refused" message_id=@B`,
		`Post "https://pay.shop/charge": context deadline exceeded | dial tcp 10.0.0.1:5432: connect: connection refused`},
	{"Go, panic on Lambda", `START RequestId: @R Version: $LATEST
2026/12/25 03:14:00 processing @A
2026/12/25 03:14:00 {"errorMessage":"assignment to entry in nil map","errorType":"plainError","stackTrace":[{"path":"a.go","line":39,"label":"lambdaPanicResponse"}]}
2026/12/25 03:14:00 calling the handler function resulted in a panic, the process should exit
RequestId: @R Error: Runtime exited with error: exit status 1
Runtime.ExitError
END RequestId: @R`,
		"assignment to entry in nil map"},
	{".NET's JSON console, and NLog", `{"EventId":0,"LogLevel":"Error","Category":"Shop.Worker","Message":"Failed @A","Exception":"System.TimeoutException: The operation has timed out.    at Shop.Worker.Run() in /src/W.cs:line 20    at Shop.Worker.Loop()","State":{"Message":"Failed"}}
2026-12-25 03:14:00.1200|ERROR|Shop.Worker|Failed to handle @B: card declined`,
		"System.TimeoutException: The operation has timed out. | card declined"},
	{"Node's heap", `START RequestId: @R Version: $LATEST
@T	@R	INFO	got @A
FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory
 1: 0xb7a940 node::Abort() [/var/lang/bin/node]
RequestId: @R Error: Runtime exited with error: signal: aborted
Runtime.ExitError
END RequestId: @R
REPORT RequestId: @R	Duration: 9 ms	Status: error	Error Type: Runtime.ExitError`,
		"Reached heap limit Allocation failed - JavaScript heap out of memory"},
	{"a line within a line", `{"log":"{\"level\":\"error\",\"message_id\":\"@A\",\"error\":\"card declined\"}\n","stream":"stdout","time":"@T"}
{"level":"error","msg":"failed","message_id":"@B","error":{"code":"card_declined","message":"Your card was declined"}}`,
		"card declined | Your card was declined"},
	{"W3C traces", `@T INFO traceparent=00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01 got @A
@T ERROR trace_id=4bf92f3577b34da6a3ce929d0e0e4736 KeyError: 'a'
@T  INFO [orders,5bf92f3577b34da6a3ce929d0e0e4737,10f067aa0ba902b7] 1 --- [c-1] a.B : got @B
@T ERROR [orders,5bf92f3577b34da6a3ce929d0e0e4737,20f067aa0ba902b8] 1 --- [c-1] a.B : card declined`,
		"KeyError: 'a' | card declined"},
	{"a status in a field of its own", `{"level":"error","messageId":"@A","msg":"upstream call failed","status":404}
{"level":"error","messageId":"@B","msg":"upstream call failed","status":503}`,
		"upstream call failed (status 404) | upstream call failed (status 503)"},
	{"a reason under an unknown name", `{"level":"error","id":"@A","detail":"card declined"}`,
		`{"level":"error","id":"@A","detail":"card declined"}`},
	{"Zod names the field", `@T ERROR failed @A ZodError: [
  {
    "path": ["amount"],
    "message": "Required"
  }
]
    at parse (zod.js:43:31)`,
		"ZodError: field amount: Required"},
	{"Python's wrapper that leaves the reason to its cause", `@T ERROR failed @A
Traceback (most recent call last):
  File "a.py", line 1, in f
ConnectionResetError: peer went away

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "a.py", line 3, in f
shop.ShippingError: could not book a courier`,
		"ConnectionResetError: peer went away"},
	{"Rich's box", `@T ERROR failed @A
         ╭──── Traceback (most recent call last) ────╮
         │ /app/a.py:3 in f                          │
         ╰───────────────────────────────────────────╯
         ValueError: the date is before the
         epoch`,
		"ValueError: the date is before the epoch"},
	{"Rust's panic", `@T INFO got @A
thread 'main' panicked at src/main.rs:9:5:
attempt to divide by zero
@T INFO got @B
thread 'main' panicked at src/main.rs:7:5:
no entry found for key`,
		"panic: attempt to divide by zero | panic: no entry found for key"},
	{"Ruby's Logger, given an exception", `E, [2026-12-25T03:14:00.120 #7] ERROR -- @A: none left (Shop::NoStock)`, "Shop::NoStock: none left"},
	{"a recovered panic in a field", `{"level":"error","msg":"handler panicked","id":"@A","panic":"assignment to entry in nil map"}`, "assignment to entry in nil map"},
	{"Celery's prefix on each line of a printed traceback", `[2026-12-25 03:14:00,012: WARNING/ForkPoolWorker-6] failed on @A Traceback (most recent call last):
[2026-12-25 03:14:00,013: WARNING/ForkPoolWorker-6] failed on @A   File "a.py", line 1, in f
[2026-12-25 03:14:00,013: WARNING/ForkPoolWorker-6] failed on @A     raise ValueError(why)
[2026-12-25 03:14:00,014: WARNING/ForkPoolWorker-6] failed on @A shop.OutOfStock: none left`, "shop.OutOfStock: none left"},
	{"journalctl", `Dec 25 03:14:00 ip-10-0-0-1 java[812]: ERROR failed on @A
Dec 25 03:14:00 ip-10-0-0-1 java[900]: ERROR failed on @B: disk full
Dec 25 03:14:00 ip-10-0-0-1 java[812]: java.lang.IllegalStateException: no stock
Dec 25 03:14:00 ip-10-0-0-1 java[812]: #011at a.B.c(B.java:1)`, "java.lang.IllegalStateException: no stock | disk full"},
	{"Heroku", "@T app[worker.1]: ERROR failed to handle @A\n@T app[worker.1]: RangeError: too far\n@T app[worker.1]:     at f (/a.js:1:2)", "RangeError: too far"},
	{"Watermill's unescaped quotes", `[watermill] 2026/12/25 03:14:00 level=ERROR msg="Handler returned error" err="Post "http://pay": EOF" message_uuid=@A`, `Post "http://pay": EOF`},
	{"Java's XML parser", "SEVERE: null @A\norg.xml.sax.SAXParseException; lineNumber: 1; the entity has no name\n\tat a.B.c(B.java:1)", "org.xml.sax.SAXParseException: lineNumber: 1; the entity has no name"},
	{"a validator's list in a field", `{"level":"ERROR","message":"Invalid payload","id":"@A","issues":[{"path":["lines",0,"sku"],"message":"Required"}]}`, "Invalid payload; field lines.sku: Required"},
	{"Ruby's hint under an error", "E, [@T #7] ERROR -- @A: undefined method 'upcase' for nil\n\n  name.upcase\n      ^^^^^^^ (NoMethodError)\n/app/a.rb:4:in 'issue'", "NoMethodError: undefined method 'upcase' for nil"},
	{"Laravel's worker", "[2026-12-25 03:14:00] production.ERROR: @A: no stock\n[2026-12-25 03:14:00][@A] Failed:     App\\Jobs\\Ship", "no stock"},
	{"Quarkus and GELF", `{"level":"ERROR","message":"failed @A","exception":{"exceptionType":"a.Wrapper","message":"not shipped","causedBy":{"exception":{"exceptionType":"a.OutOfStock","message":"none left"}}}}
{"short_message":"failed @B","full_message":"java.io.IOException: disk full\n\tat a.B.c(B.java:1)","level":3}`, "a.OutOfStock: none left | java.io.IOException: disk full"},
	{"Elixir's crash report", "03:14:00.120 [error] GenServer #PID<0.1.0> terminating\n** (KeyError) key :sku not found\n    a.ex:6: A.b/1\nLast message: {:ship, \"@A\"}", "KeyError: key :sku not found"},
	{"Java on Lambda, unhandled", "START RequestId: @R Version: 1\ngot @A\ngot @B\nno such zone: java.time.DateTimeException\rjava.time.DateTimeException: no such zone\r\tat a.B.c(B.java:1)\nEND RequestId: @R",
		"java.time.DateTimeException: no such zone | java.time.DateTimeException: no such zone"},
	{"Guzzle's answer on its own line", "@T ERROR @A: Client error: `PUT /a` resulted in a `400 Bad Request` response:\n{\"detail\":\"no such list\"}",
		"Client error: `PUT /a` resulted in a `400 Bad Request` response: no such list"},
	{"Rails, with a text of two lines", "Error performing SmsJob (Job ID: @A) in 5ms: Sms::RestError (not created\nthe recipient opted out):\n/app/a.rb:11:in 'perform'", "Sms::RestError: not created the recipient opted out"},
	{".NET's timeout", "fail: W[0]\n      failed @A\n      System.Threading.Tasks.TaskCanceledException: the timeout elapsed\n       ---> System.IO.IOException: canceled\n         at A.B()",
		"System.Threading.Tasks.TaskCanceledException: the timeout elapsed"},
	{"a traceback under a message of several lines", "@T ERROR @A failed\n[SQL: insert]\n(Background on this error)\n" + traceback + "\n  File \"a.py\", line 1\nsqlite3.IntegrityError: no guest",
		"sqlite3.IntegrityError: no guest"},
	{"Log4j", `{"level":"ERROR","message":"Failed @A","thrown":{"message":"no stock","name":"java.lang.IllegalStateException"}}`,
		"java.lang.IllegalStateException: no stock"},
}
