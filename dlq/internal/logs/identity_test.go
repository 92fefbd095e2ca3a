package logs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
)

// joinCase has its messages' bodies, and their errors with bars between them. The IDs are m-000001 and on.
type joinCase struct {
	name   string
	bodies []string
	join   string
	log    string
	want   string
}

var (
	twoOrders   = []string{`{"orderId":"ord-1001","customerId":"cus_500100","amount":250000}`, `{"orderId":"ord-1002","customerId":"cus_500200","amount":310000}`}
	threeOrders = append(twoOrders[:2:2], `{"orderId":"ord-1003","customerId":"cus_500300","amount":990000}`)
	fourOrders  = append(threeOrders[:3:3], `{"orderId":"ord-1004"}`)
	twoEvents   = []string{`{"type":"order.paid","orderId":"ord-1001"}`, `{"type":"order.shipped","orderId":"ord-1001"}`}
)

var identityCases = []joinCase{
	{"an amount, a date and a short number", []string{`{"id":17,"total":250000,"day":"2026-12-24","price":"1999.99"}`}, "",
		"ERROR 17 retries left: KeyError: 'a'\nERROR total 250000 refused\nERROR report for 2026-12-24 failed: disk full\nERROR 1999.99 is too much", ""},
	{"part of a longer value", twoOrders, "", "ERROR order ord-10011: KeyError: 'a'\nERROR order xord-1002: KeyError: 'b'", " | "},
	{"a number that is a duration or a port", []string{`{"orderId":300125}`, `{"orderId":300126}`}, "",
		"ERROR upstream timed out after 300125 ms\nERROR pid 300126 crashed: signal 11", " | "},
	{"a labelled number", []string{`{"order":{"id":300125}}`, `{"order":{"id":300126}}`}, "",
		"ERROR order 300125: KeyError: 'a'\nERROR order_id=300126 err=\"disk full\"", "KeyError: 'a' | disk full"},
	{"a short number, named outright", []string{`{"id":17}`, `{"id":18}`}, ".id",
		"ERROR job 17 failed: KeyError: 'a'\nERROR job 18 failed: disk full after 17 ms\nERROR job 19 failed: 18 rows are locked", "KeyError: 'a' | disk full after 17 ms"},
	{"a word, named outright", []string{`{"slug":"alpha"}`, `{"slug":"beta"}`}, ".slug", "ERROR alpha: KeyError: 'a'\nERROR beta: KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"a tenant that all share", []string{`{"tenant":"t-900100","n":1}`, `{"tenant":"t-900100","n":2}`}, "", "ERROR tenant t-900100: KeyError: 'a'", " | "},
	{"the customer's other order", threeOrders, "", "ERROR order ord-2001 of cus_500100: KeyError: 'x'\nERROR order ord-1002 of cus_500200: KeyError: 'b'", " | KeyError: 'b' | "},
	{"a customer whose errors differ", threeOrders, "", "ERROR customer cus_500100: KeyError: 'x'\nERROR customer cus_500100: disk full", " |  | "},
	{"an order that another's error refers to", twoOrders, "",
		"ERROR order ord-2001 failed: ConflictError: duplicate of ord-1001\nERROR order ord-1002 failed: ConflictError: clashes with ord-1001", " | ConflictError: clashes with ord-1001"},
	{"another message about the order", twoOrders, "", `{"level":"error","messageId":"m-900001","orderId":"ord-1001","error":"disk full"}` + "\n" +
		`{"level":"error","messageId":"m-000002","orderId":"ord-1002","error":"no stock"}`, " | no stock"},
	{"another message about the order, with no ID of ours in the log", twoOrders, "", `{"level":"error","messageId":"m-900001","orderId":"ord-1001","error":"disk full"}`, " | "},
	{"an error that the order got over", twoOrders, "",
		"ERROR order ord-1001: deadlock detected\nINFO order ord-1001 processed\nERROR order ord-1002: no stock\nERROR order ord-1002: no stock\nERROR order ord-1002: deadlock detected\nINFO order ord-1002 processed", " | "},
	{"done, whatever happened", twoOrders, "", "ERROR order ord-1001: no stock\nINFO order ord-1001 done\nERROR order ord-1002: disk full\nINFO order ord-1002 done", "no stock | disk full"},
	{"two events of one order", twoEvents, "", "ERROR order ord-1001: KeyError: 'a'", " | "},
	{"two events of one order, told apart", twoEvents, "",
		"ERROR order.paid for ord-1001 failed: KeyError: 'a'\nERROR order.shipped for ord-1001 failed: KeyError: 'b'\nERROR order.refunded for ord-1001 failed: KeyError: 'x'", "KeyError: 'a' | KeyError: 'b'"},
	{"the order's other event", []string{`{"event":"OrderPaid","orderId":"ord-1001"}`, `{"event":"OrderPaid","orderId":"ord-1002"}`}, "",
		"ERROR event=OrderPaid orderId=ord-1001 err=\"no stock\"\nERROR event=OrderShipped orderId=ord-1001 err=\"disk full\"\nERROR event=OrderShipped orderId=ord-1002 err=\"disk full\"", "no stock | "},
	{"copies of one message", []string{twoOrders[0], twoOrders[0]}, "", "ERROR order ord-1001: no stock\nERROR order ord-1001: no stock", "no stock | no stock"},
	{"an address, a path and a URN", []string{`{"to":"ada@example.com"}`, `{"key":"in/2026/scan-1.pdf"}`, `{"ref":"urn:doc:77120"}`}, "",
		"ERROR cannot mail ada@example.com: mailbox full\nERROR cannot mail nevada@example.com: x\nERROR in/2026/scan-1.pdf: ParseError: bad xref\nERROR in/2026/scan-1.pdf.bak: y\nERROR urn:doc:77120 KeyError: 'a'",
		"cannot mail ada@example.com: mailbox full | ParseError: bad xref | KeyError: 'a'"},
	{"a body with no ID, quoted", []string{`{"a":1,"b":"x"}`, `{"a":2,"b":"x"}`, `plain words here`}, "",
		`{"level":"error","body":"{\"a\":1,\"b\":\"x\"}","error":"no stock"}` + "\nERROR bad body {'a': 2, 'b': 'x'} KeyError: 'c'\nERROR bad body {'a': 2, 'b': 'x', 'c': 3} KeyError: 'd'\nERROR cannot parse 'plain words here': ValueError: not JSON",
		"no stock | KeyError: 'c' | ValueError: not JSON"},
	{"an ID in a URL or a key", twoOrders, "", "ERROR GET /orders/ord-1001/lines answered 404\nERROR lock order:ord-1002 is held", "GET /orders/ord-1001/lines answered 404 | lock order:ord-1002 is held"},
	{"an ID with a prefix or a suffix", twoOrders, "", "ERROR job_ord-1001 KeyError: 'a'\nERROR ord-1002.json KeyError: 'b'", " | KeyError: 'b'"},
	{"a message that is not wanted ends the turn", threeOrders, "",
		"INFO got ord-1001\nERROR KeyError: 'a'\nINFO got ord-2001\nERROR KeyError: 'x'\nINFO got ord-1002\nERROR KeyError: 'b'", "KeyError: 'a' | KeyError: 'b' | "},
	{"a silent failure before another's error", threeOrders, "", "INFO got ord-1001\nINFO got ord-2001\nERROR KeyError: 'x'\nINFO got ord-1002\nINFO got ord-2002\nERROR KeyError: 'y'", " |  | "},
	{"all at once, and only the first error", threeOrders, "", strings.Repeat("INFO got ord-1001\nINFO got ord-1002\nINFO got ord-1003\nERROR KeyError: 'a'\n", 3), " |  | "},
	{"two at once", twoOrders, "", "INFO got ord-1001\nINFO got ord-1002\nERROR KeyError: 'a'\nERROR KeyError: 'b'", " | "},
	{"two at once on one thread", twoOrders, "", "INFO [pool-1] got ord-1001\nINFO [pool-1] got ord-1002\nERROR [pool-1] KeyError: 'a'\nERROR [pool-1] KeyError: 'b'", " | "},
	{"another thread's error", twoOrders, "", "INFO [worker-1] got ord-1001\nERROR [metrics-1] push refused\nINFO [worker-1] got ord-1002\nERROR [metrics-1] push refused", " | "},
	{"threads with names of their own", twoOrders, "", "INFO [main] got ord-1001\nERROR [scheduler] push refused\nINFO [main] got ord-1002\nERROR [scheduler] push refused", " | "},
	{"an error long after", twoOrders, "", "2026-12-25T03:00:00Z INFO got ord-1001\n2026-12-25T04:00:00Z ERROR pool closed\n2026-12-25T05:00:00Z INFO got ord-1002\n2026-12-25T06:00:00Z ERROR pool closed", " | "},
	{"a warning that was got over", twoOrders, "", "WARN ord-1001 cache failed: TimeoutError: slow\nERROR ord-1001: card declined\nERROR ord-1002: card declined\nWARN ord-1002 metrics failed: TimeoutError: slow", "card declined | card declined"},
	{"another request's error", twoOrders, "", "INFO request_id=r-1 got ord-1001\nERROR request_id=r-1 KeyError: 'a'\nERROR request_id=r-8 KeyError: 'x'\n" +
		"INFO request_id=r-2 got ord-1002\nERROR request_id=r-9 KeyError: 'x'", "KeyError: 'a' | "},
	{"messages that the consumer sent on, with new IDs", threeOrders, "", "ERROR messageId=m-900001 ord-1001 KeyError: 'a'\nERROR messageId=m-900002 ord-1002 KeyError: 'b'\n" +
		"ERROR messageId=m-900003 ord-1003 KeyError: 'c'\nERROR messageId=m-900004 ord-1003 KeyError: 'x'", "KeyError: 'a' | KeyError: 'b' | "},
	{"levels that are aligned", twoOrders, "", " INFO got ord-1001\nERROR KeyError: 'a'\n INFO got ord-1002\nERROR KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"a job's own ID", twoOrders, "", "INFO job_id=8f3a2c got ord-1001\nINFO job_id=77aa01 got ord-1002\nERROR job_id=8f3a2c KeyError: 'a'\nERROR job_id=77aa01 KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"a warning's reason", twoOrders, "", `{"level":"warn","orderId":"ord-1001","msg":"deprecated field","reason":"use v2"}` + "\n" +
		`{"level":"warn","orderId":"ord-1002","msg":"order rejected","reason":"no stock"}`, " | no stock"},
	{"a wrapper that says nothing", twoOrders, "", "ERROR ord-1001\n" + traceback + "\n  File \"a.py\", line 1\nKeyError: 'a'\n\nThe above exception was the direct cause of the following exception:\n\n" +
		traceback + "\n  File \"a.py\", line 2\nshop.ProcessingError: Failed to process order ord-1001", "KeyError: 'a' | "},
	{"a fallback", twoOrders, "", "WARN cache failed for ord-1001, falling back to the database", " | "},
	{"words of failure that report none", threeOrders, "", "ord-1001 errors=0 failed=false\nreceived payment.failed for ord-1002\nord-1003 checked: 0 failed, no error", " |  | "},
	{"a framework's last words", threeOrders, "", "ERROR ord-1001: no stock\nINFO idle ord-1001\nERROR ord-1001 exceeded maxReceiveCount (3), will be moved to the dead-letter queue\n" +
		"ERROR ord-1002: request limit exceeded\nERROR ord-1002 not deleted; it becomes visible again after the visibility timeout\n" +
		"ERROR ord-1003: KeyError: 'a'\nERROR ord-1003: MaxRetriesExceededError: Can't retry shop.ship", "no stock | request limit exceeded | KeyError: 'a'"},
	{"a warning after the error", twoOrders, "", "2026-12-25T03:00:00Z ERROR ord-1001: no stock\n2026-12-25T03:01:00Z WARN ord-1001: TimeoutError: slow", "no stock | "},
	{"a report that could not be sent", twoOrders, "", "ERROR ord-1001: KeyError: 'a'\nERROR could not send ord-1001 to Sentry: ConnectionError: refused", "KeyError: 'a' | "},
	{"the poller's errors", twoOrders, "", "INFO got ord-1001\nERROR SQS receive message failed: hang up\nINFO got ord-1002\nERROR SQS receive message failed: hang up", " | "},
	{"a message that is named once it is finished", twoOrders, "", "ERROR KeyError: 'a'\nINFO finished ord-1001\nERROR KeyError: 'b'\nINFO finished ord-1002\nERROR KeyError: 'x'\nINFO finished ord-2001", " | "},
	{"a parent, and a lock's holder", twoOrders, "", `{"level":"error","parentOrderId":"ord-1001","error":"closed"}` + "\nERROR message @X failed: locked by ord-1002", " | "},
	{"the customer's other order, with none of ours in the log", threeOrders, "", "ERROR ord-2001 customer cus_500100: card declined", " |  | "},
	{"others in flight", threeOrders, "", "ERROR failed ord-1001: KeyError: 'a' (in flight: ord-1002, ord-1003)", "KeyError: 'a' (in flight: ord-1002, ord-1003) |  | "},
	{"the first of several errors", twoOrders, "", "ERROR 2 failed: ord-1001, ord-1002; first error: KeyError: 'a'", " | "},
	{"a reason in a field of another name", threeOrders, "", `{"level":"error","orderId":"ord-1001","msg":"failed","error":{"code":"ECONNREFUSED"}}` + "\n" +
		`{"level":"error","orderId":"ord-1002","msg":"failed","failure_reason":"no stock"}` + "\n" +
		`{"level":"error","orderId":"ord-1003","msg":"failed","body":{"reason":"a gift"}}`, "ECONNREFUSED | no stock | failed"},
	{"Ruby's inspect, and an error at INFO", twoOrders, "", "ERROR ord-1001 #<Shop::NoStock: none left>\nINFO ord-1002 failed: KeyError: 'a'", "Shop::NoStock: none left | KeyError: 'a'"},
	{"an X-Ray trace as OpenTelemetry writes it", []string{`{"trace":"Root=1-67ab12cd-0123456789abcdef01234567"}`}, "", "ERROR trace_id=67ab12cd0123456789abcdef01234567 KeyError: 'a'", "KeyError: 'a'"},
	{"spaces at the ends of lines", twoOrders, "", "ERROR ord-1001 failed \nTraceback (most recent call last): \n  File \"a.py\", line 1 \nKeyError: 'a' \n", "KeyError: 'a' | "},
	{"a print after a trace", twoOrders, "", "ERROR boom\nTraceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'x'\ngot ord-1001\ngot ord-1002", " | "},
	{"an error of several paragraphs", twoOrders, "", "@T ERROR The consumer has stopped.\n\nIt was handling ord-1001.\n\nValueError: bad date\n@T ERROR Failed to process ord-1002:\n\nthe ledger is closed\n\nSee the manual.\n@T INFO idle",
		"ValueError: bad date | the ledger is closed"},
	{"each error beside its ID", twoOrders, "", "ERROR 2 failed: ord-1001: KeyError: 'a'; ord-1002: TimeoutError: slow\n", "KeyError: 'a' | TimeoutError: slow"},
	{"a list of failures", twoOrders, "", `{"level":"error","msg":"batch failed","failures":[{"id":"m-000002","error":"no stock"},{"id":"m-900001","error":"x"},{"id":"m-000001","error":"disk full"}]}`, "disk full | no stock"},
	{"an error with the whole event", twoOrders, "",
		`{"level":"error","messageId":"m-000001","error":"no stock","event":{"Records":[{"messageId":"m-000001"},{"messageId":"m-000002"}]}}` + "\n" +
			`{"level":"error","msg":"failed m-000002","error":"disk full","event":{"Records":[{"messageId":"m-000001"},{"messageId":"m-000002"}]}}`, "no stock | disk full"},
	{"errors with the whole event and nothing else", twoOrders, "",
		`{"level":"error","error":"no stock","event":{"Records":[{"messageId":"m-000001"},{"messageId":"m-000002"}]}}` + "\n" +
			`{"level":"error","error":"disk full","event":{"Records":[{"messageId":"m-000001"},{"messageId":"m-000002"}]}}`, " | "},
	{"a failure in none of the usual words", threeOrders, "", "leaving ord-1001 on the queue: pq: deadlock detected\nord-1002: ledger returned 503\nskipping ord-1003: already shipped",
		"pq: deadlock detected | ledger returned 503 | "},
	{"an outcome in a field", threeOrders, "", `{"level":"info","orderId":"ord-1001","outcome":"failure","reason":"no stock"}` + "\n" + `ok=false order=ord-1002 why="disk full"` + "\n" +
		`{"level":"info","msg":"received","orderId":"ord-1003","status":"failed","reason":"card declined"}`, "no stock | disk full | "},
	{"a framework's correlation ID", []string{`{"messageId":"mt-500001","correlationId":"cccccccc-0000-4000-8000-000000000004","messageType":["urn:message:Shop:Ship"],"message":{"n":1}}`}, "", "ERROR scope @R KeyError: 'a'", "KeyError: 'a'"},
	{"a customer of its own, where others share one", append(threeOrders[:3:3], `{"orderId":"ord-1004","customerId":"cus_500300"}`), "",
		strings.Repeat("ERROR cus_500100: no stock\nERROR cus_500300: disk full\n", 2) + "ERROR cus_500200: no stock", "no stock |  |  | "},
	{"the types that a validator would take", []string{`{"type":"permit","orderId":"ord-1001"}`, `{"type":"passport","orderId":"ord-1002"}`}, "",
		"ERROR ord-1001 ValueError: type must be one of [passport, id_card]", "ValueError: type must be one of [passport, id_card] | "},
	{"a payload's own words", []string{`{"orderId":"ord-1001","note":"recipient refused it"}`}, "", "NOTICE ord-1001 is now an exception: recipient refused it", ""},
	{"a remark, where failures are errors", fourOrders, "", attempts(1, "ERROR $ID: $WHY") + "WARN ord-1004 was keyed in after a failed scan", allThree + " | "},
	{"another service's error after the last attempt", twoOrders, "", strings.Repeat("2026-12-25T03:00:00Z ERROR m-000001: KeyError: 'a'\n", 3) +
		"2026-12-25T05:00:00Z ERROR api: GET /orders/ord-1001 failed: upstream timed out", "KeyError: 'a' | "},
	{"an exception that was dealt with", twoOrders, "", "ERROR ord-1001\n" + traceback + "\n  File \"a.py\", line 1\nTimeoutError: cache\n\nDuring handling of the above exception, another exception occurred:\n\n" +
		traceback + "\n  File \"a.py\", line 2\nTypeError: cannot unpack None", "TypeError: cannot unpack None | "},
	{"a customer, where the consumer's errors name orders", append(threeOrders[:3:3], `{"orderId":"ord-1004","customerId":"cus_500400"}`), "",
		attempts(2, "ERROR $ID: $WHY") + strings.Repeat("ERROR mailer busy for cus_500400\n", 2), allThree + " | "},
	{"another message's type as a word of code", []string{`{"type":"self","orderId":"ord-1001"}`, `{"type":"staff","orderId":"ord-1002"}`}, "",
		"ERROR ord-1002\n" + traceback + "\n  File \"a.py\", line 1\n    self.save()\nKeyError: 'b'", " | KeyError: 'b'"},
	{"node-postgres's error under the logger's line", twoOrders, "", "@T ERROR ord-1001 handler threw\nerror: deadlock detected\n    at /app/pool.js:45:11", "deadlock detected | "},
	{"other work's error among a message's own warnings", twoOrders, "", strings.Repeat("INFO got ord-1001\nWARN ord-1001 rejected: no stock\nINFO got ord-1002\nWARN ord-1002 rejected: disk full\n", 12) +
		"INFO got ord-1002\nERROR reload of flags failed: closed\nWARN ord-1002 rejected: disk full", "ord-1001 rejected: no stock | ord-1002 rejected: disk full"},
	{"other work's error after a message's own warning", fourOrders, "", attempts(8, "INFO got $ID\nWARN $ID KeyError: 'a'") + strings.Repeat("INFO got ord-1004\nWARN ord-1004 KeyError: 'a'\n", 2) +
		strings.Repeat("INFO got ord-1004\nWARN ord-1004 KeyError: 'a'\nERROR reload of flags failed: closed\n", 2), "KeyError: 'a'" + strings.Repeat(" | KeyError: 'a'", 3)},
	{"a broken body beside the error", twoOrders, "", `ERROR bad syntax {"body":"order ord-1001"}` + "\n" + `{"level":"error","body":"order ord-1002","msg":"not JSON"}`, "bad syntax | not JSON"},
	{"a correlation ID that all attempts have", []string{`{"correlationId":"cccccccc-0000-4000-8000-000000000004"}`}, "",
		"2026-12-25T03:00:00Z ERROR [@R] TimeoutError: slow\n2026-12-25T03:01:00Z ERROR [@R] no stock", "no stock"},
	{"a timeout with no level", twoOrders, "", "ord-1001 update: pool timeout\nord-1002 settings: timeout is 5 s", "ord-1001 update: pool timeout | "},
	{"fields with names in another language", threeOrders, "", `{"level":"error","msg":"Échec du rappel","id":"ord-1001","erreur":"plus de crédit SMS","classe":"App\\SmsException"}` + "\n" +
		`{"level":"error","msg":"failed","id":"ord-1002","subject":"my page timed out"}` + "\n" + `{"level":"error","msg":"no stock","id":"ord-1003","titel":"an unexpected red shirt"}`,
		`App\SmsException: plus de crédit SMS | failed | no stock`},
	{"Log4j's times, from two pods", twoOrders, "", `{"instant":{"epochSecond":1798689054},"level":"ERROR","message":"ord-1001: no stock"}` + "\n" +
		`{"instant":{"epochSecond":1798689044},"level":"ERROR","message":"ord-1001: disk full"}`, "no stock | "},
	{"a list of failures after the logger's words", twoOrders, "", `WARN 2/7 failed [{"id":"m-000002","reason":"no stock"},{"id":"m-000001","reason":"KeyError: 'a'"}]`, "KeyError: 'a' | no stock"},
	{"a printed list of failures", twoOrders, "", `ERROR failed [ { id: 'm-000002', why: 'OSError: b' }, { id: 'm-000001', why: 'OSError: a' } ]`, "OSError: a | OSError: b"},
	{"fields under the line, with no braces", twoOrders, "", "ERROR ticket not issued\n    order: \"ord-1001\"\n    reason: \"seat is gone\"", "seat is gone | "},
	{"a class and its text in Python's quotes", twoOrders, "", `level='warning' id='ord-1001' exc='ValueError' detail="bad date: 'N/A'"` + "\n" + `level='warning' id='ord-1002' exc='OSError' detail='disk full'`,
		"ValueError: bad date: 'N/A' | OSError: disk full"},
	{"a reason in brackets", twoOrders, "", "WARNING skipping ord-1001 (Unterminated string at: line 1)", "Unterminated string at: line 1 | "},
	{"the start of an ID that all attempts have", []string{`{"orderId":"1a2b3c4d-0000-4000-8000-000000000004"}`}, "",
		"2026-12-25T03:00:00Z ERROR [1a2b3c4d] TimeoutError: slow\n2026-12-25T03:01:00Z ERROR [1a2b3c4d] no stock", "no stock"},
	{"a printed list with each error before its ID", twoOrders, "", `ERROR failed: [{:error=>"no stock", :id=>"m-000002"}, {:error=>"disk full", :id=>"m-000001"}]`, "disk full | no stock"},
	{"a list of IDs beside a list of errors", twoOrders, "", "ERROR failed [\n  { id: 'm-000001' },\n  { id: 'm-000002' }\n] [\n  TypeError: a a\n      at f (a.js:1:1),\n  RangeError: b b\n      at f (a.js:1:1)\n]", " | "},
	{"errors in a list of any name", twoOrders, "", `{"level":"error","msg":"failed","records":[{"id":"m-000001","error":"no stock"},{"id":"m-000002","error":"disk full"}]}`, "no stock | disk full"},
	{"the causes of a .NET batch", twoOrders, "", `ERROR {"errorType":"BatchProcessingException","errorMessage":"Entire batch failed","causes":[` +
		`{"errorType":"RecordException","errorMessage":"record m-000002","cause":{"errorType":"FormatException","errorMessage":"bad date"}},` +
		`{"errorType":"RecordException","errorMessage":"record m-000001","cause":{"errorType":"IOException","errorMessage":"disk full"}}]}`, "IOException: disk full | FormatException: bad date"},
	{"an unquoted error that starts with a quoted name", twoOrders, "", `ERROR id=ord-1001 error='currency' is a required property`, "'currency' is a required property | "},
	{"a class beside a detail", twoOrders, "", `{"status":"failed","id":"ord-1001","errorType":"HTTPError","detail":"no stock"}`, "HTTPError: no stock | "},
	{"an error that goes on after a colon", twoOrders, "", "@T WARN import failed: too long; SQL statement:\ninsert into a payload=ord-1001", "too long; SQL statement | "},
	{"the words of an HTTP status", twoOrders, "", "ERROR ord-1001: 429 Client Error: slow down", "429 Client Error: slow down | "},
	{"a cross for a level", twoOrders, "", "❌ ord-1001: no stock\n✅ ord-1002", "no stock | "},
	{"a quoted body whose first value proves to be shared", []string{`{"dev":"th-002","n":1}`, `{"dev":"th-002","n":2}`}, "",
		"ERROR cannot store { dev: 'th-002', n: 1 } KeyError: 'a'\nERROR cannot store { dev: 'th-002', n: 2 } KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"a shelf that another message's error names", []string{`{"shelf":"B-14-4"}`, `{"shelf":"C-15-1"}`, `{"shelf":"A-11-3"}`}, "",
		strings.Repeat("INFO got m-000001\nERROR KeyError: 'a'\nINFO got m-000002\nERROR KeyError: 'b'\n", 2) + "INFO got m-900001\nERROR shelf B-14-4 is locked", "KeyError: 'a' | KeyError: 'b' | "},
	{"a print after Java's frames", []string{`{"ref":"JLGWWS"}`, `{"ref":"BBYGKK"}`}, "", "ERROR failed\njava.lang.IllegalStateException: no stock\n\tat a.B.c(B.java:1)\nnext is JLGWWS", " | "},
	{"Node's AggregateError", twoOrders, "", "got ord-1001\nAggregateError [ECONNREFUSED]: \n    at f (node:net:1:1) {\n  code: 'ECONNREFUSED',\n  [errors]: [\n    Error: connect ECONNREFUSED ::1:5432\n        at g (node:net:2:2),\n" +
		"    Error: connect ECONNREFUSED 127.0.0.1:5432\n        at g (node:net:2:2)\n  ]\n}\ngot ord-1002\nKeyError: 'b'", "Error: connect ECONNREFUSED ::1:5432 | KeyError: 'b'"},
}

const (
	batchOfThree = "START RequestId: @R Version: 1\n" + `{"Records":[{"messageId":"m-000001"},{"messageId":"m-000002"},{"messageId":"m-000003"}]}` + "\n"
	pythonBatch  = "[ERROR] BatchProcessingError: All records failed processing. 3 individual errors logged separately below.\n\n"
	inTurn       = `async P.processRecord (b.js:1:1)","    at async #processRecordsSequentially (b.js:2:2)`
	nodeBatch    = "@T\t@R\tERROR\tInvoke Error \t" + `{"errorType":"FullBatchFailureError","errorMessage":"All records failed processing. See individual errors below.","recordErrors":[`
)

func pythonErrors(frame string, errors ...string) (text string) {
	for _, e := range errors {
		text += traceback + "\n  File \"base.py\", line 500, in " + frame + "\n    result = self.handler(record=data)\n" + e + "\n\n"
	}
	return text + traceback + "\n  File \"base.py\", line 290, in _clean\n    raise BatchProcessingError(\nEND RequestId: @R"
}

func nodeError(text, frame string) string {
	return fmt.Sprintf(`{"errorType":"Error","errorMessage":%q,"stack":["Error: %s","    at handle (/var/task/a.js:1:1)","    at %s"]}`, text, text, frame)
}

// wholeBatches has batches of two, each with one error.
func wholeBatches(firstOrders ...int) (log string) {
	for i, order := range firstOrders {
		log += fmt.Sprintf("INFO req=a%[1]d0 got ord-%[2]d, ord-1004\nERROR req=a%[1]d0 KeyError: 'a'\n", i, order)
	}
	return log
}

func raisedAgain(order, exception string) string {
	return fmt.Sprintf("START RequestId: r%[1]s Version: 1\nError getting %[2]s. Make sure that it exists.\n[ERROR] %[3]s\nEND RequestId: r%[1]s\n", order[len("ord-"):], order, exception)
}

var batchCases = []joinCase{
	{"Powertools for Python", threeOrders, "", batchOfThree + pythonBatch + pythonErrors("_process_record", "KeyError: 'a'", "OSError: b", "KeyError: 'c'"), "KeyError: 'a' | OSError: b | KeyError: 'c'"},
	{"with a record that is not wanted", twoOrders, "", batchOfThree + pythonBatch + pythonErrors("_process_record", "KeyError: 'a'", "OSError: b", "KeyError: 'x'"), "KeyError: 'a' | OSError: b"},
	{"its records at once", threeOrders, "", batchOfThree + pythonBatch + pythonErrors("_async_process_record", "KeyError: 'a'", "OSError: ord-1003 is locked", "OSError: b"), " |  | OSError: ord-1003 is locked"},
	{"at once, and all alike", threeOrders, "", batchOfThree + pythonBatch + pythonErrors("_async_process_record", "OSError: b", "OSError: b", "OSError: b"), "OSError: b | OSError: b | OSError: b"},
	{"fewer records named than errors", threeOrders, "", "START RequestId: @R Version: 1\ngot m-000002\n" + pythonBatch + pythonErrors("_process_record", "KeyError: 'a'", "OSError: b", "KeyError: 'c'"), " |  | "},
	{"a chain within the list", threeOrders, "", batchOfThree + pythonBatch + strings.Replace(pythonErrors("_process_record", "OSError: x", "KeyError: 'a'", "OSError: b", "KeyError: 'c'"),
		"OSError: x\n", "OSError: x\n\nDuring handling of the above exception, another exception occurred:\n", 1), "KeyError: 'a' | OSError: b | KeyError: 'c'"},
	{"Powertools for TypeScript, in turn", threeOrders, "", batchOfThree + nodeBatch + nodeError("a a", "P.processRecordSync (b.js:1:1)") + "," + nodeError("b b", "P.processRecordSync (b.js:1:1)") + "," +
		nodeError("c c", "P.processRecordSync (b.js:1:1)") + "]}", "Error: a a | Error: b b | Error: c c"},
	{"in turn, with waits", threeOrders, "", batchOfThree + nodeBatch + nodeError("a a", inTurn) + "," + nodeError("b b", inTurn) + "," + nodeError("c c", inTurn) + "]}", "Error: a a | Error: b b | Error: c c"},
	{"at once", threeOrders, "", batchOfThree + nodeBatch + nodeError("a a", "async x (b.js:1:1)") + "," + nodeError("b b", "async x (b.js:1:1)") + "," + nodeError("no cus_500100", "async x (b.js:1:1)") + "]}",
		"Error: no cus_500100 |  | "},
	{"stacks that were cut short", threeOrders, "", batchOfThree + nodeBatch + nodeError("a a", "x (b.js:1:1)") + "," + nodeError("b b", "x (b.js:1:1)") + "," + nodeError("c c", "x (b.js:1:1)") + "]}", " |  | "},
	{"one error among three records", threeOrders, "", batchOfThree + "@T\t@R\tERROR\tKeyError: 'a'\nEND RequestId: @R", " |  | "},
	{"an error of the whole batch", threeOrders, "", batchOfThree + "@T\t@R\tERROR\tcould not process batch: disk full\nEND RequestId: @R", "disk full | disk full | disk full"},
	{"Ruby's report of an uncaught error", threeOrders, "", batchOfThree + "{\n  \"errorMessage\": \"no stock\",\n  \"errorType\": \"Function<KeyError>\"\n}\nEND RequestId: @R",
		"Function<KeyError>: no stock" + strings.Repeat(" | Function<KeyError>: no stock", 2)},
	{"a batch that was aborted", threeOrders, "", batchOfThree + "@T\t@R\tERROR\tBatch aborted\njava.io.IOException: disk full\n\tat a.B.c(B.java:1)\nEND RequestId: @R",
		"java.io.IOException: disk full" + strings.Repeat(" | java.io.IOException: disk full", 2)},
	{"one error for each batch, however many died", fourOrders, "", wholeBatches(1001, 1002, 1003), "KeyError: 'a'" + strings.Repeat(" | KeyError: 'a'", 3)},
	{"but one batch with none", fourOrders, "", wholeBatches(1001, 1002, 1003) + "INFO req=a99 got ord-1002", " |  |  | "},
	{"but always the same batch", fourOrders, "", wholeBatches(1001, 1001, 1001), " |  |  | "},
	{"another's number after ours in a list", []string{`{"orderId":300125}`}, "", "INFO req=a10 orders [300125,300126]\nERROR req=a10 KeyError: 'x'", ""},
	{"the same words before every uncaught error", threeOrders, "", raisedAgain("ord-1001", "KeyError: 'a'") + raisedAgain("ord-1002", "OSError: b") + raisedAgain("ord-1003", "KeyError: 'c'"),
		"KeyError: 'a' | OSError: b | KeyError: 'c'"},
	{"an uncaught error after another record's own", twoOrders, "", raisedAgain("ord-1001", "KeyError: 'x'"), "Error getting ord-1001. Make sure that it exists. | "},
	{"two invocations in one file", twoOrders, "", "START RequestId: @R Version: 1\nSTART RequestId: @S Version: 1\ngot ord-1001\ngot ord-1002\n[ERROR] KeyError: 'a'\nEND RequestId: @R\nEND RequestId: @S", " | "},
}

func (c joinCase) joiner(t *testing.T, query Query) *Joiner {
	t.Helper()
	if c.join != "" {
		program, err := jq.Compile(c.join)
		if err != nil {
			t.Fatal(err)
		}
		query.Join = []*jq.Program{program}
	}
	j := NewJoiner(query)
	for i, body := range c.bodies {
		j.Want(t.Context(), origin.Decode(&message.Message{ID: fmt.Sprintf("m-%06d", i+1), Body: body}))
	}
	addLog(j, c.log)
	return j
}

func addLog(j *Joiner, log string) {
	for i, line := range strings.Split(ids.Replace(log), "\n") {
		j.Add(Event{Source: "log", Text: line, Index: i})
	}
}

func (c joinCase) check(t *testing.T, j *Joiner) {
	t.Helper()
	found := make([]string, len(c.bodies))
	for f := range j.Findings() {
		found[f.Message] = strings.Trim(f.Code+": "+f.Text, ": ")
	}
	if got := strings.Join(found, " | "); got != c.want {
		t.Errorf("%s: %q, want %q", c.name, got, c.want)
	}
}

func TestOnlyWhatSinglesAMessageOutJoins(t *testing.T) {
	for _, c := range slices.Concat(identityCases, orderCases, spellingCases) {
		c.check(t, c.joiner(t, Query{Failed: true}))
	}
}

func TestABatchsErrorsGoToTheirOwnRecords(t *testing.T) {
	for _, c := range batchCases {
		c.check(t, c.joiner(t, Query{Failed: true}))
	}
}

func TestASortedListSaysNothingOfPlaces(t *testing.T) {
	const inPlace = "KeyError: 'a' | OSError: b | KeyError: 'c'"
	batch := "START RequestId: @R Version: 1\norders ['ord-1001', 'ord-1002', 'ord-1003']\n" + pythonBatch + pythonErrors("_process_record", "KeyError: 'a'", "OSError: b", "KeyError: 'c'")
	for _, c := range []struct {
		sent      [3]string
		log, want string
	}{
		{[3]string{"1000", "2000", "3000"}, batch, inPlace},
		{[3]string{"3000", "1000", "2000"}, batch, " |  | "},
		{[3]string{"3000", "1000", "2000"}, batch + "\nSTART RequestId: @S Version: 1\norders ['ord-1002', 'ord-1001']\nEND RequestId: @S", inPlace},
	} {
		j := NewJoiner(Query{Failed: true})
		for i, body := range threeOrders {
			j.Want(t.Context(), origin.Decode(&message.Message{ID: fmt.Sprintf("m-%06d", i+1), Body: body, Attributes: map[string]string{"SentTimestamp": c.sent[i]}}))
		}
		addLog(j, c.log)
		joinCase{name: fmt.Sprint(c.sent), bodies: threeOrders, want: c.want}.check(t, j)
	}
}

func TestLinesFromBeforeASendAreLeftOut(t *testing.T) {
	c := joinCase{"", threeOrders, "", "ERROR ord-1001: no stock\n2026-12-25T03:00:00Z ERROR ord-1002: no stock\n" +
		"2026-12-25T03:20:00Z INFO processed ord-1002\n2026-12-25 03:20:00 ERROR ord-1003: disk full", " |  | disk full"}
	j := c.joiner(t, Query{Since: time.Date(2026, 12, 25, 3, 10, 0, 0, time.UTC), Seen: map[string]int{"log": 1}})
	c.check(t, j)
	for f := range j.Findings() {
		if f.Succeeded != (f.Message == 1) || f.Failed != (f.Message == 2) {
			t.Errorf("%+v", f)
		}
	}
}

func TestExcerptsJoinByRequestOnlyOnceItIsFollowed(t *testing.T) {
	c := joinCase{bodies: twoOrders, want: " | "}
	j, at := c.joiner(t, Query{}), incidentStart
	for i, text := range []string{"INFO req=a1b2 got ord-1001", "ERROR req=a1b2 no stock", "INFO got ord-1002", "ERROR disk full"} {
		j.Add(Event{At: at.Add(time.Duration(i) * time.Second), Text: text, Excerpt: true})
	}
	c.check(t, j)
	if open := j.Open(); open.Messages != 2 || fmt.Sprint(open.Requests, open.Terms) != "[a1b2] [ord-1001 ord-1002]" || len(open.Spots) != 4 {
		t.Errorf("%+v", open)
	}
	j.Followed([]string{"a1b2"})
	c.want = "no stock | "
	c.check(t, j)
}
