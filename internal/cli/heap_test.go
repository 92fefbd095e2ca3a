package cli

import "testing"

func TestOnlyALargeHeapIsCollectedSooner(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 40 << 20: 100, 80 << 20: 59, 1 << 30: 33} {
		if got := gcPercent(live); got != want {
			t.Errorf("%d bytes live: %d%%, want %d%%", live, got, want)
		}
	}
}
