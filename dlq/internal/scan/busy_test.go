//go:build busy

package scan

import "testing"

// The times are on the fake clock, so they count the quota and the latency, and no computing.
func TestAFullSizeBusyGroup(t *testing.T) {
	for layout := range busyLayouts {
		onLookout(t, func(t *testing.T, l *lookout) {
			right, took := l.peekBusy(layout, 5000, 152e6)
			t.Logf("%s: %d of 5000 in %v and %d calls", layout, right, took, l.Calls("logs:FilterLogEvents"))
			if right < 4750 {
				t.Error("that is under 95%")
			}
		})
	}
}
