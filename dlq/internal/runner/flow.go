package runner

import (
	"slices"

	"github.com/undlq/undlq/dlq/internal/decide"
	"github.com/undlq/undlq/idempotency"
)

// state is where a message is in the run. docs/architecture.md draws the transitions.
type state uint8

const (
	received state = iota
	// queued waits behind earlier messages of its FIFO group. archivingQueued has its original written meanwhile.
	queued
	archivingQueued
	// awaitingClaim waits for another run's send to be settled, and awaitingKeeper for the kept copy of a duplicate.
	awaitingClaim
	awaitingKeeper
	// gated waits for the canary's verdict.
	gated
	archiving
	// ready waits for its turn at the run's pace, and sending is between its claim and the record of the answer.
	ready
	sending
	// closing is being journalled and, if it is done, deleted.
	closing
	// retired has left memory with its outcome counted. dropped has left without one, after a lapse.
	retired
	dropped
	states
)

// message is a message on its way through a run.
type message struct {
	decide.Decision
	state state
	// group is nil unless the message is from a FIFO queue.
	group *fifoGroup
	// segment holds the message or its original, verified.
	segment string
	// inCanary means that the canary picked it.
	inCanary bool
	sendAttempts
}

func (m *message) id() string { return m.Message().ID }

func (m *message) needsArchive() bool { return m.Archive != nil && m.segment == "" }

// fifoGroup keeps one FIFO message group in order.
type fifoGroup struct {
	key     decide.Group
	waiting []*message
	// active counts the messages that have had their turn and have no outcome yet.
	active int
	// blocked means that a message stays behind, so that no later one may be sent.
	blocked bool
	// hidesLater means that a message of the group stays in flight, so that SQS delivers none behind it.
	hidesLater bool
	// releasing guards release against calling itself.
	releasing bool
}

// flow moves messages from state to state.
type flow struct {
	r *Run
	// in counts the messages in each state. active counts all in memory, and bytes is their size.
	in            [states]int
	active, bytes int
	// strays counts the active messages that SQS delivered again after their delete.
	strays int
	groups map[decide.Group]*fifoGroup
	// duplicates wait for their keeper. delivered says of each keeper that has an outcome whether it was sent.
	duplicates map[idempotency.Key][]*message
	delivered  map[idempotency.Key]bool
}

func newFlow(r *Run) flow {
	return flow{r: r, groups: map[decide.Group]*fifoGroup{}, duplicates: map[idempotency.Key][]*message{}, delivered: map[idempotency.Key]bool{}}
}

// admit takes a decided message into the run.
func (f *flow) admit(d decide.Decision) {
	key, ordered := decide.GroupOf(d.Message())
	if d.Kind == decide.Skip && !ordered {
		return
	}
	m := &message{Decision: d}
	f.in[received]++
	f.count(m, 1)
	if !ordered {
		f.advance(m)
		return
	}
	if f.groups[key] == nil {
		f.groups[key] = &fifoGroup{key: key}
	}
	m.group = f.groups[key]
	m.group.waiting = append(m.group.waiting, m)
	if m.Kind == decide.Send && m.Archive != nil && !f.r.canary.gating() && !m.group.blocked && f.r.state == running {
		// A group's originals go into one segment, not one for each turn.
		f.enter(m, archivingQueued)
	} else {
		f.enter(m, queued)
	}
}

func (f *flow) count(m *message, n int) {
	f.active, f.bytes = f.active+n, f.bytes+n*m.Letter.Weight()
	if m.Kind == decide.Stray {
		f.strays += n
	}
}

// advance moves on a message whose wait or call has ended.
func (f *flow) advance(m *message) { f.enter(m, f.next(m)) }

// next chooses a message's next state. Only three transitions are made elsewhere: the sender takes a
// message from ready to sending, the closer from closing to retired, and the canary can let archiving go ahead.
func (f *flow) next(m *message) state {
	r := f.r
	awaitsNothing := m.Kind != decide.Send && m.ClaimedBy == "" && m.Keeper == nil && !m.needsArchive()
	switch {
	case m.state == archivingQueued:
		return queued
	case r.state == recovering && (m.state == queued || !awaitsNothing):
		return dropped
	case m.Kind == decide.Skip:
		return retired
	case awaitsNothing:
		return closing
	case r.stopped():
		m.Decision = m.Left(decide.Stopped)
		return closing
	case m.ClaimedBy != "":
		return awaitingClaim
	case m.Keeper != nil:
		return awaitingKeeper
	case r.canary.holdsBack(m):
		return gated
	case m.needsArchive():
		return archiving
	}
	return ready
}

// enter is the only place that changes a message's state. It hands the message to that state's owner.
func (f *flow) enter(m *message, next state) {
	r, previous := f.r, m.state
	f.in[previous]--
	f.in[next]++
	switch m.state = next; next {
	case queued:
		f.release(m.group)
	case awaitingClaim:
		r.workers.Go(func() { r.sender.awaitOtherRun(m) })
	case awaitingKeeper:
		f.awaitKeeper(m)
	case gated:
		r.canary.held = append(r.canary.held, m)
	case archiving, archivingQueued:
		r.archiver.add(m)
	case ready:
		r.sender.add(m)
	case closing:
		r.closer.add(m)
		f.concluded(m)
	case retired:
		if f.count(m, -1); previous != closing {
			f.concluded(m)
		}
	case dropped:
		f.count(m, -1)
		r.recovery.drop(m)
		r.canary.dropped(m)
		f.endTurn(m)
	}
}

// concluded lets go of whatever waited for a message's outcome.
func (f *flow) concluded(m *message) {
	r := f.r
	r.canary.concluded(m)
	if m.KeptAs != nil {
		f.keeperConcluded(*m.KeptAs, m.Delivered())
	}
	if g := m.group; g != nil {
		g.blocked = g.blocked || r.BlocksGroup(m.Decision)
		g.hidesLater = g.hidesLater || (r.Queue != nil && (!m.Done() || r.Plan.Keep))
	}
	f.endTurn(m)
}

func (f *flow) endTurn(m *message) {
	if m.group != nil {
		m.group.active--
		f.release(m.group)
	}
}

// release gives a group's waiting messages their turn. One that is done need not wait for those before it.
func (f *flow) release(g *fifoGroup) {
	if g.releasing {
		return
	}
	g.releasing = true
	for len(g.waiting) > 0 && g.waiting[0].state == queued && (g.active == 0 || g.waiting[0].Done()) {
		m := g.waiting[0]
		g.waiting[0], g.waiting = nil, g.waiting[1:]
		if g.active++; g.blocked && f.r.state == running {
			m.Decision = f.r.Blocked(m.Decision)
		}
		f.advance(m)
	}
	g.releasing = false
	if len(g.waiting) == 0 && g.active == 0 && !g.blocked && !g.hidesLater {
		delete(f.groups, g.key)
	}
}

func (f *flow) awaitKeeper(m *message) {
	if delivered, known := f.delivered[*m.Keeper]; known {
		m.Decision = m.AfterKeeper(delivered)
		f.advance(m)
	} else {
		f.duplicates[*m.Keeper] = append(f.duplicates[*m.Keeper], m)
	}
}

func (f *flow) keeperConcluded(keeper idempotency.Key, delivered bool) {
	waiting := f.duplicates[keeper]
	f.delivered[keeper] = delivered
	delete(f.duplicates, keeper)
	for _, m := range waiting {
		f.advance(m)
	}
}

// moving counts the messages that wait for no other message.
func (f *flow) moving() int {
	return f.active - f.in[queued] - f.in[archivingQueued] - f.in[awaitingKeeper]
}

// notify wakes whatever waits on the flow. It gives up on duplicates whose
// keeper, elected by an earlier attempt, can no longer arrive.
func (f *flow) notify() {
	r, in := f.r, &f.r.intake
	noneCanArrive := in.over || in.full() || (in.sourceIdle && r.Queue != nil && r.Queue.FIFO)
	if f.in[awaitingKeeper] > 0 && f.moving() == 0 && in.deciding == 0 && noneCanArrive {
		for keeper := range f.duplicates {
			f.keeperConcluded(keeper, false)
		}
	}
	if !in.full() {
		in.capacity.Signal()
	}
	r.changed.Broadcast()
}

// advanceWaiting moves on every message that no call is under way for, after the run's state has changed.
func (f *flow) advanceWaiting() {
	waiting := slices.Concat(f.r.canary.takeHeld(), f.r.sender.takeAll(), f.r.archiver.takeAll())
	for _, duplicates := range f.duplicates {
		waiting = append(waiting, duplicates...)
	}
	clear(f.duplicates)
	for _, m := range waiting {
		f.advance(m)
	}
}
