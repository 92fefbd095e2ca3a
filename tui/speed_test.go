package tui

import (
	"slices"
	"testing"
	"time"
)

func TestTheChartAddsUpToWhatWasDone(t *testing.T) {
	l := speedLog{done: 10}
	l.record(100*time.Millisecond, 15)
	l.record(900*time.Millisecond, 20)
	l.record(3*time.Second, 26)
	l.record(3500*time.Millisecond, 76)
	if want := []float64{10, 2, 2, 52}; !slices.Equal(l.counts, want) {
		t.Errorf("got %v, want %v", l.counts, want)
	}
	if l.record(time.Hour, 76); len(l.counts) != maxSpeeds {
		t.Errorf("%d seconds are kept", len(l.counts))
	}
}
