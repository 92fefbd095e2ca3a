package present

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
)

// Percent never rounds some to none, or most to all.
func Percent(part, whole int) string {
	share := int(math.Round(100 * float64(part) / float64(max(whole, 1))))
	switch {
	case share == 0 && part > 0:
		return "<1%"
	case share == 100 && part < whole:
		return ">99%"
	}
	return fmt.Sprintf("%d%%", share)
}

// Duration writes a duration in its two largest units, such as "3d 21h".
func Duration(d time.Duration) string {
	seconds := int(max(d, 0).Round(time.Second) / time.Second)
	pair := func(large int, largeUnit string, small int, smallUnit string) string {
		return strings.TrimSuffix(fmt.Sprintf("%d%s %d%s", large, largeUnit, small, smallUnit), " 0"+smallUnit)
	}
	switch minutes, hours := seconds/60, seconds/3600; {
	case hours >= 24:
		return pair(hours/24, "d", hours%24, "h")
	case hours > 0:
		return pair(hours, "h", minutes%60, "m")
	case minutes > 0:
		return pair(minutes, "m", seconds%60, "s")
	}
	return fmt.Sprintf("%ds", seconds)
}

// Ago says how long ago a time was, to the minute.
func Ago(t time.Time) string {
	if since := time.Since(t).Truncate(time.Minute); since > 0 {
		return Duration(since) + " ago"
	}
	return "under a minute ago"
}

// Clock writes a time in UTC, as AWS's logs do, with the date unless it is today's.
func Clock(t time.Time) string {
	if t = t.UTC(); t.IsZero() {
		return "-"
	}
	if t.Format(time.DateOnly) == time.Now().UTC().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("Jan 02 15:04")
}

// ExpiresSoon reports an expiry that is under a day away.
func ExpiresSoon(at time.Time) bool { return !at.IsZero() && time.Until(at) < 24*time.Hour }

// Expiry reads "in 3d 21h".
func Expiry(at time.Time) Text {
	switch left := time.Until(at).Truncate(time.Minute); {
	case left <= 0:
		return Bad.S("now!")
	case ExpiresSoon(at):
		return Bad.S("in " + Duration(left) + "!")
	default:
		return Plain.S("in " + Duration(left))
	}
}

// Rate writes a limit on sends.
func Rate(rate dlq.Rate) string {
	if rate == dlq.MaxRate {
		return "full speed"
	}
	return cmp.Or(rate, dlq.DefaultRate).String() + "/s"
}

// Speed writes a measured speed and the time left, once they are known.
func Speed(speed float64, left time.Duration) Text {
	return when(speed > 0, Strong.F("%.1f/s", speed), when(left > 0, Plain.F(", %s left", Duration(max(left, time.Second)))))
}

// Figure is a count that stands out only when it is not zero.
func Figure(tone Tone, n int) Text {
	if n == 0 {
		tone = Dim
	}
	return tone.S(phrase.Number(n))
}

// counted reads "3 failed", and is empty for none.
func counted(tone Tone, n int, what string) Text {
	return when(n > 0, tone.S(phrase.Number(n)+" "+what))
}

// Names lists the first few of some ARNs or names.
func Names(arns []string) string {
	const shown = 3
	var names []string
	for _, arn := range arns[:min(len(arns), shown)] {
		names = append(names, awsx.Name(arn))
	}
	return Join(" and ", Plain.S(strings.Join(names, ", ")), counted(Plain, len(arns)-shown, "more")).String()
}

// Destination shortens only a queue in the source's account and region: any other place should stand out.
func Destination(to, source string) string {
	there, here := awsx.ParseARN(to), awsx.ParseARN(source)
	if there.Service == "sqs" && there.AccountID == here.AccountID && there.Region == here.Region {
		return awsx.Name(to)
	}
	return to
}

// OneLine drops the layout of a payload that was printed for people.
func OneLine(payload string) string { return strings.Join(strings.Fields(payload), " ") }

// ContextFlags make a command that is pasted reach the same account.
func ContextFlags(profile, region, endpoint string) (words []string) {
	for _, flag := range [][2]string{{"--profile", profile}, {"--region", region}, {"--endpoint-url", safe.Endpoint(endpoint)}} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	return words
}
