package verify

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/internal/awsx"
)

// noScan names causes by their own evidence.
var noScan *scan.Snapshot

// consumerLogs reads the logs of a route's consumers.
type consumerLogs struct {
	// recent reads what was logged since the run began.
	recent *scan.LogReader
	// files reads the local files whole, as a line without a time zone cannot be placed after the run. It is nil if there are none.
	files *scan.LogReader
}

// inheritLogs fills in the logs and the join that the run was given, or else its scan.
func (v *verifier) inheritLogs(ctx context.Context) {
	names := slices.DeleteFunc(slices.Clone(v.run.Plan.Logs), history.IsWithheld)
	join := slices.DeleteFunc(slices.Clone(v.run.Plan.Join), history.IsWithheld)
	for snapshot, err := range scan.Saved(ctx, v.ws) {
		if err != nil {
			continue // Recall reports it.
		}
		if snapshot.Source == v.run.Plan.Source {
			names, join = orElse(names, snapshot.NamedLogs()), orElse(join, snapshot.Join())
		}
		_ = snapshot.Close() // It was only read.
	}
	names, join = orElse(v.options.Logs, names), orElse(v.options.Join, join)
	if _, err := scan.NewLogReader(ctx, v.ws, nil, names, join); err != nil {
		v.ws.Warnf("the run's own logs are not read: %v", err)
		return
	}
	v.options.Logs, v.options.Join = names, join
}

func orElse(given, fallback []string) []string {
	if len(given) > 0 {
		return given
	}
	return fallback
}

// newConsumerLogs finds logs through the dead-letter queue, which may be nil.
func (v *verifier) newConsumerLogs(ctx context.Context, deadLetters *awsx.Queue) (l *consumerLogs, err error) {
	l = &consumerLogs{}
	if l.recent, err = scan.NewLogReader(ctx, v.ws, deadLetters, v.options.Logs, v.options.Join); err != nil {
		return nil, err
	}
	if !l.recent.HasSources() && len(v.options.Join) > 0 {
		v.ws.Warn("--join was not used, as no log group was found; name one with --logs")
	}
	files := slices.DeleteFunc(slices.Clone(v.options.Logs), func(name string) bool {
		info, err := os.Stat(name)
		return err != nil || info.IsDir()
	})
	if len(files) > 0 {
		if l.files, err = scan.NewLogReader(ctx, v.ws, nil, files, v.options.Join); err != nil {
			return nil, err
		}
	}
	return l, l.recent.Begin(ctx, v.run.Cutoff)
}

// readLogs gives the bounces their errors, and returns what the logs say of each send.
func (c *check) readLogs(ctx context.Context, l *consumerLogs, sends []*Send) ([]scan.Logged, error) {
	if !l.recent.HasSources() {
		return make([]scan.Logged, len(sends)), nil
	}
	whole, bare := c.lettersOf(ctx, sends)
	logged, searches, err := l.recent.Read(ctx, whole)
	if err != nil {
		return nil, err
	}
	if l.files != nil {
		// A line that names the new ID was written since the send, whatever its time.
		byID, more, err := l.files.Read(ctx, bare)
		if err != nil {
			return nil, err
		}
		searches = append(searches, more...)
		for i := range logged {
			if !logged[i].Mentioned || (byID[i].Failed && !logged[i].Failed) {
				logged[i] = byID[i]
			}
		}
	}
	// What was not read may hold a failure.
	partly := slices.ContainsFunc(searches, func(search dlqtype.LogSearch) bool { return search.Incomplete != "" })
	for i, send := range sends {
		if logged[i].Succeeded = logged[i].Succeeded && !partly; send.Bounce != nil && send.Bounce.Error == "" && logged[i].Error != "" {
			send.Bounce.Cause = maskedCause(logged[i], whole[i])
			send.Bounce.Error = logged[i].Error
		}
	}
	return logged, c.readUndatedErrors(ctx, l, sends, whole)
}

// maskedCause is the title of a logged error, fit to be stored and reported.
func maskedCause(logged scan.Logged, letter *origin.Letter) string {
	_, title := noScan.CauseOfError(logged)
	return scan.MaskValues(title, letter)
}

// readUndatedErrors gives a bounce its last error in the files as a cause, though that may be of its first life.
func (c *check) readUndatedErrors(ctx context.Context, l *consumerLogs, sends []*Send, letters []*origin.Letter) error {
	unexplained := func(send *Send) bool { return send.Bounce != nil && send.Bounce.Cause == "" }
	if l.files == nil || !slices.ContainsFunc(sends, unexplained) {
		return nil
	}
	logged, _, err := l.files.Read(ctx, letters)
	for i := range logged {
		if unexplained(sends[i]) && logged[i].Error != "" {
			sends[i].Bounce.Cause = maskedCause(logged[i], letters[i])
		}
	}
	return err
}

// lettersOf returns each send as its consumer saw it, as far as it is kept, and also as only its new ID.
func (c *check) lettersOf(ctx context.Context, sends []*Send) (whole, bare []*origin.Letter) {
	whole, bare = make([]*origin.Letter, len(sends)), make([]*origin.Letter, len(sends))
	for snapshot, err := range scan.Saved(ctx, c.ws) {
		if err != nil {
			continue // Recall has reported it.
		}
		for i, send := range sends {
			if whole[i] != nil || snapshot.Source != c.run.Plan.Source || c.keptBytes > maxKeptBytes {
				continue
			}
			if row, saved := snapshot.Find(send.ID); saved {
				if m, err := snapshot.Message(row); err == nil {
					m.ID = send.NewID
					whole[i] = origin.Decode(m)
					c.keptBytes += whole[i].Weight()
				}
			}
		}
		_ = snapshot.Close() // It was only read.
	}
	for i, send := range sends {
		bare[i] = origin.Decode(&dlqtype.Message{ID: send.NewID})
		if whole[i] = cmp.Or(c.returned[send], whole[i], bare[i]); whole[i] == bare[i] && len(c.options.Join) > 0 {
			c.ws.Warn("--join has no value for some messages, as no saved scan holds them; they are looked for by their new IDs")
		}
	}
	return whole, bare
}
