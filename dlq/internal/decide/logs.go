package decide

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/internal/pause"
)

const (
	// gatherDelay lets the receives of several FIFO groups share one reading of the logs.
	gatherDelay = 100 * time.Millisecond
	// labelDepth is the depth up to which logs are read even if causes only label the run's history.
	labelDepth = 2_000
)

// openLogs finds the logs that the plan names, or else those of its snapshot, or else those that a peek would find.
func (j *Job) openLogs(ctx context.Context) (*scan.LogReader, error) {
	names, join := j.Plan.Logs, j.Plan.Join
	if j.Snapshot != nil && len(names) == 0 {
		names = j.Snapshot.NamedLogs()
	}
	if j.Snapshot != nil && len(join) == 0 {
		join = j.Snapshot.Join()
	}
	queue := j.Queue
	redrives := slices.ContainsFunc(j.Plan.Rules, func(r dlqtype.Rule) bool { return r.Action == dlqtype.Redrive })
	if j.Set != nil && len(j.Set.Queues()) == 1 && redrives && j.Plan.Canary > 0 {
		// The archive's queue leads to the consumer. If that queue is gone, the canary's check says that no log is known.
		queue, _ = j.Workspace.Clients.Queue(ctx, j.Set.Queues()[0])
	}
	reader, err := scan.NewLogReader(ctx, j.Workspace, queue, names, join)
	if err != nil || !reader.HasSources() {
		return nil, err
	}
	return reader, nil
}

// WatchLogs returns a reader of what the consumer logs from now on, or nil if no log is known.
func (j *Job) WatchLogs(ctx context.Context) (*scan.LogReader, error) {
	reader, err := j.openLogs(ctx)
	if reader == nil {
		return nil, err
	}
	now := time.Now()
	if j.Queue != nil {
		now = j.Queue.At
	}
	return reader, reader.Begin(ctx, now)
}

// lateLogs reads the logs for messages that the snapshot could not see, so that they get their causes as the others did.
type lateLogs struct {
	// turn is held for one reading, and guards reader.
	turn   *semaphore.Weighted
	opened bool
	reader *scan.LogReader
	// waiting is buffered, and has the requests for the next reading.
	waiting chan *logRequest
}

type logRequest struct {
	letters []*origin.Letter
	done    bool
	err     error
}

func newLateLogs() *lateLogs {
	return &lateLogs{turn: semaphore.NewWeighted(1), waiting: make(chan *logRequest, 1024)}
}

// explainUnseen gives the snapshot the logs' word on the candidates that it lacks, until forget is called.
func (dr *Decider) explainUnseen(ctx context.Context, candidates []Candidate, wanted []Wanted) (forget func(), _ error) {
	request, l, snapshot := &logRequest{}, dr.lateLogs, dr.Snapshot
	for i, c := range candidates {
		if w := wanted[i]; snapshot.CouldNotSee(c.Letter) && (w.Named || (w.Open && !dr.arrivedLater(c))) {
			request.letters = append(request.letters, c.Letter)
		}
	}
	forget = func() { snapshot.ForgetLogged(request.letters) }
	if len(request.letters) == 0 || len(snapshot.Logs)+len(dr.Plan.Logs) == 0 || (!dr.index.byEvidence && dr.Queue.Depth() > labelDepth) {
		return forget, nil
	}
	l.waiting <- request
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return forget, err
	}
	defer l.turn.Release(1)
	if !request.done {
		dr.readLateLogs(ctx)
	}
	if !dr.index.byEvidence {
		return forget, nil
	}
	return forget, request.err
}

// readLateLogs serves every request that is waiting.
func (j *Job) readLateLogs(ctx context.Context) {
	l := j.lateLogs
	var err error
	if !l.opened {
		l.reader, err = j.openLogs(ctx)
		l.opened = err == nil
	}
	if l.reader != nil {
		err = pause.For(ctx, gatherDelay)
	}
	var (
		requests []*logRequest
		letters  []*origin.Letter
	)
	for len(l.waiting) > 0 {
		request := <-l.waiting
		requests, letters = append(requests, request), slices.Concat(letters, request.letters)
	}
	if err == nil && l.reader != nil {
		err = j.Snapshot.ReadLogged(ctx, l.reader, letters)
	}
	for _, request := range requests {
		request.done, request.err = true, err
	}
}
