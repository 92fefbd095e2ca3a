// Package lease reads a queue gently: it hides messages under a short
// visibility timeout, renews that while it needs them, and releases the rest.
package lease

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/internal/awsx"
)

const (
	// BatchSize is the most entries that SQS takes in one call.
	BatchSize = 10
	// InFlightLimit is about how many messages SQS lets a queue hide at once.
	InFlightLimit = 120_000

	defaultVisibility = 30 * time.Second
	callTimeout       = 30 * time.Second
	entryAttempts     = 3
	parallelChanges   = 128
)

var errUnanswered = errors.New("the reply did not mention this message")

// Holder keeps the receipt handles of the messages that it has received, and no bodies.
type Holder struct {
	clients    *awsx.Clients
	queue      *awsx.Queue
	visibility time.Duration
	warn       func(string)

	mu   sync.Mutex
	held map[string]hold

	stopRenewing chan struct{}
	renewer      sync.WaitGroup
}

type hold struct {
	handle  string
	renewed time.Time
}

// Hold starts renewing. The caller must call Release.
func Hold(clients *awsx.Clients, queue *awsx.Queue, visibility time.Duration, warn func(string)) *Holder {
	if visibility <= 0 {
		visibility = defaultVisibility
	}
	if warn == nil {
		warn = func(string) {}
	}
	h := &Holder{
		clients: clients, queue: queue, warn: warn,
		// SQS counts in seconds, and the SDK would omit a zero.
		visibility:   (visibility + time.Second - 1).Truncate(time.Second),
		held:         map[string]hold{},
		stopRenewing: make(chan struct{}),
	}
	h.renewer.Go(h.renew)
	return h
}

// Held counts the messages that are hidden on this holder's behalf.
func (h *Holder) Held() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.held)
}

// Holds reports whether the message is one of those held.
func (h *Holder) Holds(id string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, held := h.held[id]
	return held
}

// Release makes every held message visible again, and returns how many it could
// not. Those come back by themselves. No receive may be under way.
func (h *Holder) Release() (unreleased int) {
	// A renewal that landed after the release would hide the message again.
	close(h.stopRenewing)
	h.renewer.Wait()

	h.mu.Lock()
	ids := slices.Collect(maps.Keys(h.held))
	h.mu.Unlock()
	unreleased, err := h.setVisibility(ids, 0)
	if err != nil {
		h.warn(fmt.Sprintf("%d messages could not be released, and will be visible again within %s: %v", unreleased, h.visibility, err))
	}
	return unreleased
}

func (h *Holder) renew() {
	ticker := time.NewTicker(h.visibility / 8)
	defer ticker.Stop()
	for {
		select {
		case <-h.stopRenewing:
			return
		case <-ticker.C:
		}
		var due []string
		h.mu.Lock()
		cutoff := time.Now().Add(-h.visibility / 2)
		for id, held := range h.held {
			if !held.renewed.After(cutoff) {
				due = append(due, id)
			}
		}
		h.mu.Unlock()
		if _, err := h.setVisibility(due, h.visibility); err != nil && awsx.FateOf(err) == awsx.Barred {
			h.warn(fmt.Sprintf("held messages cannot be renewed, so others may see them: %v", err))
		}
	}
}

// setVisibility returns how many of the messages it failed on, and one of the errors.
func (h *Holder) setVisibility(ids []string, timeout time.Duration) (int, error) {
	var (
		workers      errgroup.Group
		next, failed atomic.Int64
		// A denied or unreachable SQS must not make an exit wait for thousands of calls.
		hopeless atomic.Int64
	)
	batches := slices.Collect(slices.Chunk(ids, BatchSize))
	// Workers are kept, as each new goroutine must grow its stack to the SDK's depth.
	for range min(parallelChanges, len(batches)) {
		workers.Go(func() (failure error) {
			for i := next.Add(1) - 1; i < int64(len(batches)); i = next.Add(1) - 1 {
				if hopeless.Load() > parallelChanges {
					failed.Add(int64(len(batches[i])))
					continue
				}
				errs := h.changeVisibility(batches[i], timeout)
				if failed.Add(int64(len(errs))); len(errs) == 0 {
					hopeless.Store(0)
				}
				for _, failure = range errs {
					if awsx.FateOf(failure) != awsx.Rejected {
						hopeless.Add(1)
						break
					}
				}
			}
			return failure
		})
	}
	err := workers.Wait()
	return int(failed.Load()), err
}

func (h *Holder) changeVisibility(ids []string, timeout time.Duration) map[string]error {
	began := time.Now()
	return h.eachEntry(ids, "sqs:ChangeMessageVisibility", func(ctx context.Context, handles map[string]string) ([]string, []types.BatchResultErrorEntry, error) {
		return h.changeBatch(ctx, handles, timeout)
	}, func(id string, held hold) {
		held.renewed = began
		h.held[id] = held
	})
}

// Delete removes up to BatchSize held messages, and returns the error for each
// ID that it could not remove. Those stay held.
func (h *Holder) Delete(ids []string) map[string]error {
	return h.eachEntry(ids, "sqs:DeleteMessage", h.deleteBatch, func(id string, _ hold) { delete(h.held, id) })
}

// batchCall takes receipt handles by entry ID.
type batchCall func(ctx context.Context, handles map[string]string) (succeeded []string, failed []types.BatchResultErrorEntry, err error)

// eachEntry makes a call that is safe to repeat until it has worked with every
// message's newest handle, since a stale one can succeed and do nothing. It
// calls done with the lock held.
func (h *Holder) eachEntry(ids []string, permission string, call batchCall, done func(id string, held hold)) map[string]error {
	errs := map[string]error{}
	for attempt := range entryAttempts {
		handles := map[string]string{}
		h.mu.Lock()
		for i, id := range ids {
			if held, ok := h.held[id]; ok {
				handles[strconv.Itoa(i)] = held.handle
			}
		}
		h.mu.Unlock()
		clear(errs)
		if len(handles) == 0 {
			break
		}
		time.Sleep(time.Duration(attempt) * 100 * time.Millisecond)

		// Not the caller's context: leases are settled even after Ctrl-C.
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		succeeded, failed, err := call(ctx, handles)
		cancel()

		var again []string
		h.mu.Lock()
		for i, id := range ids {
			entry := strconv.Itoa(i)
			held, ok := h.held[id]
			switch {
			case !ok:
			case slices.Contains(succeeded, entry) && held.handle == handles[entry]:
				done(id, held)
			default:
				again = append(again, id)
				errs[id] = h.clients.Fail(entryError(entry, failed, err), permission, h.queue.ARN)
			}
		}
		h.mu.Unlock()
		// The SDK has already retried a whole call.
		if ids = again; err != nil || len(ids) == 0 {
			break
		}
	}
	return errs
}

func entryError(entry string, failed []types.BatchResultErrorEntry, wholeCall error) error {
	if wholeCall != nil {
		return wholeCall
	}
	for _, failure := range failed {
		if aws.ToString(failure.Id) == entry {
			return awsx.EntryError(failure.Code, failure.Message)
		}
	}
	return errUnanswered
}

func (h *Holder) deleteBatch(ctx context.Context, handles map[string]string) ([]string, []types.BatchResultErrorEntry, error) {
	input := &sqs.DeleteMessageBatchInput{QueueUrl: &h.queue.URL}
	for _, entry := range slices.Sorted(maps.Keys(handles)) {
		input.Entries = append(input.Entries, types.DeleteMessageBatchRequestEntry{Id: &entry, ReceiptHandle: new(handles[entry])})
	}
	out, err := h.clients.SQS(h.queue.Region).DeleteMessageBatch(ctx, input)
	if err != nil {
		return nil, nil, err
	}
	var succeeded []string
	for _, entry := range out.Successful {
		succeeded = append(succeeded, aws.ToString(entry.Id))
	}
	return succeeded, out.Failed, nil
}

func (h *Holder) changeBatch(ctx context.Context, handles map[string]string, timeout time.Duration) ([]string, []types.BatchResultErrorEntry, error) {
	input := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &h.queue.URL}
	for _, entry := range slices.Sorted(maps.Keys(handles)) {
		input.Entries = append(input.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
			Id: &entry, ReceiptHandle: new(handles[entry]), VisibilityTimeout: int32(timeout / time.Second),
		})
	}
	out, err := h.clients.SQS(h.queue.Region).ChangeMessageVisibilityBatch(ctx, input)
	if err != nil {
		return nil, nil, err
	}
	var succeeded []string
	for _, entry := range out.Successful {
		succeeded = append(succeeded, aws.ToString(entry.Id))
	}
	return succeeded, out.Failed, nil
}
