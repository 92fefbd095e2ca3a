package runner

import "time"

// stage gathers messages into batches and works on a few batches at once.
type stage struct {
	r                              *Run
	maxMessages, maxBytes, workers int
	// delay is how long a batch that is not full waits for more.
	delay time.Duration
	// pausable stages start nothing while the run is paused.
	pausable bool
	// work is unlocked, and returns what to do once the lock is held again.
	work func(batch []*message) (then func())

	waiting []*message
	bytes   int
	running int
	timer   *time.Timer
	// due counts the messages at the front that have waited long enough.
	due int
}

func (s *stage) add(m *message) {
	s.waiting, s.bytes = append(s.waiting, m), s.bytes+m.Letter.Weight()
	s.start()
}

func (s *stage) flush() {
	s.due = len(s.waiting)
	s.start()
}

func (s *stage) takeAll() []*message {
	waiting := s.waiting
	s.waiting, s.bytes, s.due = nil, 0, 0
	return waiting
}

func (s *stage) start() {
	for s.running < s.workers && len(s.waiting) > 0 && (!s.pausable || !s.r.paused) &&
		(s.due > 0 || len(s.waiting) >= s.maxMessages || s.bytes >= s.maxBytes) {
		batch := s.nextBatch()
		s.running++
		s.r.workers.Go(func() {
			then := s.work(batch)
			s.r.locked(func() {
				s.running--
				then()
				s.start()
				s.r.flow.notify()
			})
		})
	}
	switch delayed := len(s.waiting) > s.due; {
	case delayed && s.timer == nil:
		s.timer = time.AfterFunc(s.delay, func() { s.r.locked(func() { s.timer = nil; s.flush() }) })
	case !delayed && s.timer != nil:
		s.timer.Stop()
		s.timer = nil
	}
}

func (s *stage) nextBatch() (batch []*message) {
	bytes := 0
	for len(s.waiting) > 0 && len(batch) < s.maxMessages && bytes < s.maxBytes {
		batch, bytes = append(batch, s.waiting[0]), bytes+s.waiting[0].Letter.Weight()
		s.waiting[0], s.waiting = nil, s.waiting[1:]
	}
	s.bytes, s.due = s.bytes-bytes, max(0, s.due-len(batch))
	return batch
}
