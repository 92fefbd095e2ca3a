package scan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/lease"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/spool"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/statedir"
)

// collector builds a Snapshot from batches that arrive on many goroutines.
type collector struct {
	ws      *workspace.Workspace
	options dlqtype.PeekOptions
	// queue is nil for an archive or a file.
	queue *awsx.Queue
	// isPeek is false for a Survey, which skips logs, traits and laps, and saves nothing.
	isPeek   bool
	patience time.Duration
	// recallsErrors adds the logged errors of the source's last scan.
	recallsErrors bool
	// selector judges messages as they come, and deferred once all evidence is in.
	selector *Selector
	deferred dlqtype.Selection
	decoder  *origin.BatchDecoder
	// earlier is the snapshot whose evidence is used again, for a regrouping or a look at its causes.
	earlier  *Snapshot
	snapshot *Snapshot
	seed     maphash.Seed
	join     []*jq.Program
	// since, unless it is zero, is where the search of the logs begins.
	since time.Time
	// scannedByInsights counts the bytes of all Logs Insights queries so far.
	scannedByInsights int64

	mu        sync.Mutex
	scanned   int
	expected  int
	overLimit bool
	searching string
	clues     []evidence.Clue
	clueIndex map[evidence.Clue]int32
	// labelIndex finds the snapshot's labels.
	labelIndex map[string]int32
	// kept is each row's cause in the earlier snapshot, if keepsCauses.
	kept        []int32
	trail       logTrail
	pendingLaps lapBatch
	laps        lapCounter
}

// newCollector checks all that can be checked without a call to AWS.
func newCollector(ws *workspace.Workspace, options dlqtype.PeekOptions) (*collector, error) {
	if strings.TrimSpace(options.Source) == "" {
		return nil, usage.Errorf("no source: name a queue, an archive or a file")
	}
	if options.Visibility < 0 {
		return nil, usage.Errorf("the visibility timeout cannot be negative")
	}
	if err := checkSelection(options.Select); err != nil {
		return nil, err
	}
	withoutCauses := options.Select
	withoutCauses.Causes = nil
	_, err := NewSelector(withoutCauses, nil)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{
		Snapshot: dlqtype.Snapshot{Taken: time.Now().UTC(), GroupBy: options.GroupBy},
		ws:       ws, scope: scopeOf(options.Select), labels: []string{""},
	}
	*private.Of(&s.Snapshot) = s
	if err := s.compileGroupBy(); err != nil {
		return nil, err
	}
	c := &collector{
		ws: ws, options: options, snapshot: s, seed: maphash.MakeSeed(),
		clueIndex: map[evidence.Clue]int32{}, labelIndex: map[string]int32{"": 0}, laps: lapCounter{ownQueues: workspace.OwnQueues{Workspace: ws}},
	}
	c.deferSelection()
	withoutCauses = c.options.Select
	withoutCauses.Causes = nil
	c.selector, err = NewSelector(withoutCauses, nil)
	return c, err
}

func scopeOf(selection dlqtype.Selection) scanScope {
	switch {
	case plans.SelectsAll(selection):
		return scopeWhole
	case len(selection.Causes)+len(selection.IDs)+selection.Limit > 0:
		return scopeDetail
	}
	return scopePart
}

// collect runs read, which feeds take, and makes the snapshot of what it took.
func (c *collector) collect(ctx context.Context, read func(context.Context) error) (_ *Snapshot, err error) {
	s := c.snapshot
	switch {
	case c.earlier != nil:
		s.Source = c.earlier.Source
	case c.queue != nil:
		s.Source = c.queue.ARN
	default:
		s.Source = stored.Name(c.options.Source)
	}
	if causes := c.options.Select.Causes; len(causes) > 0 {
		if c.earlier, err = OpenWithCauses(ctx, c.ws, s.Source, "", causes); err != nil {
			return nil, err
		}
		defer func() { _ = c.earlier.Close() }() // It was only read.
		if c.selector, err = NewSelector(c.options.Select, c.earlier); err != nil {
			return nil, err
		}
	}
	c.decoder = origin.NewBatchDecoder(c.ws.Clients, c.options.FetchPayloads)
	s.noSave = c.earlier != nil && c.earlier.noSave
	canSave, err := s.create(c.isPeek && !s.forPlan)
	if err != nil {
		return nil, err
	}
	if err := c.gather(ctx, read); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if canSave {
		if err := s.save(); err != nil {
			c.ws.Warnf("%s (%v)", notSaved, err)
		}
		pruneSnapshots(c.ws, time.Now())
	}
	return s, nil
}

func (c *collector) gather(ctx context.Context, read func(context.Context) error) error {
	defer c.reportProgress()()
	if err := read(ctx); err != nil {
		return err
	}
	c.countLaps(ctx, c.pendingLaps)
	if c.earlier != nil {
		c.snapshot.Logs = slices.Clone(c.earlier.Logs)
		if len(c.options.Select.Causes) == 0 {
			c.snapshot.UntiedErrors, c.snapshot.JoinAdvice = c.earlier.UntiedErrors, c.earlier.JoinAdvice
		}
	}
	if c.searchesLogs() {
		if err := c.searchLogs(ctx); err != nil {
			return err
		}
	}
	if err := c.recallErrors(); err != nil {
		return err
	}
	c.mu.Lock()
	c.summarize()
	c.mu.Unlock()
	if !c.isPeek {
		return nil
	}
	c.guessGroups(ctx)
	if err := c.snapshot.describe(ctx); err != nil {
		return err
	}
	if err := c.applyDeferred(ctx); err != nil {
		return err
	}
	c.findDeploys(ctx)
	c.findEarlierCauses(ctx)
	c.findOnlySource(ctx)
	return ctx.Err()
}

func (c *collector) expect(depth int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expected = depth; plans.SelectsAll(c.options.Select) {
		if c.queue != nil {
			depth = min(depth, lease.InFlightLimit)
		}
		c.snapshot.rows = make([]indexRow, 0, depth)
	}
}

// finding is a selected message on its way into the snapshot.
type finding struct {
	letter *origin.Letter
	clue   evidence.Clue
	row    indexRow
	kept   int32
	// joinedOn is set if the clue is from the logs.
	joinedOn string
}

// take does the costly work on a batch without the lock, then waits its turn and adds the result.
func (c *collector) take(ctx context.Context, batch []*dlqtype.Message, awaitTurn func()) (more bool, err error) {
	err = c.decoder.Decode(ctx, batch, func(letters []*origin.Letter, _ bool) error {
		return c.takeLetters(ctx, letters, awaitTurn)
	})
	if errors.Is(err, lease.ErrEnough) {
		return false, nil
	}
	return err == nil, err
}

// takeLetters returns lease.ErrEnough once the limit is reached.
func (c *collector) takeLetters(ctx context.Context, letters []*origin.Letter, awaitTurn func()) error {
	found, whereErrors := make([]finding, 0, len(letters)), 0
	var unselected []*origin.Letter
	for _, letter := range letters {
		selected, err := c.selector.Match(ctx, letter, 0)
		if err != nil {
			whereErrors++
		} else if selected {
			found = append(found, c.examine(ctx, letter))
		}
		if !selected && c.searchesLogs() {
			unselected = append(unselected, letter)
		}
		if err := cmp.Or(WhereFailure(c.ws, err), c.snapshot.groupBy.Err()); err != nil {
			return err
		}
	}
	if err := errors.Join(ctx.Err(), c.store(found)); err != nil {
		return err
	}
	awaitTurn()
	more, pendingLaps := c.add(found, unselected, len(letters), whereErrors)
	c.countLaps(ctx, pendingLaps)
	if !more {
		return lease.ErrEnough
	}
	return nil
}

func (c *collector) examine(ctx context.Context, letter *origin.Letter) finding {
	m := letter.Message
	row := indexRow{ID: strings.Clone(m.ID), Size: int32(m.Size()), Payload: maphash.String(c.seed, letter.Payload)}
	if sent := m.SentAt(); !sent.IsZero() {
		row.Sent = sent.UnixMilli()
	}
	f := finding{letter: letter, clue: evidence.Of(ctx, letter, c.snapshot.groupBy), row: row}
	if c.keepsCauses() {
		id, _ := c.earlier.CauseOf(letter)
		f.kept = c.selector.causes[id]
	}
	return f
}

// store writes the messages to disk, with what the earlier snapshot knew of them.
func (c *collector) store(found []finding) error {
	for part := range slices.Chunk(found, spool.MaxBatch) {
		first, err := c.snapshot.file.Write(len(part), func(out []byte, i int) []byte {
			return spool.AppendMessage(out, part[i].letter.Message)
		})
		for i := 0; i < len(part) && err == nil; i++ {
			part[i].row.Message = first + spool.Place(i)
			err = c.copyLogNote(&part[i])
		}
		if err != nil {
			return statedir.Explain(err)
		}
	}
	return nil
}

func (c *collector) copyLogNote(f *finding) error {
	if c.earlier == nil {
		return nil
	}
	i, known := c.earlier.Find(f.row.ID)
	if !known {
		return nil
	}
	note, err := c.earlier.logNote(i)
	if err != nil || len(note.Lines) == 0 {
		return err
	}
	if note.outranks(f.clue) {
		f.clue, f.joinedOn = note.clue(), note.JoinedOn
	}
	f.row.Logs, err = c.snapshot.writeNote(note)
	return err
}

func (s *Snapshot) writeNote(note logNote) (spool.Place, error) {
	record, err := json.Marshal(note)
	if err != nil {
		return 0, err
	}
	place, err := s.file.Write(1, func(out []byte, _ int) []byte { return append(out, record...) })
	return place + 1, err
}

func (c *collector) add(found []finding, unselected []*origin.Letter, scanned, whereErrors int) (more bool, pendingLaps lapBatch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, limit := c.snapshot, c.options.Select.Limit
	c.scanned += scanned
	s.WhereErrors += whereErrors
	c.trail.addUnselected(unselected)
	if limit > 0 && len(s.rows)+len(found) > limit {
		found, c.overLimit = found[:limit-len(s.rows)], true
	}
	for _, f := range found {
		m := f.letter.Message
		f.row.Cause, f.row.Source, f.row.Group = c.intern(f.clue), c.label(failedAt(f.letter)), c.label(m.GroupID())
		f.row.Joined = c.label(f.joinedOn)
		if m.Ordered() {
			f.row.Sequence, s.labels = int32(len(s.labels)), append(s.labels, strings.Clone(m.Sequence()))
			s.FIFO = true
		}
		if c.searchesLogs() {
			c.trail.add(f.letter, f.clue)
		}
		if c.isPeek {
			c.pendingLaps.add(len(s.rows), f.letter)
		}
		if c.keepsCauses() {
			c.kept = append(c.kept, f.kept)
		}
		s.rows = append(s.rows, f.row)
	}
	if c.pendingLaps.full() {
		pendingLaps, c.pendingLaps = c.pendingLaps, lapBatch{}
	}
	return limit == 0 || len(s.rows) < limit, pendingLaps
}

func (c *collector) intern(clue evidence.Clue) int32 {
	i, known := c.clueIndex[clue]
	if !known {
		// Either may be part of a large body, which must not stay in memory.
		clue.Code, clue.Text = strings.Clone(clue.Code), strings.Clone(clue.Text)
		i = int32(len(c.clues))
		c.clues, c.clueIndex[clue] = append(c.clues, clue), i
	}
	return i
}

func (c *collector) label(text string) int32 {
	i, known := c.labelIndex[text]
	if !known {
		text, i = strings.Clone(text), int32(len(c.snapshot.labels))
		c.snapshot.labels, c.labelIndex[text] = append(c.snapshot.labels, text), i
	}
	return i
}

// failedAt names where a letter failed as closely as the letter says.
func failedAt(letter *origin.Letter) string {
	switch {
	case letter.Kind == origin.SQS:
		return letter.Message.SourceARN()
	case letter.Kind == origin.SNS && letter.Envelope != nil:
		return letter.Envelope.TopicARN
	case letter.FunctionARN != "":
		return letter.FunctionARN
	case letter.TargetARN != "" && letter.Kind != origin.BusSubscriber:
		return letter.TargetARN
	}
	return string(letter.Kind)
}

// lapBatch holds letters until there are enough to be worth opening the ledger.
type lapBatch struct {
	first   int
	letters []*origin.Letter
	bytes   int
}

func (q *lapBatch) add(row int, letter *origin.Letter) {
	if len(q.letters) == 0 {
		q.first = row
	}
	q.letters, q.bytes = append(q.letters, letter), q.bytes+letter.Weight()
}

func (q *lapBatch) full() bool { return len(q.letters) >= 2000 || q.bytes >= 8<<20 }

func (c *collector) countLaps(ctx context.Context, q lapBatch) {
	if len(q.letters) == 0 {
		return
	}
	var laps []int
	if regrouping := c.earlier != nil && len(c.options.Select.Causes) == 0; regrouping {
		// It has the same rows, and calls no AWS.
		for _, row := range c.earlier.rows[q.first:][:len(q.letters)] {
			laps = append(laps, int(row.Laps))
		}
	} else {
		laps = c.laps.count(ctx, q.letters)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, n := range laps {
		c.snapshot.rows[q.first+i].Laps = int32(n)
	}
}
