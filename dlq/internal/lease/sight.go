package lease

import "time"

// blindAfter is how long receives may go unanswered, or the process stand still, before arrivals count as unseen.
const blindAfter = 3 * time.Second

// Sight says whether a message that arrives in the queue would be received.
type Sight struct {
	// Lost is set by an outage, a frozen process or a lapsed lease, until the reading has caught up again.
	Lost bool
	// Losses counts those events.
	Losses int
	// CaughtUp is a moment such that all that had arrived by then has been received.
	CaughtUp time.Time
}

type sight struct {
	Sight
	// receiving counts the receives that wait for an answer, and heard is when the wait began or one was answered.
	receiving int
	heard     time.Duration
	// unsureUntil is when the messages that a receive with no answer may have hidden are visible again.
	unsureUntil time.Time
	// lastClear is when the last wave began, if it left nothing behind.
	lastClear time.Time
}

// Sight is as of now.
func (h *Holder) Sight() Sight {
	h.lock()
	defer h.mu.Unlock()
	return h.sight.Sight
}

func (h *Holder) loseSight() {
	s := &h.sight
	if s.Losses, s.lastClear = s.Losses+1, (time.Time{}); !s.Lost {
		s.Lost = true
		go h.Changed()
	}
}

// noteWave takes two clear waves in a row as proof, since receives can be falsely empty.
func (h *Holder) noteWave(w *wave) {
	h.lock()
	defer h.mu.Unlock()
	s := &h.sight
	switch {
	case !w.clear() || w.losses != s.Losses:
		s.lastClear = time.Time{}
		return
	case s.lastClear.IsZero():
	case w.overLimit.Load() || s.lastClear.Before(s.unsureUntil):
		s.Lost = false
	default:
		s.Lost, s.CaughtUp = false, s.lastClear
	}
	s.lastClear = w.began
	go h.Changed()
}
