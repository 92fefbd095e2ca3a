package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// percent never rounds some to none, or most to all.
func percent(part, whole int) string {
	share := int(math.Round(100 * float64(part) / float64(max(whole, 1))))
	switch {
	case share == 0 && part > 0:
		return "<1%"
	case share == 100 && part < whole:
		return ">99%"
	}
	return strconv.Itoa(share) + "%"
}

// roughly writes a duration in its two largest units.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	pair := func(large, small time.Duration, largeName, smallName string) string {
		d = d.Round(small)
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d %s %d %s", d/large, largeName, rest, smallName)
		}
		return fmt.Sprintf("%d %s", d/large, largeName)
	}
	switch d = max(d, 0).Round(time.Second); {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 10*time.Minute:
		return pair(time.Minute, time.Second, "min", "s")
	case d.Round(time.Minute) < time.Hour:
		return fmt.Sprintf("%d min", d.Round(time.Minute)/time.Minute)
	case d.Round(time.Minute) < day:
		return pair(time.Hour, time.Minute, "h", "min")
	}
	return pair(day, time.Hour, "d", "h")
}

func ago(t time.Time) string {
	if since := time.Since(t); since >= time.Minute {
		return roughly(since.Round(time.Minute)) + " ago"
	}
	return "under a minute ago"
}

// stamp is in UTC, as AWS's logs and consoles are.
func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") + " UTC" }

// shortName makes an ARN, a path or a URL fit to show.
func shortName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return safe.Line(awsx.Name(name))
}

// clip makes untrusted text one safe line of at most this width.
func clip(text string, width int) string {
	if most := 8 * width; len(text) > most { // Do not escape a megabyte to show a line.
		text = strings.ToValidUTF8(text[:most], "\uFFFD")
	}
	return ansi.Truncate(safe.Line(text), max(width, 12), "…")
}

func paceText(rate dlq.Rate) string {
	if rate == dlq.MaxRate {
		return "full speed"
	}
	return rate.String() + "/s"
}

// command is a line to paste, which reaches the same account and incident as this one.
func (a *app) command(words ...string) string {
	words = append(words, a.contextFlags()...)
	if a.flags.incident != "" && slices.Contains([]string{"archive", "redrive", "apply"}, words[0]) {
		words = append(words, "--incident", a.flags.incident)
	}
	return "undlq " + safe.Command(words...)
}

func (a *app) contextFlags() (words []string) {
	for _, flag := range [][2]string{
		{"--profile", a.flags.profile}, {"--region", a.flags.region}, {"--endpoint-url", safe.Endpoint(a.flags.endpoint)},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	return words
}

// quoted marks a command within a sentence, as the engine does.
func quoted(command string) string { return "`" + command + "`" }

// advise prints the engine's next steps.
func advise(s *stream, advice []string) {
	for _, step := range advice {
		s.hang(s.cyan("→ "), safe.Line(step))
	}
}
