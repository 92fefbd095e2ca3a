// Package trial runs dead letters through a handler on this machine, and groups them by what it made of them.
// It holds no message while the handler runs, and sends, deletes and claims nothing.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/advice"
)

const maxParallel = 64

// A handler takes one message. Its error means that the handler could not be
// reached, which ends the trial. After ctx ends, only the reply's output counts.
type handler interface {
	handle(ctx context.Context, input string) (reply, error)
}

type trial struct {
	ws      *workspace.Workspace
	options dlqtype.TryOptions
	handler handler
	fix     *jq.Program
	edits   *repair.Attributes

	mu       sync.Mutex
	progress dlqtype.TryProgress
}

// Run implements dlq.Engine.Try.
func Run(ctx context.Context, ws *workspace.Workspace, options dlqtype.TryOptions) (*dlqtype.Trial, error) {
	t, err := newTrial(ctx, ws, options)
	if err != nil {
		return nil, err
	}
	var messages *scan.Snapshot
	selection := options.Scan.Select
	if options.Snapshot == nil {
		if messages, err = scan.Read(ctx, ws, options.Scan); err != nil {
			return nil, err
		}
		defer func() { _ = messages.Close() }() // It only removes temporary files.
		selection = dlqtype.Selection{}
	} else if messages, _ = (*private.Of(options.Snapshot)).(*scan.Snapshot); messages == nil {
		return nil, usage.Errorf("the snapshot holds no messages; take one with Peek")
	}
	numbers, err := messages.Selecting(ctx, selection)
	if err != nil {
		return nil, err
	}
	recorder, err := messages.RecordTrial()
	if err != nil {
		return nil, err
	}
	return t.finish(recorder, t.tryAll(ctx, messages, numbers, recorder))
}

// newTrial checks all that can be checked before a message is read.
func newTrial(ctx context.Context, ws *workspace.Workspace, options dlqtype.TryOptions) (t *trial, err error) {
	options.As, options.Parallel = cmp.Or(options.As, dlqtype.TryEvent), cmp.Or(options.Parallel, 1)
	options.Timeout = cmp.Or(options.Timeout, dlqtype.DefaultTryTimeout)
	t = &trial{ws: ws, options: options}
	if t.edits, err = repair.NewAttributes(options.Edits.SetAttrs, options.Edits.DropAttrs); err != nil {
		return nil, usage.Errorf("%v", err)
	}
	switch {
	case (options.Exec == "") == (options.URL == ""):
		return nil, usage.Errorf("name one handler: a command with --exec, or a local server with --url")
	case !slices.Contains([]dlqtype.TryFormat{dlqtype.TryEvent, dlqtype.TryBody, dlqtype.TryPayload}, options.As):
		return nil, usage.Errorf("--as is %q; it must be event, body or payload", options.As)
	case options.Timeout < 0:
		return nil, usage.Errorf("--timeout cannot be negative")
	case options.Parallel < 1 || options.Parallel > maxParallel:
		return nil, usage.Errorf("--parallel %d is not between 1 and %d", options.Parallel, maxParallel)
	case t.edits != nil && options.As != dlqtype.TryEvent:
		return nil, usage.Errorf("with --as %s the handler receives no attributes, so --set-attr and --drop-attr cannot take effect", options.As)
	case len(options.Scan.Logs) > 0 || options.Scan.GroupBy != "":
		return nil, usage.Errorf("a trial groups messages by the handler's errors, so it takes no logs and no group-by")
	}
	if options.Edits.Fix != "" {
		if t.fix, err = jq.Compile(options.Edits.Fix); err != nil {
			return nil, usage.Errorf("--fix: %v", err)
		}
	}
	if options.Exec != "" {
		t.handler, err = newCommand(ctx, options.Exec)
	} else {
		t.handler, err = newServer(options.URL, ws.Warn)
	}
	return t, err
}

func (t *trial) tryAll(ctx context.Context, messages *scan.Snapshot, numbers []int, recorder *scan.TrialRecorder) error {
	t.count(func(p *dlqtype.TryProgress) { p.Total = len(numbers) })
	workers, running := errgroup.WithContext(ctx)
	workers.SetLimit(t.options.Parallel)
	// A FIFO group's messages reach the handler one at a time and in order, as they would from SQS.
	lastOfGroup := map[string]chan struct{}{}
	for _, i := range numbers {
		if running.Err() != nil {
			break
		}
		group, done := messages.Entry(i).Group, make(chan struct{})
		ahead := lastOfGroup[group]
		if messages.FIFO && group != "" {
			lastOfGroup[group] = done
		}
		workers.Go(func() error {
			defer close(done)
			if ahead != nil {
				<-ahead
			}
			return t.tryOne(running, messages, i, recorder)
		})
	}
	return cmp.Or(workers.Wait(), ctx.Err())
}

func (t *trial) tryOne(ctx context.Context, messages *scan.Snapshot, i int, recorder *scan.TrialRecorder) error {
	m, err := messages.Message(i)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	result, err := t.resultFor(ctx, origin.Decode(m))
	if err == nil {
		err = recorder.Add(i, result)
	}
	if err != nil {
		return err
	}
	t.count(func(p *dlqtype.TryProgress) {
		if result.Passed {
			p.Passed++
		} else {
			p.Failed++
		}
	})
	return nil
}

func (t *trial) resultFor(ctx context.Context, letter *origin.Letter) (scan.TrialResult, error) {
	if t.fix != nil {
		fixed, err := repair.Apply(ctx, t.fix, letter)
		if err != nil {
			return scan.TrialResult{Code: "FixFailed", Text: err.Error()}, cmp.Or(ctx.Err(), t.fix.Err())
		}
		if repair.WritesAttributes(letter.Payload, fixed.Payload) {
			t.ws.Warn(advice.WritesAttributes.In(ctx))
		}
		letter = fixed.Letter
	}
	input, err := t.input(letter)
	if err != nil {
		return scan.TrialResult{}, err
	}
	limited, cancel := context.WithTimeout(ctx, t.options.Timeout)
	defer cancel()
	answer, err := t.handler.handle(limited, input)
	switch {
	case ctx.Err() != nil:
		return scan.TrialResult{}, ctx.Err()
	case err != nil:
		return scan.TrialResult{}, err
	case limited.Err() != nil:
		return scan.TrialResult{Code: "Timeout", Text: fmt.Sprintf("the handler timed out after %s", t.options.Timeout), Output: answer.kept()}, nil
	}
	return answer.judge(), nil
}

func (t *trial) count(change func(*dlqtype.TryProgress)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if change(&t.progress); t.options.Progress != nil {
		t.options.Progress(t.progress)
	}
}

// finish keeps what was learnt before an error, if anything was.
func (t *trial) finish(recorder *scan.TrialRecorder, failure error) (*dlqtype.Trial, error) {
	result := &dlqtype.Trial{Passed: t.progress.Passed, Failed: t.progress.Failed}
	result.Untried = t.progress.Total - result.Passed - result.Failed
	stopped := ""
	switch {
	case result.Untried == 0:
		failure = nil
	case result.Untried == t.progress.Total:
		_ = recorder.Close() // The failure is the error to report.
		return nil, failure
	case errors.Is(failure, context.Canceled):
		stopped = "the trial was interrupted"
	default:
		stopped = failure.Error()
	}
	var edits *dlqtype.Edits
	if t.fix != nil || t.edits != nil {
		edits = &t.options.Edits
	}
	var err error
	if result.Snapshot, err = scan.Public(recorder.Finish(edits, stopped)); err != nil {
		return nil, errors.Join(failure, err)
	}
	return result, failure
}
