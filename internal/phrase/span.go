package phrase

import (
	"errors"
	"regexp"
	"strconv"
	"time"
)

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// ParseSpan reads Go's durations, with days too.
func ParseSpan(text string) (time.Duration, error) {
	days := 0
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ = strconv.Atoi(match[1]) // Four digits always parse.
		if text = match[2]; text == "" {
			text = "0"
		}
	}
	span, err := time.ParseDuration(text)
	if total := span + time.Duration(days)*24*time.Hour; err == nil && span >= 0 && total >= 0 {
		return total, nil
	}
	return 0, errors.New("give a duration such as 45s, 10m, 2h or 1d")
}
