// Package wiring reads how queues, topics, functions and rules are connected.
//
// Every read follows all pages, keeps within the service's request rate, and
// is remembered for a short time. Results are shared between callers, who must
// not change them. Errors are *awsx.CallError. An empty region means the
// configured one.
package wiring

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
)

const (
	// Freshness is how long an answer is remembered.
	Freshness = time.Minute
	// failureFreshness is short, so that a new login or permission soon takes effect.
	failureFreshness = 5 * time.Second
	// workers bounds the calls that one fan-out has under way.
	workers = 32
)

// Reader is safe for concurrent use. Callers who ask the same thing at once share one call.
type Reader struct {
	clients *awsx.Clients

	mu       sync.Mutex
	answers  map[question]*answer
	swept    time.Time
	limiters map[question]*rate.Limiter
}

type question struct{ topic, about string }

type answer struct {
	// busy holds a token while one caller reads or fetches the answer. Unlike a mutex, a wait for it can be cancelled.
	busy chan struct{}
	// The Reader's lock guards the rest.
	value   any
	err     error
	expires time.Time
}

// New calls nothing.
func New(clients *awsx.Clients) *Reader {
	return &Reader{clients: clients, answers: map[question]*answer{}, limiters: map[question]*rate.Limiter{}}
}

// Forget drops all that is remembered.
func (r *Reader) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.answers)
}

// ForgetAllButFunctions keeps, for another Freshness, the listings of a region's
// functions and their destinations. They take much of a quota that deployments share.
func (r *Reader) ForgetAllButFunctions() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for q, a := range r.answers {
		switch {
		case q.topic != listFunctions && q.topic != listDestinations, a.err != nil:
			delete(r.answers, q)
		case !a.expires.IsZero():
			a.expires = time.Now().Add(Freshness)
		}
	}
}

func (r *Reader) region(region string) string { return cmp.Or(region, r.clients.Region()) }

// answerTo also drops the answers that have expired, now and then.
func (r *Reader) answerTo(q question) *answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.Sub(r.swept) > Freshness {
		r.swept = now
		maps.DeleteFunc(r.answers, func(_ question, a *answer) bool { return len(a.busy) == 0 && now.After(a.expires) })
	}
	if r.answers[q] == nil {
		r.answers[q] = &answer{busy: make(chan struct{}, 1)}
	}
	return r.answers[q]
}

func remember[T any](ctx context.Context, r *Reader, q question, fetch func() (T, error)) (value T, err error) {
	a := r.answerTo(q)
	select {
	case a.busy <- struct{}{}:
		defer func() { <-a.busy }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	r.mu.Lock()
	known := *a
	r.mu.Unlock()
	if time.Now().Before(known.expires) {
		return known.value.(T), known.err
	}
	if value, err = fetch(); ctx.Err() != nil {
		return value, err // The caller gave up, so the result says nothing about AWS.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.value, a.err, a.expires = value, err, time.Now().Add(Freshness); err != nil {
		a.expires = time.Now().Add(failureFreshness)
	}
	return value, err
}

// request names a call to AWS, for pacing it and for its error.
type request struct{ permission, region, resource string }

// quota returns the name and the size of the quota that a request counts against. SQS has none.
func (q request) quota() (name string, perSecond int) {
	switch service, action, _ := strings.Cut(q.permission, ":"); {
	case service == "lambda":
		return service, lambdaRate
	case service == "ecs":
		return action, ecsRate
	case service == "logs":
		return action, logGroupsRate
	case service == "events", service == "scheduler":
		return service, eventsRate
	case service == "sns" && strings.HasPrefix(action, "List"):
		return action, snsListRate
	case service == "sns":
		return action, snsGetRate(q.region)
	}
	return "", 0
}

// pace waits for a turn under the request's quota. The burst and the
// refill add up to the quota, so that no one second exceeds it.
func (r *Reader) pace(ctx context.Context, q request) error {
	q.region = r.region(q.region)
	quota, perSecond := q.quota()
	if perSecond == 0 {
		return nil
	}
	key := question{quota, q.region}
	r.mu.Lock()
	limiter := r.limiters[key]
	if limiter == nil {
		burst := perSecond / 5
		limiter = rate.NewLimiter(rate.Limit(perSecond-burst), burst)
		r.limiters[key] = limiter
	}
	r.mu.Unlock()
	// Limiter.Wait would fail ahead of a deadline, with an error that is not the context's.
	turn := limiter.Reserve()
	if turn.Delay() == 0 {
		return ctx.Err()
	}
	err := pause.For(ctx, turn.Delay())
	if err != nil {
		turn.Cancel()
	}
	return err
}

// call makes one request within its quota.
func call[In, Out, Options any](ctx context.Context, r *Reader, q request, api func(context.Context, *In, ...func(Options)) (*Out, error), in *In) (*Out, error) {
	if err := r.pace(ctx, q); err != nil {
		return nil, err
	}
	out, err := api(ctx, in)
	return out, r.clients.Fail(err, q.permission, q.resource)
}

// list remembers the items of all the pages of a listing. token points at the input's field for the next
// page. An empty page with a token is not the end. With an error, list returns the earlier pages.
func list[In, Out, Options, Item any](ctx context.Context, r *Reader, q request, api func(context.Context, *In, ...func(Options)) (*Out, error), in *In,
	token **string, read func(*Out) (items []Item, next *string),
) ([]Item, error) {
	return remember(ctx, r, question{q.permission, r.region(q.region) + "/" + q.resource}, func() (all []Item, _ error) {
		for {
			out, err := call(ctx, r, q, api, in)
			if err != nil {
				return all, err
			}
			items, next := read(out)
			if all, *token = append(all, items...), next; next == nil || *next == "" {
				return all, nil
			}
		}
	})
}

func convert[From, To any](all []From, one func(From) To) (converted []To) {
	for _, from := range all {
		converted = append(converted, one(from))
	}
	return converted
}

// each calls do for 0 to n-1, several at once, and returns the first error. A failure stops nothing.
func each(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// gather joins what read returns for each item, and returns the first error beside it.
func gather[Item, Found any](items []Item, read func(Item) ([]Found, error)) ([]Found, error) {
	found := make([][]Found, len(items))
	err := each(len(items), func(i int) (err error) {
		found[i], err = read(items[i])
		return unlessGone(err)
	})
	return slices.Concat(found...), err
}
