package tui

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"sync"

	"github.com/undlq/undlq/tui/internal/ui"
)

// background runs work off the UI's goroutine, and brings the results back to it.
// Unlike Bubble Tea's commands it can be waited for, which quitting needs: a scan
// must release its messages, and a run must finish the sends under way.
type background struct {
	running sync.WaitGroup
	awake   chan struct{}
	// jobs counts the jobs whose result is still to come. Only the UI's goroutine uses jobs and due.
	jobs int
	due  []func()

	mu     sync.Mutex
	posted []func()
}

func newBackground() *background { return &background{awake: make(chan struct{}, 1)} }

// run starts a goroutine. Its panic is raised again on the UI's, where Bubble Tea restores the terminal.
func (b *background) run(work func()) {
	b.running.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				b.post(func() { panic(report) })
			}
		}()
		work()
	})
}

// post has the UI's goroutine call a function. It never blocks.
func (b *background) post(apply func()) {
	b.mu.Lock()
	b.posted = append(b.posted, apply)
	b.mu.Unlock()
	b.wake()
}

func (b *background) wake() {
	select {
	case b.awake <- struct{}{}:
	default:
	}
}

// deliver calls what was posted, and reports whether there was anything.
func (b *background) deliver() bool {
	b.mu.Lock()
	b.due, b.posted = append(b.due, b.posted...), nil
	b.mu.Unlock()
	some := len(b.due) > 0
	// After a panic, the other callbacks must still run: one may carry a run's result.
	for len(b.due) > 0 {
		apply := b.due[0]
		b.due = b.due[1:]
		apply()
	}
	return some
}

// finish waits for all work, and for whatever its results start in turn.
func (b *background) finish() {
	for b.running.Wait(); b.deliver(); {
		b.running.Wait()
	}
}

// discard closes something without making the UI wait for the disk.
func (b *background) discard(c io.Closer) {
	b.run(func() { _ = c.Close() }) // It only frees temporary files.
}

// job is a slot for background work. Starting new work in it cancels the old,
// whose result is then dropped, as it is if the screen closes first.
type job struct {
	cancel  context.CancelFunc
	running bool
	// err is the last load's error.
	err error
}

// start runs work, and then on the UI's goroutine the function that it returns.
func (j *job) start(p *page, work func(context.Context) (apply func())) {
	load(j, p, func(ctx context.Context) (func(), error) { return work(ctx), nil }, func(apply func()) { apply() })
}

func (j *job) stop() {
	if j.cancel != nil {
		j.cancel()
	}
	j.running, j.err = false, nil
}

// load runs fetch in a job, and gives its result to use. An error is left in the job, for the screen to draw.
func load[T any](j *job, p *page, fetch func(context.Context) (T, error), use func(T)) {
	j.stop()
	ctx, cancel := context.WithCancel(p.ctx)
	j.cancel, j.running = cancel, true
	work := p.app.work
	work.jobs++
	work.run(func() {
		result, err := fetch(ctx)
		work.post(func() {
			defer cancel()
			work.jobs--
			if ctx.Err() != nil {
				if closer, ok := any(result).(io.Closer); ok && err == nil {
					work.discard(closer)
				}
				return
			}
			if j.running, j.err = false, err; err == nil {
				use(result)
			}
		})
	})
}

// attempt is load for something that the user asked to be done. Its error is a notice.
func attempt[T any](j *job, p *page, failed string, fetch func(context.Context) (T, error), use func(T)) {
	load(j, p, func(ctx context.Context) (T, error) {
		result, err := fetch(ctx)
		if err != nil {
			p.report(ctx, func() { p.app.say(ui.Bad, failed+": "+err.Error()) })
		}
		return result, err
	}, use)
}

// report lets a job's work update its screen before it ends.
func (p *page) report(ctx context.Context, apply func()) {
	p.app.work.post(func() {
		if ctx.Err() == nil {
			apply()
		}
	})
}
