package logs

// layout is how one consumer logs an attempt. Each string is one write.
//
// $ID is a value that identifies the message, $NAME its field and $NOUN a word for it. What is
// between « and » is logged only by a consumer that names the message with its error.
type layout struct {
	name        string
	start, done string
	fail        []string
	// lambda means that attempts come in invocations, with a stream for each worker.
	lambda bool
	// wordless means that its failures can be known only by how they differ from healthy messages' lines.
	wordless bool
}

const (
	pythonTrace = "Traceback (most recent call last):\n  File \"/app/w.py\", line 31, in run\n    handle(body)\nshop.$CLASS: $TEXT"
	javaTrace   = "io.awspring.cloud.sqs.listener.ListenerExecutionFailedException: Listener failed to process message\n\tat a.B.c(B.java:10)\n" +
		"Caused by: com.shop.$CLASS: $TEXT\n\tat com.shop.L.on(L.java:22)\n\t... 9 common frames omitted"
	nodeTrace   = "$CLASS: $TEXT\n    at handle (/app/w.js:12:9)\n    at async Consumer.run (/app/c.js:80:7)"
	dotnetTrace = "Shop.$CLASS: $TEXT\n   at Shop.Worker.Handle(Message m) in /src/Worker.cs:line 41"
	rubyFrames  = "/srv/app/jobs/ship_job.rb:9:in 'ShipJob#perform'\n/usr/local/bundle/gems/a-1.0/lib/a.rb:68:in 'call'"
)

var layouts = []layout{
	{name: "Python logging", start: "$LOCAL INFO shop.worker: Processing $NOUN $ID", done: "$LOCAL INFO shop.worker: Processed $NOUN $ID",
		fail: []string{"$LOCAL ERROR shop.worker: Failed to process« $NOUN $ID»\n" + pythonTrace}},
	{name: "Python threads", start: "$LOCAL - ThreadPoolExecutor-0_$W - INFO - got $ID",
		fail: []string{"$LOCAL - ThreadPoolExecutor-0_$W - ERROR - handler raised« on $ID»\n" + pythonTrace}},
	{name: "Python basicConfig", start: "INFO:root:received $NOUN $ID", fail: []string{"ERROR:root:Error processing« $NOUN $ID»: $TEXT"}},
	{name: "Python print", start: "working on $NOUN $ID", done: "finished $ID", fail: []string{"«$NOUN $ID failed»", pythonTrace}},
	{name: "Python paragraphs", start: "$LOCAL INFO w: start $NOUN $ID", fail: []string{"$LOCAL ERROR w: handler failed\n" + pythonTrace +
		"\nDETAIL:  see the server's log\n\n[SQL: INSERT INTO t VALUES (%s)]\n«[parameters: ('$ID',)]\n»(Background on this error at: https://example.com/e)"}},
	{name: "structlog", start: `{"$NAME": "$ID", "event": "received", "level": "info", "timestamp": "$T"}`,
		fail: []string{`{«"$NAME": "$ID", »"event": "handler_failed", "level": "error", "timestamp": "$T", "exception": "Traceback (most recent call last):\n  File \"w.py\", line 3, in f\n$CLASS: $TEXT"}`}},
	{name: "Celery", start: "[$LOCAL: INFO/ForkPoolWorker-$W] Task shop.ship[$ID] received", done: "[$LOCAL: INFO/ForkPoolWorker-$W] Task shop.ship[$ID] succeeded in 0.04s: None",
		fail: []string{"[$LOCAL: ERROR/ForkPoolWorker-$W] Task shop.ship«[$ID]» raised unexpected: $CLASS('$TEXT')\n" + pythonTrace}},
	{name: "Spring Boot", start: "$T  INFO 1 --- [shop] [ntContainer#0-$W] com.shop.Listener      : Received $NOUN $ID",
		done: "$T  INFO 1 --- [shop] [ntContainer#0-$W] com.shop.Listener      : Completed $NOUN $ID",
		fail: []string{"$T ERROR 1 --- [shop] [ntContainer#0-$W] i.a.c.s.l.s.AbstractSink : Error processing« $NOUN $ID».\n\n" + javaTrace + "\n"}},
	{name: "Logback", start: "$CLOCK [pool-2-thread-$W] INFO  com.shop.Worker - Handling $NAME=$ID",
		fail: []string{"$CLOCK [pool-2-thread-$W] WARN  com.shop.Worker - Execution of listener failed« for $NAME=$ID»\n" + javaTrace}},
	{name: "Logstash", start: `{"@timestamp":"$T","message":"Received","logger_name":"c.s.L","thread_name":"sqs-listener-$W","level":"INFO","level_value":20000,"$NAME":"$ID"}`,
		fail: []string{`{"@timestamp":"$T","message":"Listener failed","logger_name":"c.s.L","thread_name":"sqs-listener-$W","level":"ERROR","level_value":40000,"stack_trace":"c.s.$CLASS: $TEXT\n\tat a.B.c(B.java:1)\n"«,"$NAME":"$ID"»}`}},
	{name: ".NET console", start: "info: Shop.Worker[0]\n      Handling $NOUN $ID", done: "info: Shop.Worker[0]\n      Handled $NOUN $ID in 12ms",
		fail: []string{"fail: Shop.Worker[0]\n      Could not handle« $NOUN $ID»\n      " + dotnetTrace}},
	{name: "Serilog", start: "[$CLOCK INF] Processing $NOUN $ID", fail: []string{"[$CLOCK ERR] Unhandled exception« for $NOUN $ID»\n" + dotnetTrace}},
	{name: "Serilog compact", start: `{"@t":"$T","@mt":"Processing {$NAME}","$NAME":"$ID","ThreadId":$W}`,
		fail: []string{`{"@t":"$T","@mt":"Failed","@l":"Error","@x":"Shop.$CLASS: $TEXT\r\n   at Shop.W.Run()",«"$NAME":"$ID",»"ThreadId":$W}`}},
	{name: "log4net", start: "$LOCAL [$W] INFO  Shop.Worker - Received $NOUN $ID", fail: []string{"$LOCAL [$W] ERROR Shop.Worker - Failed« $NOUN $ID»\n" + dotnetTrace}},
	{name: "NLog", start: "$LOCAL|$W|INFO|Shop.Worker|Handling $ID", fail: []string{"$LOCAL|$W|ERROR|Shop.Worker|Failed« $ID» " + dotnetTrace}},
	{name: "Serilog's file", start: `$LOCAL +00:00 [INF] <$W> Handling "$ID"`, fail: []string{"$LOCAL +00:00 [ERR] <$W> Crashed« on $ID»\n" + dotnetTrace}},
	{name: "Micronaut", start: "$CLOCK [default-nioEventLoopGroup-1-$W] INFO  c.s.C - consuming $ID",
		fail: []string{"$CLOCK [default-nioEventLoopGroup-1-$W] ERROR c.s.C - Error consuming« $ID»\n" + javaTrace}},
	{name: "Loguru", start: "$LOCAL | INFO     | app:run:10 - got $ID",
		fail: []string{"$LOCAL | ERROR    | app:run:14 - Caught« for $ID»\n" + traceback + "\n\n> File \"w.py\", line 1, in run\n    handle(m)\n\nshop.$CLASS: $TEXT"}},
	{name: "Loguru's JSON", start: `{"record": {"exception": null, "extra": {"$NAME": "$ID"}, "level": {"name": "INFO", "no": 20}, "message": "got"}}`,
		fail: []string{`{"record": {"exception": {"type": "$CLASS", "value": "$TEXT"}, "extra": {«"$NAME": "$ID"»}, "level": {"name": "ERROR", "no": 40}, "message": "failed"}}`}},
	{name: "pino-pretty", start: "[$CLOCK] INFO (1$W): received\n    $NAME: \"$ID\"", fail: []string{"[$CLOCK] ERROR (1$W): handler failed\n«    $NAME: \"$ID\"\n»" +
		"    err: {\n      \"type\": \"$CLASS\",\n      \"stack\":\n          $CLASS: $TEXT\n              at handle (/app/w.js:12:9)\n    }"}},
	{name: "an object on Node's console", start: "processing { $NAME: '$ID' }", fail: []string{"failed {\n«  $NAME: '$ID',\n»  error: '$TEXT'\n}"}},
	{name: "glog", start: "I1225 $CLOCK       1 w.go:40] processing $NOUN $ID", fail: []string{"E1225 $CLOCK       1 w.go:52] «$NOUN $ID: »$TEXT"}},
	{name: "slog's groups", start: `{"time":"$T","level":"INFO","msg":"received","worker":$W,"job":{"$NAME":"$ID"}}`,
		fail: []string{`{"time":"$T","level":"ERROR","msg":"job failed","worker":$W,"job":{«"$NAME":"$ID",»"err":"$TEXT"}}`}},
	{name: "slog", start: "time=$T level=INFO msg=received worker=$W $NAME=$ID", done: "time=$T level=INFO msg=done worker=$W $NAME=$ID took=14ms",
		fail: []string{`time=$T level=ERROR msg="handler failed" worker=$W« $NAME=$ID» err="ship: $TEXT"`}},
	{name: "zap", start: `{"level":"info","ts":$EPOCH,"caller":"w/main.go:40","msg":"handling","$NAME":"$ID"}`,
		fail: []string{`{"level":"error","ts":$EPOCH,"caller":"w/main.go:52","msg":"failed",«"$NAME":"$ID",»"error":"$TEXT","stacktrace":"main.run\n\t/w/main.go:52"}`}},
	{name: "zap console", start: "$T\tINFO\tw/main.go:40\thandling\t{\"$NAME\": \"$ID\"}",
		fail: []string{"$T\tERROR\tw/main.go:52\tfailed\t{«\"$NAME\": \"$ID\", »\"error\": \"$TEXT\"}\nmain.run\n\t/w/main.go:52\nruntime.main\n\t/go/proc.go:283"}},
	{name: "Go log", start: "$SLASHED processing $NOUN $ID", fail: []string{"$SLASHED failed to process« $NOUN $ID»: $TEXT"}},
	{name: "logrus", start: `time="$T" level=info msg="got one" $NAME=$ID`, fail: []string{`time="$T" level=error msg="could not process" error="$TEXT"« $NAME=$ID»`}},
	{name: "Rails", start: "I, [$T #$W]  INFO -- : [ActiveJob] [ShipJob] Performing ShipJob with $NOUN $ID", done: "I, [$T #$W]  INFO -- : [ActiveJob] [ShipJob] Performed ShipJob with $NOUN $ID in 8.1ms",
		fail: []string{"E, [$T #$W] ERROR -- : [ActiveJob] [ShipJob] Error performing ShipJob« ($NOUN $ID)» from Sqs(work) in 9.2ms: Shop::$CLASS ($TEXT):\n" + rubyFrames}},
	{name: "Ruby, in three writes", start: "$T 7 TID-g$Wx ShipWorker/work/$ID INFO: started",
		fail: []string{"$T 7 TID-g$Wx ShipWorker/work/$ID INFO: failed in: 3.1 ms", "$T 7 TID-g$Wx ERROR: Processor failed: $TEXT", "$T 7 TID-g$Wx ERROR: " + rubyFrames}},
	{name: "Ruby full_message", start: "I, [$T #$W]  INFO -- : got $NOUN $ID",
		fail: []string{"E, [$T #$W] ERROR -- : «$ID: »/srv/w.rb:9:in 'Worker#run': $TEXT (Shop::$CLASS)\n\tfrom /srv/w.rb:20:in 'loop'"}},
	{name: "Laravel", start: `[$LOCAL] production.INFO: Processing {"$NAME":"$ID"} `,
		fail: []string{`[$LOCAL] production.ERROR: $TEXT {«"$NAME":"$ID",»"exception":"[object] (App\\Jobs\\$CLASS(code: 0): $TEXT at /var/www/app/Ship.php:31)` +
			"\n[stacktrace]\n#0 /var/www/vendor/a.php(36): App\\\\Ship->handle()\n#1 {main}\n\"} "}},
	{name: "PHP, uncaught", start: "[$LOCAL] handling $NOUN $ID",
		fail: []string{"«[$LOCAL] $NOUN $ID failed»", "PHP Fatal error:  Uncaught App\\$CLASS: $TEXT in /srv/w.php:12\nStack trace:\n#0 /srv/w.php(30): handle()\n#1 {main}\n  thrown in /srv/w.php on line 12"}},
	{name: "Monolog JSON", start: `{"message":"Received","context":{"$NAME":"$ID"},"level":200,"level_name":"INFO","datetime":"$T"}`,
		fail: []string{`{"message":"Error thrown while handling message. Sending for retry #1 using 1000 ms delay.","context":{«"$NAME":"$ID",»"exception":{"class":"Symfony\\HandlerFailedException","message":"Handling failed","previous":{"class":"App\\$CLASS","message":"$TEXT"}}},"level":300,"level_name":"WARNING","datetime":"$T"}`}},
	{name: "pino", start: `{"level":30,"time":$MILLIS,"pid":1,"hostname":"ip-10-0-1-7","$NAME":"$ID","msg":"received"}`, done: `{"level":30,"time":$MILLIS,"pid":1,"hostname":"ip-10-0-1-7","$NAME":"$ID","msg":"processed"}`,
		fail: []string{`{"level":50,"time":$MILLIS,"pid":1,"hostname":"ip-10-0-1-7",«"$NAME":"$ID",»"err":{"type":"$CLASS","message":"$TEXT","stack":"$CLASS: $TEXT\n    at f (/a.js:1:2)"},"msg":"failed"}`}},
	{name: "pino child", start: `{"level":30,"time":$MILLIS,"reqId":"$R","$NAME":"$ID","msg":"received"}`,
		fail: []string{`{"level":50,"time":$MILLIS,"reqId":"$R","err":{"type":"$CLASS","message":"$TEXT"},"msg":"failed"}`}},
	{name: "winston", start: `info: received {"$NAME":"$ID"}`, fail: []string{`error: $TEXT {«"$NAME":"$ID",»"service":"shop"}`}},
	{name: "winston printf", start: "$T info: received $NOUN $ID", fail: []string{"$T error: «$NOUN $ID: »$TEXT"}},
	{name: "console", start: "processing $NOUN $ID", fail: []string{"«could not process $ID »" + nodeTrace}},
	{name: "console, a notice and its error", start: "processing $NOUN $ID", fail: []string{"Failed to process $NOUN $ID", nodeTrace}},
	{name: "console, the error first", fail: []string{nodeTrace, "$NOUN $ID failed, will retry"}},
	{name: "a quoted body", start: "$LOCAL INFO received $BODY", fail: []string{"$LOCAL ERROR could not process «$BODY»\n" + pythonTrace}},
	{name: "prints with no word of failure", wordless: true, start: "[w$W] on $NOUN $ID", done: "[w$W] fine", fail: []string{"[w$W] !! «$ID »$TEXT", "[w$W] putting it back"}},
	{name: "one line with the outcome", wordless: true, done: `t=$T $NAME=$ID res=ok ms=12`, fail: []string{`t=$T $NAME=$ID res=ko grund="$TEXT" ms=12`}},
	{name: "Lambda, Node", lambda: true, start: "$T\t$R\tINFO\tHandling $NOUN $ID", fail: []string{"$T\t$R\tERROR\t«$NOUN $ID failed »" + nodeTrace}},
	{name: "Lambda, Python", lambda: true, start: "Handling $NOUN $ID", done: "[INFO]\t$T\t$R\tDone with $ID", fail: []string{"[ERROR]\t$T\t$R\tFailed« $NOUN $ID»\n" + pythonTrace}},
	{name: "Lambda, JSON", lambda: true, start: `{"timestamp":"$T","level":"INFO","requestId":"$R","message":"handling $NOUN $ID"}`,
		fail: []string{`{"timestamp":"$T","level":"ERROR","requestId":"$R","message":"failed« $NOUN $ID»","errorType":"$CLASS","errorMessage":"$TEXT","stackTrace":["$CLASS: $TEXT","    at f (/a.js:1:2)"]}`}},
	{name: "Lambda, Java", lambda: true, start: "$LOCAL $R INFO  Handler - got $NOUN $ID", fail: []string{"$LOCAL $R ERROR Handler - failed« $NOUN $ID»\n" + javaTrace}},
}
