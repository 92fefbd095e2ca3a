package doctor

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/undlq/undlq/internal/phrase"
)

const day = 24 * time.Hour

func number[N int | float64](n N) string { return phrase.Number(int(math.Round(float64(n)))) }

// count is such as "1 check" or "2 checks".
func count[N int | float64](n N, noun string) string {
	return phrase.Count(int(math.Round(float64(n))), noun)
}

func perMinute(rate float64) string {
	if rate == 0 {
		return "steady"
	} else if math.Abs(rate) < 10 && rate != math.Trunc(rate) {
		return fmt.Sprintf("%+.1f/min", rate)
	}
	if rate > 0 {
		return "+" + number(rate) + "/min"
	}
	return number(rate) + "/min"
}

// span rounds a duration to its largest unit that leaves two or more.
func span(d time.Duration) string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "days"}, {time.Hour, "h"}, {time.Minute, "min"}} {
		if d >= 2*unit.length {
			return number(float64(d)/float64(unit.length)) + " " + unit.name
		}
	}
	return seconds(d) + " s"
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Round(time.Second) / time.Second)) }

// list is such as "a, b and 3 more".
func list(names []string) string {
	const shown = 3
	if len(names) > shown {
		names = append(slices.Clone(names[:shown-1]), number(len(names)-shown+1)+" more")
	}
	return english.WordSeries(names, "and")
}
