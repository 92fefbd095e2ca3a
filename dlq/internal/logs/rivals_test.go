package logs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
)

// timed puts a time before each line. A blank line stands for a minute, and the others follow closely.
func timed(log string) (stamped string) {
	minute := 0
	for i, line := range strings.Split(log, "\n") {
		if line == "" {
			minute++
		} else {
			stamped += fmt.Sprintf("2026-12-25T03:%02d:00.%03dZ %s\n", minute, i, line)
		}
	}
	return stamped
}

func TestTheConsumersOwnErrorWinsAmongSeveral(t *testing.T) {
	const (
		own      = "INFO got $ID\nERROR order $ID failed: KeyError: 'a'\n"
		allOwn   = "KeyError: 'a' | KeyError: 'a' | KeyError: 'a'"
		cacheOut = "INFO got $ID\nERROR cache for $ID: TimeoutError: slow\n"
	)
	for _, c := range []joinCase{
		{"an alert after the last attempt", threeOrders, "", timed(attempts(2, own) + attempts(1, own+"ERROR alert for $ID: HTTPError: 429\n")), allOwn},
		{"a failure to record each failure", threeOrders, "", timed(attempts(2, own+"ERROR could not record failure of $ID: OSError: refused\n")), allOwn},
		{"another service, more than once", threeOrders, "", timed(attempts(3, own) + strings.Repeat("ERROR api for ord-1001: TimeoutError: slow\n\n", 2)), allOwn},
		{"a new attempt that fails elsewhere", threeOrders, "", timed(attempts(2, own) + attempts(1, "INFO got $ID\n") + "ERROR db for ord-1001: OSError: b"), "OSError: b | KeyError: 'a' | KeyError: 'a'"},
		{"other messages' errors from the same statement", threeOrders, "", timed(healthy(4, "ERROR order $ID failed: OSError: b\n") + attempts(2, own+"WARN unlock $ID: TimeoutError: slow\n")), allOwn},
		{"a harmless error twice in each attempt", threeOrders, "", timed(attempts(3, cacheOut+"ERROR cache for $ID: TimeoutError: slow\nERROR order $ID failed: KeyError: 'a'\n")), allOwn},
		{"another order's parent", twoOrders, "", "ERROR ord-1001 KeyError: 'a'\nERROR LockTimeout: waiting for parent order ord-1001", "KeyError: 'a' | "},
		{"an error that healthy messages have too", threeOrders, "", timed(healthy(4, cacheOut) + attempts(2, cacheOut+"WARN $ID rejected: KeyError: 'a'\n")), allOwn},
		{"one error for all, after a first that varies", fourOrders, "", timed(attempts(1, "ERROR $ID: $WHY\n") + "ERROR ord-1004: disk full\n\n" + attempts(2, "ERROR $ID: no stock\n") + "ERROR ord-1004: no stock"),
			"no stock" + strings.Repeat(" | no stock", 3)},
		{"another order in the same trace", []string{`{"orderId":"ord-1001","traceId":"tr-500100"}`}, "", "INFO trace_id=tr-500100 got ord-2001\nINFO trace_id=tr-500100 done\n" +
			strings.Repeat("INFO trace_id=tr-500100 got ord-1001\nERROR trace_id=tr-500100 KeyError: 'a'\n", 3) + "INFO trace_id=tr-500100 got ord-2001\nERROR trace_id=tr-500100 OSError: b", "KeyError: 'a'"},
		{"a body that fails before it is named", append(threeOrders[:3:3], "<order/>"), "", strings.Repeat("INFO got ord-1001\nERROR JSONDecodeError: Expecting value\nINFO got ord-2001\n"+twoFailures, 3), lastTwo + " | "},
	} {
		c.check(t, c.joiner(t, Query{Failed: true}))
	}
}

func TestOnlyAMessagesOwnLaterErrorIsNewerThanWhatItCarries(t *testing.T) {
	const early, late = "2026-12-25 02:59:00 ERROR ", "2026-12-25 03:10:00 ERROR "
	for log, want := range map[string]bool{
		late + "m-000001: no stock\n":                                   true,
		strings.Repeat(late+"ord-1001: no stock\n", 2):                  true,
		early + "m-000001: no stock\n":                                  false,
		early + "ord-1001: no stock\n" + late + "ord-1001: disk full\n": false,
	} {
		j := NewJoiner(Query{Failed: true})
		j.Want(t.Context(), origin.Decode(&message.Message{ID: "m-000001", Body: twoOrders[0], Attributes: map[string]string{"SentTimestamp": fmt.Sprint(incidentStart.UnixMilli())}}))
		addLog(j, log)
		if found := slices.Collect(j.Findings()); len(found) != 1 || found[0].Newer != want {
			t.Errorf("%s: %+v", log, found)
		}
	}
}

func TestABinaryAttributeThatIsTextIdentifiesItsMessage(t *testing.T) {
	j := NewJoiner(Query{Failed: true})
	j.Want(t.Context(), origin.Decode(&message.Message{ID: "m-000001", Body: "{}", MessageAttributes: map[string]message.Attribute{"jobId": {DataType: "Binary", BinaryValue: []byte("job-500100")}}}))
	addLog(j, "ERROR job-500100 KeyError: 'a'")
	joinCase{bodies: []string{"{}"}, want: "KeyError: 'a'"}.check(t, j)
}
