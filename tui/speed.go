package tui

import "time"

const maxSpeeds = 120

// speedLog counts the messages done in each second of a run.
type speedLog struct {
	// counts has the latest second last, and seconds is how many there have been.
	counts        []float64
	seconds, done int
}

// record takes the run's total. What was done while the screen was hidden is spread over the seconds that were missed.
func (l *speedLog) record(elapsed time.Duration, done int) {
	missed := int(elapsed/time.Second) + 1 - l.seconds
	share := float64(done-l.done) / float64(max(missed, 1))
	if missed == 0 {
		l.counts[len(l.counts)-1] += share
	}
	for range min(missed, maxSpeeds) {
		l.counts = append(l.counts, share)
	}
	l.counts, l.seconds, l.done = l.counts[max(len(l.counts)-maxSpeeds, 0):], l.seconds+missed, done
}
