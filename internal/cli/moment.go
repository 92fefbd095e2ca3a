package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/setting"
)

// moment is a fixed time or, if that is zero, a duration ago.
type moment struct {
	fixed time.Time
	ago   time.Duration
}

// parseMoment reads a time in RFC 3339, or a duration ago.
func parseMoment(text string) (moment, error) {
	if fixed, err := time.Parse(time.RFC3339, text); err == nil && !fixed.IsZero() {
		return moment{fixed: fixed}, nil
	}
	if span, err := setting.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil {
		return moment{ago: span}, nil
	}
	return moment{}, errors.New("give a time with its zone, such as 2026-03-01T02:30:00Z, or a duration ago, such as 90m or 2d")
}

func (m moment) relative() bool { return m.fixed.IsZero() }

func (m moment) at(now time.Time) time.Time {
	if m.relative() {
		return now.Add(-m.ago)
	}
	return m.fixed
}

// setTimes fills in --since and --until. It reads the clock only for a duration.
func (s *selectionFlags) setTimes(selection *dlq.Selection, clock func() (time.Time, error)) error {
	all := slices.Concat(s.since, s.until)
	if !slices.ContainsFunc(all, moment.relative) {
		return s.setTimesAt(selection, time.Time{})
	}
	// The order of two durations can be checked without asking AWS for the time.
	if !slices.ContainsFunc(all, func(m moment) bool { return !m.relative() }) {
		if err := s.setTimesAt(new(dlq.Selection), time.Now()); err != nil {
			return err
		}
	}
	now, err := clock()
	if err != nil {
		return err
	}
	return s.setTimesAt(selection, now)
}

func (s *selectionFlags) setTimesAt(selection *dlq.Selection, now time.Time) error {
	for _, m := range s.since {
		selection.Since = pickTime(selection.Since, m.at(now), time.Time.Before)
	}
	for _, m := range s.until {
		selection.Until = pickTime(selection.Until, m.at(now), time.Time.After)
	}
	if !selection.Until.IsZero() && selection.Since.After(selection.Until) {
		return usagef("--since is later than --until, so nothing could match")
	}
	return nil
}

// awsClock reads the clock that set each SentTimestamp, as the local one may be minutes off.
func (a *app) awsClock(ctx context.Context, source string) func() (time.Time, error) {
	return func() (time.Time, error) {
		config, err := a.awsConfig(ctx, source)
		if err != nil {
			return time.Time{}, err
		}
		if source != "" && !dlq.IsStored(source) {
			now, err := awsx.New(config).Now(ctx, source)
			return now, suggestPath(err, source)
		}
		now, err := awsx.New(config).Now(ctx, "")
		if err != nil && ctx.Err() == nil {
			a.warn("--since and --until go by this machine's clock, as AWS's could not be read (" + awsx.Unchecked(err) + ")")
			return time.Now(), nil
		}
		return now, err
	}
}

// readingClock is awsClock, except that a local file is read without AWS.
func (a *app) readingClock(ctx context.Context, source string) func() (time.Time, error) {
	if isLocal(source) {
		return func() (time.Time, error) { return time.Now(), nil }
	}
	return a.awsClock(ctx, source)
}
