package demo

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// An attempt is one invocation of the orders worker. It succeeded if it has no cause.
type attempt struct {
	messageID, snsID, orderID, payload string
	at                                 time.Time
	cause                              Cause
	style                              logStyle
}

// logStyle is one of the ways in which the worker's modules report an error.
type logStyle int

const (
	withTraceback logStyle = iota
	asJSON
	bySNSID
	anonymous
)

func (in *Incident) styleFor(evidence Evidence) logStyle {
	if evidence == ByRequestID {
		return anonymous
	}
	return pick(in, withTraceback, withTraceback, asJSON, asJSON, bySNSID)
}

func (in *Incident) errorText(cause Cause, payload string) string {
	switch cause {
	case SchemaChange:
		return "'amount'"
	case MissingCustomer:
		return "no customer with ID " + gjson.Get(payload, "customerId").Str
	case NotJSON:
		return "Expecting value: line 1 column 1 (char 0)"
	default:
		return fmt.Sprintf("inventory.internal (10.0.%d.%d:8443) did not answer in %d ms", 1+in.chance.IntN(3), 10+in.chance.IntN(200), 800+in.chance.IntN(60))
	}
}

// frames are the innermost frames of each cause's traceback, then its exception's module.
var frames = map[Cause]string{
	Timeout: `  File "/var/task/orders/service.py", line 58, in place
    reservation = inventory.reserve(order["items"])
  File "/var/task/orders/inventory.py", line 34, in reserve
    return self._post("/v1/reservations", items, timeout=0.8)
orders.inventory.`,
	SchemaChange: `  File "/var/task/orders/service.py", line 51, in place
    total = Decimal(str(order["amount"]))
                        ~~~~~^^^^^^^^^^
`,
	MissingCustomer: `  File "/var/task/orders/service.py", line 62, in place
    customer = customers.get(order["customerId"])
  File "/var/task/orders/customers.py", line 19, in get
    raise CustomerNotFound(f"no customer with ID {customer_id}")
orders.customers.`,
	NotJSON: `  File "/var/task/orders/service.py", line 47, in place
    order = json.loads(payload)
  File "/var/lang/lib/python3.13/json/__init__.py", line 346, in loads
    return _default_decoder.decode(s)
  File "/var/lang/lib/python3.13/json/decoder.py", line 363, in raw_decode
    raise JSONDecodeError("Expecting value", s, err.value) from None
json.decoder.`,
}

const outerFrame = `Traceback (most recent call last):
  File "/var/task/handler.py", line 27, in handle
    service.place(envelope["Message"])
`

func (in *Incident) logOrder(a attempt) {
	request, took := in.uuid(), time.Duration(12+in.chance.IntN(80))*time.Millisecond
	if a.cause == Timeout {
		took += 800 * time.Millisecond
	}
	line := func(level string, at time.Time, text string) string {
		return fmt.Sprintf("[%s]\t%s\t%s\t%s\n", level, stamp(at), request, text)
	}
	end := a.at.Add(took)
	outcome := line("INFO", end, "Placed "+a.orderID)
	if a.cause != "" {
		exception := string(a.cause) + ": " + in.errorText(a.cause, a.payload)
		traceback := outerFrame + frames[a.cause] + exception
		switch a.style {
		case withTraceback:
			outcome = line("ERROR", end, "Failed to process message "+a.messageID+"\n"+traceback)
		case asJSON:
			outcome = fmt.Sprintf(`{"level":"ERROR","location":"handle:31","message":"Order was not placed","timestamp":%q,"service":"orders",`+
				`"function_request_id":%q,"message_id":%q,"exception":%s,"exception_name":%q}`+"\n", stamp(end), request, a.messageID, strconv.Quote(traceback), a.cause)
		case bySNSID:
			outcome = line("ERROR", end, "Giving up on notification "+a.snsID+": "+exception)
		case anonymous:
			outcome = line("ERROR", end, "Unhandled exception\n"+traceback)
		}
	}
	in.logInvocation(request, a.at, took, line("INFO", a.at, "Received message "+a.messageID), outcome)
}

// logPayment is one attempt of the payments worker, which runs on Node in a container. Docker makes an event of each line.
func (in *Incident) logPayment(body string, at time.Time, failed bool) {
	order, end := gjson.Get(body, "orderId").Str, at.Add(time.Duration(90+in.chance.IntN(200))*time.Millisecond)
	log := func(at time.Time, text string) {
		in.PaymentLogs.Put(in.paymentsStream, at, strings.Split(stamp(at)+" "+text, "\n")...)
	}
	log(at, "INFO capturing the payment for order "+order)
	if !failed {
		log(end, "INFO processed order "+order)
		return
	}
	log(end, "ERROR order "+order+" was not charged\n"+
		"GatewayError: card gateway answered HTTP 503 Service Unavailable\n"+
		"    at Gateway.capture (/app/gateway.js:41:13)\n"+
		"    at async handleMessage (/app/index.js:18:5)")
}

// logInvocation puts an invocation's first and last events between Lambda's own lines.
// Each has its own stream, as invocations that overlap do.
func (in *Incident) logInvocation(request string, at time.Time, took time.Duration, first, last string) {
	stream := at.UTC().Format("2006/01/02") + "/[$LATEST]" + strings.ReplaceAll(in.uuid(), "-", "")
	in.OrderLogs.Put(stream, at, "START RequestId: "+request+" Version: $LATEST\n", first)
	in.OrderLogs.Put(stream, at.Add(took), last, "END RequestId: "+request+"\n", fmt.Sprintf(
		"REPORT RequestId: %s\tDuration: %d.%02d ms\tBilled Duration: %d ms\tMemory Size: 256 MB\tMax Memory Used: %d MB\t\n",
		request, took.Milliseconds(), in.chance.IntN(100), took.Milliseconds()+1, 84+in.chance.IntN(9)))
}

func stamp(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }
