package logs

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// stamp is when a record was logged.
type stamp struct {
	// at is in Unix milliseconds, or zero.
	at int64
	// local means that the time has no zone, and was taken as UTC.
	local bool
}

// before reports a time that is surely before another.
func (s stamp) before(millis int64) bool {
	const widestZone = 14 * 60 * 60 * 1000
	if s.local {
		millis -= widestZone
	}
	return s.at != 0 && s.at < millis
}

// clock reads the times of one stream. A line without a time is as old as the one before it.
type clock struct {
	now stamp
	// field indexes the one of timeFields that was last found.
	field int
}

var timeFields = [...]string{"timestamp", "time", `\@timestamp`, "ts", `\@t`, "asctime", "datetime", "Timestamp", "instant.epochSecond", "timeMillis", "record.time.timestamp", "date", "t"}

func (c *clock) read(event Event) stamp {
	text := event.Text
	switch {
	case !event.At.IsZero():
		c.now = stamp{event.At.UnixMilli(), event.Local}
	case strings.HasPrefix(text, "{"):
		for range timeFields {
			if value := gjson.Get(text, timeFields[c.field]); value.Exists() {
				c.set(value)
				break
			}
			c.field = (c.field + 1) % len(timeFields)
		}
	default:
		c.set(gjson.Result{Str: text})
	}
	return c.now
}

func (c *clock) set(value gjson.Result) {
	switch n := value.Num; {
	case 1e9 < n && n < 1e10:
		c.now = stamp{at: int64(n * 1000)}
	case 1e12 < n && n < 1e13:
		c.now = stamp{at: int64(n)}
	default:
		if found, ok := timeIn(value.Str); ok {
			c.now = found
		}
	}
}

const timeLayout = "2006-01-02T15:04:05"

// timeIn reads a time near the start of a line.
func timeIn(line string) (stamp, bool) {
	start := strings.Index(line[:min(len(line), 16)], "20")
	if start < 0 || len(line) < start+len(timeLayout) {
		return stamp{}, false
	}
	end := len(line) - len(strings.TrimLeft(line[start+len(timeLayout):], "0123456789.,:+-Z"))
	text := strings.ReplaceAll(line[start:start+10], "/", "-") + "T" + strings.TrimRight(line[start+11:end], ",:-")
	layout := timeLayout
	if zone := strings.IndexAny(text[min(len(text), len(timeLayout)):], "Z+-"); zone >= 0 {
		if layout = time.RFC3339; len(text) == len(timeLayout)+zone+len("+0000") {
			layout = timeLayout + "Z0700"
		}
	}
	at, err := time.Parse(layout, text)
	return stamp{at.UnixMilli(), layout == timeLayout}, err == nil
}

// startsWithTime reports a date or a time of day among a line's first characters.
func startsWithTime(line string) bool {
	for i := 2; i+3 < len(line) && i < 12; i++ {
		mark := line[i]
		if (mark == '-' || mark == '/' || mark == ':') && line[i+3] == mark && isNumber(line[i-2:i]) && isNumber(line[i+1:i+3]) {
			return true
		}
	}
	return false
}

// inTimeOrder turns round the streams that were written newest first, as some log viewers save their lines.
func inTimeOrder(records []*record) []*record {
	type steps struct {
		last          int64
		forward, back int
	}
	streams := map[*stream]*steps{}
	for _, r := range records {
		if streams[r.stream] == nil {
			streams[r.stream] = &steps{}
		}
		// Other messages' lines are kept without a time of their own.
		if s := streams[r.stream]; r.at != 0 && r.text != (textPlace{}) && !r.stream.excerpt {
			if s.last != 0 && r.at > s.last {
				s.forward++
			} else if r.at < s.last {
				s.back++
			}
			s.last = r.at
		}
	}
	isBackward := func(r *record) bool { return streams[r.stream].back > 2*streams[r.stream].forward+1 }
	var turned []*record
	for _, r := range slices.Backward(records) {
		if isBackward(r) {
			copied := *r
			copied.order = -r.order
			turned = append(turned, &copied)
		}
	}
	if len(turned) == 0 {
		return records
	}
	return append(slices.DeleteFunc(slices.Clone(records), isBackward), turned...)
}
