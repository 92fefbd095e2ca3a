package cli

import "testing"

func TestGarbageIsAboutTheSameWhateverIsLive(t *testing.T) {
	for live, want := range map[uint64]int{0: 300, 40 << 20: 239, 160 << 20: 59, 1 << 30: 33} {
		if got := gcPercent(live); got != want {
			t.Errorf("%d bytes live: %d%%, want %d%%", live, got, want)
		}
	}
}
