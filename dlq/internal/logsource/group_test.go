package logsource

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/sandbox"
)

// busyGroup has an hour of healthy lines in two streams, a little more than is read whole.
type busyGroup struct {
	*testing.T
	*sandbox.Sandbox
	group  *sandbox.LogGroup
	start  time.Time
	search Search
	sink   recorder
}

const healthyEvents = 3600

func onBusyGroup(t *testing.T, test func(*busyGroup)) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		b := &busyGroup{T: t, Sandbox: sb, group: sb.LogGroup("/app"), start: time.Now().Add(-time.Hour)}
		padding := strings.Repeat("x", 1300)
		for i := range healthyEvents {
			b.put(i/2*2, fmt.Sprint("s", i%2), fmt.Sprint("INFO ", i, " ", padding))
		}
		b.search = Search{Clients: awsx.New(sb.Config()), Group: "/app", From: b.start, To: b.start.Add(240 * time.Hour), Bytes: 1 << 30, Time: 100 * time.Second, Scan: 1 << 30}
		test(b)
	})
}

func (b *busyGroup) put(second int, stream string, events ...string) {
	b.group.Put(stream, b.start.Add(time.Duration(second)*time.Second), events...)
}

func (b *busyGroup) read(wantBound string) Reading {
	b.Helper()
	reading, err := ReadGroup(b.Context(), b.search, &b.sink)
	if err != nil || !strings.Contains(reading.Bound, wantBound) || (wantBound == "") != (reading.Bound == "") {
		b.Fatalf("%+v, %v", reading, err)
	}
	return reading
}

// wantTexts compares the events that are not healthy lines. An excerpt has a "?" before it.
func (b *busyGroup) wantTexts(want ...string) {
	b.Helper()
	var got []string
	for _, event := range b.sink.events {
		if event.Excerpt {
			got = append(got, "?"+event.Text)
		} else if !strings.HasPrefix(event.Text, "INFO ") {
			got = append(got, event.Text)
		}
	}
	if !slices.Equal(got, want) {
		b.Errorf("got %q", got)
	}
}

// wantAll checks that each healthy line came once and in order.
func (b *busyGroup) wantAll() {
	b.Helper()
	n := 0
	for _, event := range b.sink.events {
		if strings.HasPrefix(event.Text, "INFO ") {
			if n++; !strings.HasPrefix(event.Text, fmt.Sprint("INFO ", n-1, " ")) {
				b.Fatalf("line %d is %.12q", n-1, event.Text)
			}
		}
	}
	if n != healthyEvents {
		b.Errorf("%d healthy lines", n)
	}
}

func lacksMany(*recorder) (open Open) {
	for i := range 5000 {
		open.Messages, open.Terms = i+1, append(open.Terms, fmt.Sprint("order-", 1_000_000+i))
	}
	return open
}

func TestErrorsAloneAreReadIfTheyExplainEverything(t *testing.T) {
	onBusyGroup(t, func(b *busyGroup) {
		b.put(10, "s0", "ERROR a", "ERROR a")
		b.put(3500, "s1", `{"level":50,"msg":"b"}`)
		b.group.ScanPerPage(500)
		b.SetConditions(sandbox.Conditions{LogsCallsPerSecond: sandbox.LogsQuota})
		reading := b.read("")
		if b.wantTexts("?ERROR a", "?ERROR a", `?{"level":50,"msg":"b"}`); reading.Events != 3 || reading.Queries != 0 || b.Calls() != 7+8 {
			b.Errorf("%+v in %d calls", reading, b.Calls())
		}
	})
}

func TestTheNeighboursOfErrorsAreReadWhereTheyAreNeeded(t *testing.T) {
	onBusyGroup(t, func(b *busyGroup) {
		b.put(1000, "s0", "placing 1", "ERROR a")
		b.put(1000, "s1", "placing 2")
		// The filter alone would end this trace at KeyError.
		b.put(2000, "s1", "Traceback (most recent call last):", "KeyError: 'b'", "Declined: c")
		b.put(3000, "s0", "declined order-3")
		b.sink.open = func(r *recorder) Open {
			return Open{Messages: 1, Terms: []string{"order-3", `" ?"INFO`}, Spots: []Spot{{"/app", "s0", r.events[0].At}}}
		}
		if reading := b.read(""); reading.Events > 100 {
			b.Errorf("%+v", reading)
		}
		b.wantTexts("?ERROR a", "placing 1", "ERROR a", "Traceback (most recent call last):", "KeyError: 'b'", "Declined: c", "?declined order-3", "declined order-3")
	})
}

func TestTheLikelyTimeComesFirst(t *testing.T) {
	for open, want := range [][]string{{"?ERROR likely"}, {"?ERROR likely", "?ERROR early", "?ERROR late"}} {
		onBusyGroup(t, func(b *busyGroup) {
			b.put(1, "s0", "ERROR early")
			b.put(1000, "s0", "ERROR likely")
			b.put(3000, "s0", "ERROR late")
			b.search.Likely = func() []Span { return Around([]int64{b.start.UnixMilli() + 990_000}, time.Minute, time.Minute, 1) }
			b.sink.open = func(*recorder) Open { return Open{Messages: open} }
			b.read("")
			b.wantTexts(want...)
		})
	}
}

func TestSlowPagesAreFetchedAtOnceAndGivenInOrder(t *testing.T) {
	onBusyGroup(t, func(b *busyGroup) {
		b.SetConditions(sandbox.Conditions{Latency: 2 * time.Second, PageSize: 51, LogsCallsPerSecond: sandbox.LogsQuota})
		b.sink.open = lacksMany
		b.read("") // One call at a time would take 140 s.
		b.wantAll()
	})
}

func TestThrottlingIsOutlasted(t *testing.T) {
	onBusyGroup(t, func(b *busyGroup) {
		b.SetConditions(sandbox.Conditions{PageSize: 100, LogsCallsPerSecond: 1})
		b.sink.open, b.search.Scan = lacksMany, 0
		b.read("")
		b.wantAll()
	})
}

func TestLogsInsightsTakesOver(t *testing.T) {
	for name, obstacle := range map[string]func(*busyGroup){
		"class":  func(b *busyGroup) { b.group.SetInfrequentAccess() },
		"denied": func(b *busyGroup) { b.Deny("logs:FilterLogEvents") },
		"slow":   func(b *busyGroup) { b.group.ScanPerPage(10) },
	} {
		t.Run(name, func(t *testing.T) {
			onBusyGroup(t, func(b *busyGroup) {
				obstacle(b)
				b.put(5, "s0", "ERROR a")
				b.put(3590, "s0", "ERROR b", "ERROR b")
				b.sink.open = lacksMany
				if reading := b.read(""); reading.Queries == 0 || reading.Scanned < reading.Bytes {
					b.Errorf("%+v", reading)
				}
				b.wantTexts("?ERROR a", "?ERROR b", "?ERROR b", "ERROR a", "ERROR b", "ERROR b")
				b.wantAll()
			})
		})
	}
}

func TestEachBoundEndsTheSearchAndSaysSo(t *testing.T) {
	for want, limit := range map[string]func(*busyGroup){
		"bound of 1 MiB": func(b *busyGroup) { b.search.Bytes = 1 << 20 },
		"0.001 GB scanned": func(b *busyGroup) {
			b.group.SetInfrequentAccess()
			b.search.Scan = 1e6
		},
		"100 s; Logs Insights could not take over: denied: logs:StartQuery": func(b *busyGroup) {
			b.Deny("logs:StartQuery")
			b.group.ScanPerPage(5)
		},
	} {
		onBusyGroup(t, func(b *busyGroup) {
			b.put(5, "s0", "ERROR a")
			b.sink.open = lacksMany
			limit(b)
			if b.read(want); b.sink.events[0].Text != "ERROR a" || b.RunningQueries() != 0 {
				b.Errorf("%.20q first, and %d queries left running", b.sink.events[0].Text, b.RunningQueries())
			}
		})
	}
}

func TestAroundJoinsTheNearestSpans(t *testing.T) {
	got := Around([]int64{900, 100, 101, 200, 1000, 5000}, 0, 10*time.Millisecond, 3)
	if want := []Span{{100, 210}, {900, 1010}, {5000, 5010}}; !slices.Equal(got, want) {
		t.Errorf("%v", got)
	}
}
