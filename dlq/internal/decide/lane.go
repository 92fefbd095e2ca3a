package decide

import (
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/idempotency"
)

const OvertakeReason = "an earlier message of its FIFO group stays behind; archive that one, or pass --allow-reorder"

// Lane keeps one FIFO group in order.
type Lane struct {
	Key     LaneKey
	Waiting []*Item
	// Out counts the items that it has let go and that are not through.
	Out int
	// Blocked means that a message stays behind, so that no later one may be sent.
	Blocked bool
	// Holding means that a message of the group stays hidden, and hides those behind it.
	Holding bool
	Pumping bool
}

type LaneKey struct{ queue, group string }

func LaneOf(m *dlqtype.Message) (_ LaneKey, ordered bool) {
	return LaneKey{queue: m.Meta.Queue, group: m.GroupID()}, m.Ordered()
}

// HoldsBack reports whether later messages of the item's group must not be sent.
func (j *Job) HoldsBack(it *Item) bool {
	if j.Plan.AllowReorder {
		return false
	}
	if it.Rule != NoRule {
		return it.Stays() && it.Reason != duplicateReason
	}
	return !slices.ContainsFunc(it.Entry.Sends(), func(s idempotency.Send) bool { return s.Kind != idempotency.Copy && s.Acknowledged() })
}
