package present

import (
	"cmp"
	"math"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
)

// QueueRow is a queue in a list. Depth leaves out the messages in flight.
type QueueRow struct{ Name, Depth, InFlight, Growth, Expiry, Alarm, FedBy Text }

var alarms = map[dlq.AlarmState]Text{
	dlq.AlarmFiring: Bad.S("FIRING"), dlq.AlarmOK: Good.S("ok"), dlq.AlarmNone: Warn.S("none"), dlq.AlarmNoData: Dim.S("no data"),
}

// Queue words a queue's row.
func Queue(queue dlq.Queue) QueueRow {
	growth := int(math.Round(queue.Growth))
	row := QueueRow{
		Name: Strong.S(queue.Name), Depth: Figure(Warn, queue.Visible+queue.Delayed), InFlight: Figure(Plain, queue.InFlight),
		Growth: append(when(growth > 0, Bad.F(" +%s/min", phrase.Number(growth))), when(growth < 0, Good.F(" %s/min", phrase.Number(growth)))...),
		Expiry: Dim.S("not scanned"), Alarm: alarms[queue.Alarm], FedBy: Dim.S(cmp.Or(Names(queue.Feeders), "-")),
	}
	if row.Alarm == nil {
		row.Alarm = Dim.S("unknown")
	}
	if queue.Depth() == 0 {
		row.Name, row.Expiry = Dim.S(queue.Name), Dim.S("-")
	} else if !queue.FirstExpiry.IsZero() {
		row.Expiry = Expiry(queue.FirstExpiry)
	}
	return row
}

// MoveStakes is the warning beside a move task's confirmation.
const MoveStakes = "Moves cannot be undone."

// MoveProposal says what a move task would do.
func MoveProposal(p *dlq.MoveProposal) Text {
	var names []Text
	for _, to := range p.To {
		names = append(names, Strong.S(Destination(to, p.Queue)))
	}
	return Join("", Plain.F("SQS moves about %s to ", phrase.Count(p.Messages, "message")),
		Join(", ", names...), when(names == nil, Plain.S("their sources")), Plain.F(", at %d/s", p.Rate))
}

// Move says how far a move task has come.
func Move(move *dlq.Move) Text {
	tone, name := Warn, awsx.Name(move.Queue)
	switch {
	case move.Rechecking:
		return Plain.F("The task has ended; checking the depth again, as AWS's counts lag (%s now)", phrase.Number(move.Remaining))
	case move.OK():
		tone = Good
	case move.Status == dlq.MoveFailed:
		tone = Bad
	}
	rest := name + " is empty"
	if move.Remaining > 0 {
		rest = "about " + phrase.Number(move.Remaining) + " still in " + name
	}
	return append(tone.S(string(move.Status)), Plain.F(": %s moved; %s.", phrase.Number(move.Moved), rest)...)
}

// MoveTotal is how many messages a task covers. SQS does not say at first.
func MoveTotal(move *dlq.Move) int { return cmp.Or(move.Total, move.Moved+move.Remaining) }
