package logs

import (
	"fmt"
	"strings"
	"testing"
)

// attempts repeats the turns of threeOrders. In a turn, $ID is the order's and $WHY its error.
func attempts(count int, turn string) string {
	var log strings.Builder
	for i := range 3 * count {
		log.WriteString(strings.NewReplacer("$ID", fmt.Sprint("ord-", 1001+i%3), "$WHY", threeReasons[i%3]).Replace(turn) + "\n")
	}
	return log.String()
}

var (
	threeReasons = []string{"the card is blocked", "the depot is closed", "the street is unknown"}
	allThree     = strings.Join(threeReasons, " | ")
)

func healthy(count int, turn string) (log string) {
	for i := range count {
		log += strings.ReplaceAll(turn, "$ID", fmt.Sprint("ord-", 2001+i)) + "\n"
	}
	return log
}

func TestAFailureMayBeToldInSeveralStatements(t *testing.T) {
	for _, c := range []joinCase{
		{"a summary after the reason", threeOrders, "", attempts(2, "INFO got $ID\nERROR $WHY\nERROR payment step failed for $ID"), allThree},
		{"a summary before the reason", threeOrders, "", attempts(2, "INFO got $ID\nERROR could not book $ID\nERROR $WHY"), allThree},
		{"a summary alone", twoOrders, "", "ERROR payment step failed for ord-1001", "payment step failed for ord-1001 | "},
		{"the message's fate", threeOrders, "", attempts(1, "ERROR $ID: $WHY\nERROR leaving $ID on the queue for the next poll"), allThree},
		{"its fate, after a prefix that is not known", threeOrders, "", attempts(2, "ERROR $WHY\nWARNING main 125 Message $ID will be redelivered (receive count 1)"), allThree},
		{"the body, for reference", threeOrders, "", attempts(1, "ERROR $ID: $WHY\nERROR offending payload: {\"orderId\":\"$ID\"}"), allThree},
		{"a closing line with no word of failure", threeOrders, "", attempts(2, "ERROR $WHY\nINFO putting $ID back\nINFO saved ord-2001"), allThree},
		{"the same words beside every failure", threeOrders, "", attempts(2, "INFO got $ID\nERROR transaction rolled back\nERROR $WHY"), allThree},
		{"a last attempt that differs", twoOrders, "", "INFO got ord-1001\nERROR disk full\nINFO got ord-1002\nERROR disk full\nINFO got ord-1001\nERROR no stock\nINFO got ord-1002\nERROR disk full", "no stock | disk full"},
		{"a first line that the framework repeats", twoOrders, "", "ERROR ord-1001: no stock, depot is closed\nERROR ord-1001: no stock", "no stock, depot is closed | "},
		{"a retry of the handler's own, and then silence", fourOrders, "", attempts(1, "ERROR $ID: $WHY") + "WARN ord-1004 provider failed to answer, retrying", allThree + " | "},
	} {
		c.check(t, c.joiner(t, Query{Failed: true}))
	}
}

func TestAnErrorFromBeforeTheLastAttemptSaysSo(t *testing.T) {
	c := joinCase{"", twoOrders, "", "INFO got ord-1001\nERROR ord-1001: no stock\nINFO got ord-1002\nERROR ord-1002: disk full\nINFO got ord-1001", "no stock | disk full"}
	j := c.joiner(t, Query{Failed: true})
	c.check(t, j)
	for f := range j.Findings() {
		if want := []string{".orderId, in an earlier attempt", ".orderId"}[f.Message]; f.JoinedOn != want {
			t.Errorf("joined on %q, want %q", f.JoinedOn, want)
		}
	}
}

func TestOtherWorkIsKnownByItsStatement(t *testing.T) {
	const (
		turn  = "INFO got $ID\nERROR handler failed: $WHY"
		chore = "ERROR cache warm-up failed: redis is away\n"
	)
	for _, c := range []joinCase{
		{"after a message's own error", threeOrders, "", attempts(1, turn) + chore + attempts(1, turn) + chore, allThree},
		{"in a silent message's turn", fourOrders, "", attempts(2, turn) + "INFO got ord-1004\n" + chore + healthy(2, "INFO got $ID\n"+strings.TrimSpace(chore)), allThree + " | "},
		{"in both attempts of one message", fourOrders, "", attempts(4, turn) + "INFO got ord-1004\n" + chore + attempts(4, turn) + "INFO got ord-1004\nERROR handler failed: no stock\n" + chore, allThree + " | "},
		{"many silent failures, where healthy messages end with a line of their own", append(fourOrders[:4:4], `{"orderId":"ord-1005"}`, `{"orderId":"ord-1006"}`, `{"orderId":"ord-1007"}`), "",
			healthy(9, "INFO got $ID\nINFO saved") + "INFO got ord-1004\nINFO got ord-1005\nINFO got ord-1006\nINFO got ord-1007\n" + attempts(1, turn), allThree + " |  |  |  | "},
	} {
		c.check(t, c.joiner(t, Query{Failed: true}))
	}
}

func TestALineThatOnlyDeadLettersHaveMayBeTheirError(t *testing.T) {
	const none = " |  | "
	booked := healthy(9, "INFO nehme $ID\nINFO $ID gebucht")
	for _, c := range []joinCase{
		{"a step", threeOrders, "", booked + attempts(2, "INFO nehme $ID\nINFO applying $WHY"), none},
		{"a line of another kind than the consumer's errors", fourOrders, "", booked + attempts(2, "INFO nehme $ID\nWARN old schema, $WHY") +
			strings.Repeat("INFO nehme ord-1004\nERROR ord-1004: no stock\n", 2), " |  |  | no stock"},
		{"another language, at INFO", threeOrders, "", booked + attempts(2, "INFO nehme $ID\nINFO $ID offen: $WHY"), "offen: " + strings.Join(threeReasons, " | offen: ")},
		{"a bare print", threeOrders, "", booked + attempts(2, "INFO nehme $ID\n!! $WHY"), allThree},
		{"a field", threeOrders, "", healthy(9, `{"o":"$ID","r":"gut"}`) + attempts(2, `{"o":"$ID","r":"mies","grund":"$WHY"}`), allThree},
		{"too few healthy messages", threeOrders, "", healthy(3, "INFO nehme $ID\nINFO $ID gebucht") + attempts(2, "INFO nehme $ID\n!! $WHY"), none},
		{"the same words for all, and no reason", threeOrders, "", booked + attempts(2, "INFO nehme $ID\nINFO putting $ID back"), none},
		{"a step that a healthy message takes too", threeOrders, "", booked + "INFO nehme ord-3001\nINFO route: by sea\nINFO ord-3001 gebucht\n" + attempts(2, "INFO nehme $ID\nINFO route: by sea"), none},
		{"a line of later attempts", threeOrders, "", booked + attempts(1, "INFO nehme $ID") + attempts(2, "INFO nehme $ID\nINFO $ID again: seen before"), none},
		{"beside errors that name no message", threeOrders, "", booked +
			strings.Repeat(attempts(1, "INFO nehme $ID\nINFO $ID parser: legacy")+"ERROR KeyError: 'a'\nERROR KeyError: 'b'\nERROR KeyError: 'c'\n", 2), none},
		{"beside a plain error", threeOrders, "", booked + attempts(2, "INFO nehme $ID\nERROR $ID: $WHY\nINFO $ID parser: legacy"), allThree},
	} {
		c.check(t, c.joiner(t, Query{Failed: true}))
	}
	sent := joinCase{"messages that may have succeeded", threeOrders, "", booked + attempts(2, "INFO nehme $ID\n!! $WHY"), none}
	sent.check(t, sent.joiner(t, Query{}))
}

func TestAStatementThatWasOftenHarmlessMayStillFail(t *testing.T) {
	const line = `{"level":"info","order":"$ID","ok":true,"error":null,"msg":"handled"}`
	failed := strings.NewReplacer("$ID", "ord-1001", "null", `"overdrawn"`).Replace(line)
	c := joinCase{"", twoOrders, "", healthy(200, line) + failed, "overdrawn | "}
	c.check(t, c.joiner(t, Query{}))
}
