package runner

import "sync"

// crew is a WaitGroup that keeps its goroutines, as each new one must grow its stack to the SDK's depth.
type crew struct {
	working   sync.WaitGroup
	idle      chan func()
	dismissed chan struct{}
}

func newCrew() *crew { return &crew{idle: make(chan func()), dismissed: make(chan struct{})} }

// Go never waits for a goroutine to be free.
func (c *crew) Go(work func()) {
	c.working.Add(1)
	select {
	case c.idle <- work:
	default:
		go c.serve(work)
	}
}

func (c *crew) serve(work func()) {
	for {
		work()
		c.working.Done()
		select {
		case work = <-c.idle:
		case <-c.dismissed:
			return
		}
	}
}

// dismiss waits for all the work. It is called once.
func (c *crew) dismiss() {
	close(c.dismissed)
	c.working.Wait()
}
