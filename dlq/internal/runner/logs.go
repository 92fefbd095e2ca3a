package runner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/internal/pause"
)

const (
	logPollGap = 3 * time.Second
	// logWait is how long after its send a message is looked for in the logs. A canary's are, for all of its watch.
	logWait = time.Minute
	// A run that sends more than this in logWait looks for a sample.
	maxLookedFor, maxLookedForBytes = 5_000, 16 << 20
)

// logWatch reads the consumer's logs for what they say of the messages just sent.
type logWatch struct {
	r *Run
	// reader is nil if the run has no log to read.
	reader *scan.LogReader
	sample *rate.Limiter
	// recent is in the order of sending, and bytes is its size.
	recent []sentCopy
	bytes  int
	// failed has the error, if one was logged, of each message that failed. handled has the canary's that did not. Both go by new ID.
	failed  map[string]string
	handled map[string]bool
}

// sentCopy is a message as its consumer gets it.
type sentCopy struct {
	*dlqtype.Message
	at       time.Time
	inCanary bool
}

func newLogWatch(r *Run) logWatch {
	return logWatch{r: r, sample: rate.NewLimiter(rate.Every(logWait/maxLookedFor), maxLookedFor/5), failed: map[string]string{}, handled: map[string]bool{}}
}

// add takes a message that its destination has just accepted.
func (l *logWatch) add(m *message, newID string) {
	if l.reader == nil || m.Delivery.To.RunsConsumer() || (!m.inCanary && (l.bytes > maxLookedForBytes || !l.sample.Allow())) {
		return
	}
	sent := &dlqtype.Message{ID: cmp.Or(newID, m.id()), Body: m.Delivery.Body, MessageAttributes: m.Delivery.Attributes}
	m.sentAs = sent.ID
	l.recent, l.bytes = append(l.recent, sentCopy{sent, time.Now(), m.inCanary}), l.bytes+sent.Size()
}

func (l *logWatch) handledAll(sent []*message) bool {
	return l.reader != nil && !slices.ContainsFunc(sent, func(m *message) bool { return !m.Delivery.To.RunsConsumer() && !l.handled[m.sentAs] })
}

// example quotes one of the logged errors.
func (l *logWatch) example() string {
	if text := slices.Max(slices.Collect(maps.Values(l.failed))); text != "" {
		return ": " + text
	}
	return ""
}

// poll reads the logs until the run stops. Unlocked.
func (l *logWatch) poll() {
	r := l.r
	for gap := logPollGap; l.reader != nil && pause.For(r.reading, gap) == nil; {
		var recent []sentCopy
		r.locked(func() { recent = l.prune() })
		if len(recent) == 0 {
			continue
		}
		letters := make([]*origin.Letter, len(recent))
		for i, sent := range recent {
			letters[i] = origin.Decode(sent.Message)
		}
		began := time.Now()
		l.reader.Skip(recent[0].at.Sub(r.began))
		logged, _, err := l.reader.Read(r.reading, letters)
		// Reading takes a small share of the time, and of a log group's quota.
		gap = max(logPollGap, 4*time.Since(began), time.Since(recent[0].at)/20)
		if err != nil && r.reading.Err() == nil {
			r.Workspace.Warnf("the consumer's log cannot be read, so failures are seen only when they come back: %v", err)
		}
		r.locked(func() { l.note(recent, logged) })
	}
}

// prune forgets the messages that have been looked for long enough, and returns the rest.
func (l *logWatch) prune() []sentCopy {
	l.recent = slices.DeleteFunc(l.recent, func(sent sentCopy) bool {
		watched := sent.inCanary && l.r.canary.gating()
		old := !watched && time.Since(sent.at) > max(logWait, l.r.Plan.Watch)
		if old {
			l.bytes -= sent.Size()
		}
		return old
	})
	return slices.Clone(l.recent)
}

func (l *logWatch) note(recent []sentCopy, logged []scan.Logged) {
	for i, said := range logged {
		switch sent := recent[i]; {
		case said.Failed && said.Error == "":
			l.failed[sent.ID] = ""
		case said.Failed:
			cause, title := l.r.Snapshot.CauseOfError(said)
			l.failed[sent.ID] = title
			l.r.LearnTitle(cause, title, origin.Decode(sent.Message))
		case sent.inCanary:
			l.handled[sent.ID] = said.Succeeded
		}
	}
	l.r.watch.checkBreaker()
}
