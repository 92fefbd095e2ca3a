package runner

import (
	"time"

	"github.com/undlq/undlq/dlq/internal/decide"
)

// stage gathers items into batches and works on a few batches at once. Its
// methods run with the Run's lock held.
type stage struct {
	run                         *Run
	maxItems, maxBytes, workers int
	// linger is how long a batch that is not full waits for more.
	linger time.Duration
	// pausable stages start nothing while the run is paused.
	pausable bool
	// work runs without the lock, and returns what to do with it.
	work func(batch []*decide.Item) (then func())

	items   []*decide.Item
	bytes   int
	running int
	timer   *time.Timer
	// ripe counts the items at the front that have waited long enough.
	ripe int
}

func (s *stage) add(it *decide.Item) {
	s.items, s.bytes = append(s.items, it), s.bytes+weigh(it)
	s.start()
}

func (s *stage) flush() {
	s.ripe = len(s.items)
	s.start()
}

func (s *stage) takeAll() []*decide.Item {
	items := s.items
	s.items, s.bytes, s.ripe = nil, 0, 0
	return items
}

func (s *stage) start() {
	for s.running < s.workers && len(s.items) > 0 && (!s.pausable || !s.run.paused) &&
		(s.ripe > 0 || len(s.items) >= s.maxItems || s.bytes >= s.maxBytes) {
		batch := s.next()
		s.running++
		s.run.underWay.Go(func() {
			then := s.work(batch)
			s.run.locked(func() {
				s.running--
				then()
				s.start()
				s.run.unstall()
			})
		})
	}
	switch waiting := len(s.items) > s.ripe; {
	case waiting && s.timer == nil:
		s.timer = time.AfterFunc(s.linger, func() { s.run.locked(func() { s.timer = nil; s.flush() }) })
	case !waiting && s.timer != nil:
		s.timer.Stop()
		s.timer = nil
	}
}

func (s *stage) next() []*decide.Item {
	var (
		batch []*decide.Item
		bytes int
	)
	for len(s.items) > 0 && len(batch) < s.maxItems && bytes < s.maxBytes {
		batch, bytes = append(batch, s.items[0]), bytes+weigh(s.items[0])
		s.items[0], s.items = nil, s.items[1:]
	}
	s.bytes, s.ripe = s.bytes-bytes, max(0, s.ripe-len(batch))
	return batch
}
