package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Fill dead-letters perSecond messages into the queue until stop, which returns how many arrived.
// A dead letter keeps its old SentTimestamp: unless build sets SentAt, it is a minute
// before Fill was called. Unlike seeds, these are arrivals, and the queue's counts lag them.
func (q *Queue) Fill(perSecond int, build func(i int) Message) (stop func() int) {
	sentAt := q.sb.Now().Add(-time.Minute)
	return q.sb.repeat(perSecond, func(i int) {
		m := build(i)
		m.SentAt = cmp.Or(m.SentAt, sentAt)
		defer q.lock()()
		q.arrive(q.identified(m), 0)
	})
}

// FillFrom fills the queue with dead letters of source, with the bodies {"late":0} and so on.
func (q *Queue) FillFrom(source *Queue, perSecond int) (stop func() int) {
	return q.Fill(perSecond, func(i int) Message {
		return Message{Body: fmt.Sprintf(`{"late":%d}`, i), SourceARN: source.ARN}
	})
}

// Produce is live traffic: it sends perSecond new messages until stop, which returns how many it sent.
// It panics if the queue refuses one.
func (q *Queue) Produce(perSecond int, build func(i int) Message) (stop func() int) {
	return q.sb.repeat(perSecond, func(i int) {
		_, err := q.Send(build(i))
		must(err)
	})
}

// repeat calls step at a steady rate, and catches up after a late timer. No step runs once stop has returned.
func (sb *Sandbox) repeat(perSecond int, step func(i int)) (stop func() int) {
	ctx, cancel := context.WithCancel(sb.ctx)
	start, steps, done := time.Now(), 0, make(chan struct{})
	due := func() time.Time { return start.Add(time.Duration(steps+1) * time.Second / time.Duration(perSecond)) }
	sb.spawn(func(context.Context) {
		defer close(done)
		for ; sb.wait(ctx, time.Until(due()), nil) == nil; steps++ {
			step(steps)
		}
	})
	return func() int {
		cancel()
		select {
		case <-done:
		case <-sb.ctx.Done():
			sb.running.Wait() // On a closed sandbox the goroutine may never have started.
		}
		return steps
	}
}
