package lease

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/undlq/undlq/internal/awsx"
)

const (
	callTimeout     = 30 * time.Second
	minAttempts     = 3
	parallelChanges = 128
	// deletePatience and changePatience are how long a batch is retried.
	deletePatience = 30 * time.Second
	changePatience = 2 * time.Second
)

var errUnanswered = errors.New("the reply did not mention this message")

// noRetry leaves retries to this package: the SDK's pauses of seconds would eat into a lease.
func noRetry(o *sqs.Options) { o.Retryer = aws.NopRetryer{} }

// backoff is the pause after a failed attempt, from 25 ms up to a second.
func backoff(attempt int) time.Duration {
	most := min(time.Second, 50*time.Millisecond<<min(attempt, 5))
	return most/2 + rand.N(most/2)
}

// batchAction is an SQS action on receipt handles that is safe to repeat.
type batchAction struct {
	permission        string
	quota             *rate.Limiter
	timeout, patience time.Duration
	// needsLease means that it is not tried on a message whose lease has lapsed.
	needsLease bool
	// call takes receipt handles by entry ID.
	call func(ctx context.Context, handles map[string]string) (succeeded []string, failed []types.BatchResultErrorEntry, err error)
	// done runs with the lock held. The hold is the zero value if the message was visible again before the answer came.
	done func(id string, held hold, began, now time.Duration)
}

// Delete removes up to BatchSize messages. It returns the error for each ID that
// it could not remove, which is ErrLapsed if the lease ran out before a try, and the
// IDs whose lease ran out while the delete was under way.
func (h *Holder) Delete(ids []string) (failures map[string]error, late []string) {
	failures = h.eachEntry(ids, batchAction{
		permission: "sqs:DeleteMessage", quota: h.deletes, timeout: callTimeout, patience: deletePatience, needsLease: true, call: h.deleteBatch,
		done: func(id string, held hold, _, _ time.Duration) {
			if held.lapsed || held.handle == "" {
				late = append(late, id)
			}
			delete(h.held, id)
			delete(h.lost, id)
		},
	})
	return failures, late
}

// setVisibility returns how many of the messages it failed on, and one of the errors.
func (h *Holder) setVisibility(ids []string, timeout time.Duration) (int, error) {
	h.changing <- struct{}{}
	defer func() { <-h.changing }()
	action := batchAction{
		// A renewal that hangs is given up while there is still time for another.
		permission: "sqs:ChangeMessageVisibility", quota: h.changes, timeout: min(callTimeout, max(2*time.Second, h.Visibility/6)), patience: changePatience,
		call: func(ctx context.Context, handles map[string]string) ([]string, []types.BatchResultErrorEntry, error) {
			return h.changeBatch(ctx, handles, timeout)
		},
		done: func(id string, held hold, began, now time.Duration) {
			if timeout == 0 {
				delete(h.held, id)
			} else if held.handle != "" {
				h.extend(id, held, began, now)
			}
		},
	}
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
				errs := h.eachEntry(batches[i], action)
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

// eachEntry repeats an action until it has worked with every message's newest
// handle, since a stale one can succeed and do nothing.
func (h *Holder) eachEntry(ids []string, action batchAction) map[string]error {
	errs, deadline := map[string]error{}, time.Now().Add(action.patience)
	for attempt := 0; ; attempt++ {
		time.Sleep(action.quota.Reserve().Delay())
		handles := map[string]string{}
		began := h.lock()
		for i, id := range ids {
			switch held, ok := h.held[id]; {
			case action.needsLease && (held.lapsed || h.lost[id]):
				errs[id] = cmp.Or(errs[id], ErrLapsed)
			case ok:
				handles[strconv.Itoa(i)] = held.handle
			default:
				delete(errs, id)
			}
		}
		h.mu.Unlock()
		if len(handles) == 0 {
			return errs
		}

		// Not the caller's context: leases are settled even after Ctrl-C.
		ctx, cancel := context.WithTimeout(context.Background(), action.timeout)
		succeeded, failed, err := action.call(ctx, handles)
		cancel()

		var again []string
		now := h.lock()
		for i, id := range ids {
			entry := strconv.Itoa(i)
			switch held, ok := h.held[id]; {
			case handles[entry] == "":
			case slices.Contains(succeeded, entry) && (!ok || held.handle == handles[entry]):
				delete(errs, id)
				action.done(id, held, began, now)
			default:
				errs[id] = h.clients.Fail(entryError(entry, failed, err), action.permission, h.queue.ARN)
				if worthRetrying(errs[id], attempt+1, deadline) {
					again = append(again, id)
				}
			}
		}
		h.mu.Unlock()
		if ids = again; len(ids) == 0 {
			return errs
		}
		time.Sleep(backoff(attempt))
	}
}

// worthRetrying outlasts throttling and outages until a deadline, and gives any other failure but a denial a few tries.
func worthRetrying(err error, attempts int, deadline time.Time) bool {
	switch awsx.FateOf(err) {
	case awsx.Barred:
		return false
	case awsx.Rejected:
		return attempts < minAttempts
	}
	return time.Now().Before(deadline)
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
	out, err := h.clients.SQS(h.queue.Region).DeleteMessageBatch(ctx, input, noRetry)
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
	out, err := h.clients.SQS(h.queue.Region).ChangeMessageVisibilityBatch(ctx, input, noRetry)
	if err != nil {
		return nil, nil, err
	}
	var succeeded []string
	for _, entry := range out.Successful {
		succeeded = append(succeeded, aws.ToString(entry.Id))
	}
	return succeeded, out.Failed, nil
}
