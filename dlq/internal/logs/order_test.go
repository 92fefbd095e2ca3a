package logs

import (
	"fmt"
	"strings"
)

const (
	twoFailures = "INFO got ord-1002\nERROR KeyError: 'b'\nINFO got ord-1003\nERROR KeyError: 'c'\n"
	lastTwo     = " | KeyError: 'b' | KeyError: 'c'"
)

// crossed has two workers whose lines look like one's, but for their labels.
func crossed(first, second string) string {
	return fmt.Sprintf("INFO %[1]s got ord-1001\nERROR %[2]s KeyError: 'b'\nINFO %[2]s got ord-1002\nERROR %[1]s KeyError: 'a'", first, second)
}

func overlapping(first, second string) string {
	return fmt.Sprintf("INFO %[1]s got ord-1001\nINFO %[2]s got ord-1002\nERROR %[1]s KeyError: 'a'\nERROR %[2]s KeyError: 'b'", first, second)
}

func newestFirst(log string) (turned string) {
	for i, line := range strings.Split(strings.TrimSpace(log), "\n") {
		turned = fmt.Sprintf("2026-12-25T03:00:%02dZ %s\n", i, line) + turned
	}
	return turned
}

func listedBatches(after string, firstOrders ...int) (log string) {
	for _, order := range firstOrders {
		log += fmt.Sprintf("INFO writing [ord-%d, ord-1004]\n%s", order, after)
	}
	return log
}

func bookings() (bodies []string) {
	for i := range 21 {
		bodies = append(bodies, fmt.Sprintf(`{"pnr":"XZRQ%c","n":%d}`, 'A'+i%20, i))
	}
	return bodies
}

var orderCases = []joinCase{
	{"other work after a silent failure", threeOrders, "", "INFO got ord-1001\nINFO starting refund 77\nERROR KeyError: 'x'\n" + twoFailures, lastTwo},
	{"other work after each silent attempt", threeOrders, "", strings.Repeat("INFO got ord-1001\nINFO refund rf_77\nERROR KeyError: 'x'\n"+twoFailures, 3), lastTwo},
	{"other work that is named in its error", threeOrders, "", "INFO got ord-1001\nERROR refund 77 failed: KeyError: 'x'\n" + twoFailures, lastTwo},
	{"other work that could not be processed", threeOrders, "", "INFO got ord-1001\nERROR could not process refund 77: KeyError: 'x'\n" + twoFailures, lastTwo},
	{"other work that also follows errors", threeOrders, "", "INFO got ord-1001\nINFO refund 77\nERROR KeyError: 'x'\nINFO got ord-1002\nINFO refund 78\nERROR KeyError: 'x'\n" +
		"INFO got ord-1003\nERROR KeyError: 'c'\nINFO refund 79", " |  | KeyError: 'c'"},
	{"other work in every turn", twoOrders, "", "INFO got ord-1001\nERROR KeyError: 'a'\nERROR refund 77 failed: closed\nINFO got ord-1002\nERROR refund 78 failed: closed", " | "},
	{"other work in most turns", threeOrders, "", "INFO got ord-1001\nINFO refund 77\nERROR closed\nINFO got ord-1002\nINFO refund 78\nERROR closed\nINFO got ord-1003\nERROR KeyError: 'c'", " |  | KeyError: 'c'"},
	{"a step of every turn, with an ID", twoOrders, "", "INFO got ord-1001\nINFO charging card 4242\nERROR KeyError: 'a'\nINFO got ord-1002\nINFO charging card 1881\nERROR KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"an ID in the reason", threeOrders, "", "INFO got ord-1001\nERROR sku 77 not found\n" + twoFailures, "sku 77 not found" + lastTwo},
	{"workers under an unknown label that seem to take turns", twoOrders, "", crossed("job=1", "job=2"), " | "},
	{"workers with names that seem to take turns", twoOrders, "", crossed("lane=red", "lane=blue"), " | "},
	{"workers under an unknown label", twoOrders, "", overlapping("slot=1", "slot=2"), "KeyError: 'a' | KeyError: 'b'"},
	{"a label that two at once share", twoOrders, "", overlapping("shard=1", "shard=1"), " | "},
	{"a label that counts lines", twoOrders, "", "INFO seq=1 got ord-1001\nERROR seq=2 KeyError: 'a'\nINFO seq=3 got ord-1002\nERROR seq=4 KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"a gauge in a long log", twoOrders, "", strings.Repeat("INFO heap=1 got ord-1001\nERROR heap=2 KeyError: 'a'\nINFO heap=2 got ord-1002\nERROR heap=1 KeyError: 'b'\n", 10), "KeyError: 'a' | KeyError: 'b'"},
	{"threads between bars", twoOrders, "", overlapping("|Poller-1|", "|Poller-2|"), "KeyError: 'a' | KeyError: 'b'"},
	{"Elixir's processes", twoOrders, "", overlapping("pid=<0.412.0>", "pid=<0.413.0>"), "KeyError: 'a' | KeyError: 'b'"},
	{"Elixir's inspected processes", twoOrders, "", overlapping("#PID<0.412.0>", "#PID<0.413.0>"), "KeyError: 'a' | KeyError: 'b'"},
	{"a silent message among others that recover", threeOrders, "",
		"INFO got ord-2001\nERROR KeyError: 'x'\nINFO got ord-2001\n" + strings.Repeat(twoFailures+"INFO got ord-1001\nINFO got ord-2002\n", 2), lastTwo},
	{"a log that begins in the middle of a turn", threeOrders, "", "ERROR KeyError: 'x'\n" + strings.Repeat("INFO got ord-1001\nINFO got ord-2001\n"+twoFailures, 2), lastTwo},
	{"a last error that the other attempts lack, where errors are to spare", threeOrders, "", "INFO got ord-2001\nERROR KeyError: 'x'\n" +
		strings.Repeat("INFO got ord-1001\nERROR KeyError: 'a'\n"+twoFailures, 7) + "INFO got ord-1001\nERROR KeyError: 'x'", lastTwo},
	{"threads in several spellings", twoOrders, "", "INFO picked up worker=1 ord-1001\nINFO picked up worker=2 ord-1002\nworker 1: failed: KeyError: 'a'\nworker 2: failed: KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"a logger's name in brackets before the thread", twoOrders, "", "INFO [route] (thread #1) got ord-1001\nINFO [route] (thread #2) got ord-1002\n" +
		"ERROR [a.b.Handler] (thread #1) KeyError: 'a'\nERROR [a.b.Handler] (thread #2) KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"lines that are newest first", threeOrders, "", newestFirst("ERROR KeyError: 'x'\nINFO got ord-1001\nERROR KeyError: 'a'\n" + twoFailures), "KeyError: 'a'" + lastTwo},
	{"a line after every message, and none before", threeOrders, "", attempts(2, "ERROR $WHY\nINFO finished $ID\nINFO finished ord-2001"), allThree},
	{"the error of a silent turn that two messages could have had", append(twoEvents[:2:2], threeOrders[1:]...), "",
		strings.Repeat("INFO got ord-1001\nINFO got ord-1002\nERROR KeyError: 'a'\nINFO got ord-2001\nINFO got ord-1003\nERROR KeyError: 'c'\n", 2), " |  |  | KeyError: 'c'"},
	{"a count of retries", threeOrders, "", strings.Repeat("INFO got ord-1001\nWARN Retry 1 of 2\nERROR KeyError: 'a'\n"+twoFailures, 2), "KeyError: 'a'" + lastTwo},
	{"a warning that the handler threw", threeOrders, "", attempts(2, "@T | ERROR | pool-1 | Client | $WHY\n@T | WARN  | pool-1 | Loop | Handler threw, leaving $ID on the queue"), allThree},
	{"a warning of its own before the next message's error", threeOrders, "", attempts(8, "ERROR $WHY\nWARN $ID rejected: see above"), "ord-1001 rejected: see above | ord-1002 rejected: see above | ord-1003 rejected: see above"},
	{"batches that are listed and fail whole", fourOrders, "", listedBatches("ERROR KeyError: 'a'\n", 1001, 1002, 1003), "KeyError: 'a'" + strings.Repeat(" | KeyError: 'a'", 3)},
	{"listed batches whose error names one message", fourOrders, "", listedBatches("ERROR batch rolled back\njava.io.IOException: ord-1004 exists\n\tat a.B.c(B.java:1)\n", 1001, 1002, 1003),
		"java.io.IOException: ord-1004 exists" + strings.Repeat(" | java.io.IOException: ord-1004 exists", 3)},
	{"listed batches with one record's error", fourOrders, "", listedBatches("ERROR record failed: KeyError: 'a'\n", 1001, 1002, 1003), " |  |  | "},
	{"listed batches that overlap", fourOrders, "", listedBatches("", 1001) + listedBatches("ERROR KeyError: 'a'\n", 1002, 1003, 1001) + "ERROR KeyError: 'b'", " |  |  | "},
	{"a line that leaves a message, before the next one's error", threeOrders, "", attempts(8, "ERROR $WHY\nleaving $ID on the queue") + "ERROR cut off", " |  | "},
	{"a list's value in other messages' turns", []string{`{"orderId":"ord-1001","skus":["sk-70001"]}`, `{"orderId":"ord-1002","skus":["sk-70002"]}`}, "",
		strings.Repeat("INFO got ord-1001\nERROR KeyError: 'a'\nINFO got ord-2001\nINFO packed sk-70002\nINFO got ord-2002\nINFO packed sk-70001\nINFO got ord-1002\nERROR KeyError: 'b'\n", 2), "KeyError: 'a' | KeyError: 'b'"},
	{"errors that each slip by one turn", threeOrders, "",
		strings.Repeat("INFO got ord-1001\nINFO got ord-1002\nERROR KeyError: 'a'\nINFO got ord-1003\nERROR KeyError: 'b'\nINFO got ord-2001\nERROR KeyError: 'c'\n", 3), " |  | "},
}

var spellingCases = []joinCase{
	{"UUIDs in another spelling", []string{`{"orderId":"aaaaaaaa-0000-4000-8000-000000000001"}`, `{"orderId":"bbbbbbbb-0000-4000-8000-000000000002"}`, `{"orderId":"eeeeeeee000040008000000000000003"}`}, "",
		"ERROR order aaaaaaaa000040008000000000000001 KeyError: 'a'\nERROR order BBBBBBBB-0000-4000-8000-000000000002 KeyError: 'b'\nERROR order @X KeyError: 'c'", "KeyError: 'a'" + lastTwo},
	{"a job that PHP serialised", []string{`{"command":"O:3:\"Job\":1:{s:7:\"orderId\";s:8:\"ord-1001\";}"}`, `{"command":"O:3:\"Job\":1:{s:10:\"\u0000*\u0000orderId\";s:8:\"ord-1002\";}"}`}, "",
		"ERROR ord-1001 KeyError: 'a'\nERROR ord-1002 KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"a body that is cut off", []string{`{"orderId":"ord-1001","tenant":"t-900100","to`, `{"orderId":"ord-1002","tenant":"t-900100","to`}, "",
		"ERROR ord-1001 KeyError: 'a'\nERROR ord-1002 KeyError: 'b'\nERROR t-900100 KeyError: 'x'", "KeyError: 'a' | KeyError: 'b'"},
	{"booking codes", []string{`{"pnr":"XZR7XQ"}`, `{"pnr":"KLMNOP"}`, `{"pnr":"QQ2WER"}`, `{"pnr":"ASDFGH"}`, `{"pnr":"ZXCVBN"}`}, "",
		"ERROR booking XZR7XQ: KeyError: 'a'\nERROR booking ASDFGH: KeyError: 'b'", "KeyError: 'a' |  |  | KeyError: 'b' | "},
	{"booking codes, of which one has two events", bookings(), "", strings.Repeat("ERROR booking XZRQB: KeyError: 'a'\n", 2), " | KeyError: 'a'" + strings.Repeat(" | ", 19)},
	{"codes that repeat", []string{`{"tier":"BRONZE"}`, `{"tier":"SILVER"}`, `{"tier":"GOLDEN"}`, `{"tier":"TRIAL"}`, `{"tier":"STAFF"}`, `{"tier":"STAFF","n":1}`}, "",
		"ERROR tier SILVER: KeyError: 'a'", " |  |  |  |  | "},
	{"five digits, and four", []string{`{"ticketId":48211}`, `{"ticketId":4821}`}, "", "ERROR ticket 48211: KeyError: 'a'\nERROR ticket 4821: KeyError: 'b'", "KeyError: 'a' | "},
	{"a number in a URL", []string{`{"invoiceId":700125}`, `{"invoiceId":700126}`}, "", "ERROR PUT /invoices/700125 answered 409", "PUT /invoices/700125 answered 409 | "},
	{"an object key with a space", []string{`{"key":"in/March+report.pdf"}`}, "", "ERROR in/March report.pdf: ParseError: bad xref", "ParseError: bad xref"},
	{"IDs with few digits", []string{`{"asset":"vid_UkXrvNZq8j"}`, `{"asset":"vid_PchAaKRnhQ"}`}, "", "ERROR vid_UkXrvNZq8j KeyError: 'a'\nERROR vid_PchAaKRnhQ KeyError: 'b'", "KeyError: 'a' | KeyError: 'b'"},
	{"IDs with no digit", []string{`{"orderId":"ORD-NAEECMK"}`, `{"orderId":"ORD-7QX2MPA"}`}, "",
		strings.Repeat("INFO got ORD-NAEECMK\nERROR KeyError: 'a'\nINFO got ORD-KWPZRTB\nERROR KeyError: 'x'\nINFO got ORD-7QX2MPA\nERROR KeyError: 'b'\n", 2), "KeyError: 'a' | KeyError: 'b'"},
	{"the start of a UUID", []string{`{"orderId":"1a2b3c4d-0000-4000-8000-000000000001"}`, `{"orderId":"5e6f7a8b-0000-4000-8000-000000000002"}`, `{"orderId":"5e6f7a8b-0000-4000-8000-000000000003"}`}, "",
		"ERROR order 1a2b3c4d KeyError: 'a'\nERROR order 5e6f7a8b KeyError: 'b'", "KeyError: 'a' |  | "},
	{"a file's name without its folder", []string{`{"key":"in/scan_48211.pdf"}`, `{"key":"in/scan_48212.pdf"}`}, "",
		"ERROR scan_48211: ParseError: bad xref\nERROR old/scan_48212.pdf: KeyError: 'x'", "ParseError: bad xref | "},
	{"a reason under the exception's heading", twoOrders, "", "ERROR ord-1001\nShop.ValidationException: Validation failed:\n -- Term: too long\n   at Shop.Decide()", "Shop.ValidationException: Validation failed:\n -- Term: too long | "},
	{"a time before each line of a trace", twoOrders, "", "2026-12-25T03:00:00: ord-1001 TypeError: fetch failed\n2026-12-25T03:00:00:     at f (a.js:1:1) {\n" +
		"2026-12-25T03:00:01:   [cause]: Error: read ECONNRESET\n2026-12-25T03:00:01: }\n2026-12-25T03:00:01: ord-1002 KeyError: 'b'", "Error: read ECONNRESET | KeyError: 'b'"},
	{"an error field of several lines", twoOrders, "", "@T [ERROR] renewal failed: msg=ord-1001\n  error=\n  | Code: 503.\n  | \n  | Vault is sealed", "Code: 503. Vault is sealed | "},
	{"a database's level within an exception", twoOrders, "", "@T ERROR ord-1001 failed\norg.postgresql.util.PSQLException: ERROR: deadlock detected\n\tat a.B.c(B.java:1)", "org.postgresql.util.PSQLException: ERROR: deadlock detected | "},
	{"two lines with one escaped trace", twoOrders, "", `{"stack":"KeyError: 'a'\n    at f (a.js:1:1)","level":50,"id":"ord-1001"}` + "\n" + `{"stack":"KeyError: 'a'\n    at f (a.js:1:1)","level":50,"id":"ord-1002"}`, "KeyError: 'a' | KeyError: 'a'"},
	{"NestJS, whose lines begin with a bracket", twoOrders, "", "[Nest] 1 - 12/24/2026, 9:00:05 AM LOG [C] got ord-1001\n[Nest] 1 - 12/24/2026, 9:00:05 AM ERROR [S] no stock\n" +
		"[Nest] 1 - 12/24/2026, 9:00:06 AM LOG [C] got ord-1002\n[Nest] 1 - 12/24/2026, 9:00:06 AM ERROR [S] KeyError: 'b'", "no stock | KeyError: 'b'"},
	{"Rust's list of causes", twoOrders, "", "ERROR ord-1001 could not charge\n\nCaused by:\n    0: ledger call\n    1: connection refused\nERROR ord-1002 could not charge\n\nCaused by:\n    no stock", "connection refused | no stock"},
}
