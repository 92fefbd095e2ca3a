package cli

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// keepHeapTight collects garbage sooner once much is live. Go would let the heap
// double, and what a deep scan keeps, receipt handles and IDs, is cheap to mark.
func keepHeapTight() {
	if os.Getenv("GOGC") != "" {
		return
	}
	go func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		percent := gcPercent(0)
		for range time.Tick(250 * time.Millisecond) {
			metrics.Read(live)
			if next := gcPercent(live[0].Value.Uint64()); next != percent {
				percent = next
				debug.SetGCPercent(percent)
			}
		}
	}()
}

// gcPercent allows the garbage that Go's default does, up to 48 MiB or a third of what is live.
func gcPercent(liveBytes uint64) int {
	const garbage = 48 << 20
	return int(min(max(garbage*100/(liveBytes+1), 33), 100))
}
