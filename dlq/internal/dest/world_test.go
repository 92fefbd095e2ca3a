package dest_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/sandbox"
)

type attributes = map[string]message.Attribute

// world is a sandbox with a dead-letter queue that nothing feeds yet.
type world struct {
	*sandbox.Sandbox
	t       testing.TB
	clients *awsx.Clients
	dead    *sandbox.Queue

	mu       sync.Mutex
	warnings []string
}

func newWorld(t testing.TB) *world {
	sb := sandbox.New()
	return &world{Sandbox: sb, t: t, clients: awsx.New(sb.Config()), dead: sb.CreateQueue("dead", sandbox.QueueOptions{})}
}

func inWorld(t *testing.T, name string, test func(*testing.T, *world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			defer w.Close()
			test(t, w)
		})
	})
}

func (w *world) plain(name string) *sandbox.Queue { return w.CreateQueue(name, sandbox.QueueOptions{}) }

// source makes a queue whose redrive policy names the dead-letter queue.
func (w *world) source(name string) *sandbox.Queue {
	return w.CreateQueue(name, sandbox.QueueOptions{DeadLetter: w.dead})
}

func (w *world) topic(name string) *sandbox.Topic { return w.CreateTopic(name, sandbox.TopicOptions{}) }

// storedRouter reads as if from an archive.
func (w *world) storedRouter(options dest.Options) (*dest.Router, error) {
	options.Clients = w.clients
	if options.Action == "" {
		options.Action = dest.Redrive
	}
	options.Warn = func(text string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.warnings = append(w.warnings, text)
	}
	return dest.NewRouter(context.Background(), options)
}

func (w *world) tryRouter(options dest.Options) (*dest.Router, error) {
	options.Source = must(w.clients.Queue(context.Background(), w.dead.ARN))
	return w.storedRouter(options)
}

func (w *world) router(options dest.Options) *dest.Router { return must(w.tryRouter(options)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// letter is a message as it would be read from the dead-letter queue.
func (w *world) letter(m sandbox.Message) *origin.Letter {
	system := map[string]string{}
	for name, value := range map[string]string{
		"DeadLetterQueueSourceArn": m.SourceARN, "MessageGroupId": m.Group, "AWSTraceHeader": m.TraceHeader, "SenderId": m.SenderID,
	} {
		if value != "" {
			system[name] = value
		}
	}
	if m.ID == "" {
		m.ID = "dead-1"
	}
	return origin.Decode(&message.Message{
		ID: m.ID, Body: m.Body, Attributes: system, MessageAttributes: m.Attributes, Meta: message.Meta{Queue: w.dead.ARN},
	})
}

func (w *world) route(r *dest.Router, m sandbox.Message) (*dest.Delivery, error) {
	return r.Route(context.Background(), dest.Request{Letter: w.letter(m), DedupeKey: "key-1"})
}

func (w *world) try(r *dest.Router, m sandbox.Message) (*dest.Delivery, dest.Receipt) {
	w.t.Helper()
	delivery, err := w.route(r, m)
	if err != nil {
		w.t.Fatalf("routing: %v", err)
	}
	return delivery, delivery.To.Send(context.Background(), []*dest.Delivery{delivery})[0]
}

func (w *world) send(r *dest.Router, m sandbox.Message) *dest.Delivery {
	w.t.Helper()
	delivery, receipt := w.try(r, m)
	if receipt.Err != nil {
		w.t.Fatalf("sending: %v", receipt.Err)
	}
	return delivery
}

func (w *world) wantLeft(r *dest.Router, m sandbox.Message, reason string) {
	w.t.Helper()
	delivery, err := w.route(r, m)
	if _, left := errors.AsType[*dest.NoRoute](err); !left || !strings.Contains(err.Error(), reason) {
		w.t.Errorf("got %+v, %v; want it left because %q", delivery, err, reason)
	}
}

func (w *world) wantFailed(r *dest.Router, m sandbox.Message, reason string) {
	w.t.Helper()
	_, err := w.route(r, m)
	if _, left := errors.AsType[*dest.NoRoute](err); err == nil || left || !strings.Contains(err.Error(), reason) {
		w.t.Errorf("got %v, want a failure with %q", err, reason)
	}
}

// wantWarnings takes a part of each warning so far, in order.
func (w *world) wantWarnings(parts ...string) {
	w.t.Helper()
	if len(w.warnings) != len(parts) {
		w.t.Fatalf("got the warnings %q, want %q", w.warnings, parts)
	}
	for i, part := range parts {
		if !strings.Contains(w.warnings[i], part) {
			w.t.Errorf("the warning %q lacks %q", w.warnings[i], part)
		}
	}
}

func only[T any](t testing.TB, all []T) T {
	t.Helper()
	if len(all) != 1 {
		t.Fatalf("got %d, want exactly one: %+v", len(all), all)
	}
	return all[0]
}

func manyAttributes(n int) attributes {
	all := attributes{}
	for i := range n {
		all[string(rune('a'+i))] = message.Attribute{DataType: "String", StringValue: "v"}
	}
	return all
}
