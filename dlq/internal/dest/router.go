package dest

import (
	"context"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// Action is the kind of send. Its values are those of the plan's actions.
type Action string

// The actions.
const (
	Redrive   Action = "redrive"
	Republish Action = "republish"
	Restore   Action = "restore"
)

// DefaultDedupeAttribute carries the dedupe key on a republish, unless another is named.
const DefaultDedupeAttribute = "undlq-dedupe-key"

// Options configure a Router.
type Options struct {
	// Clients read the dead-letter queue's side. Target, if set, sends.
	Clients, Target *awsx.Clients
	// Wiring reads with Clients.
	Wiring *wiring.Reader
	// Source is the queue being read, or nil for an archive or a file.
	Source *awsx.Queue
	Action Action
	// To overrides each message's own destination.
	To string
	// PostTo is the URL that stands in for a failed HTTP subscription.
	PostTo          string
	DedupeAttribute string
	AllowReorder    bool
	// Warn is called once for each text, from any goroutine.
	Warn func(string)
}

// Request is one message to route.
type Request struct {
	Letter *origin.Letter
	// DedupeKey is the dedupe attribute's value, unless the message already has one.
	DedupeKey string
	// Salt is mixed into a FIFO deduplication ID, for a send that is meant to arrive again.
	Salt string
}

// Router is safe for concurrent use. It asks AWS about each route once.
type Router struct{}

// NewRouter fails if To is bad or missing. A *BadOption is the user's mistake.
func NewRouter(ctx context.Context, options Options) (*Router, error) {
	return nil, badOption("not built yet")
}

// Route says where a message goes, and as what. A *NoRoute means that it is left; any other error, that it failed.
func (r *Router) Route(ctx context.Context, request Request) (*Delivery, error) {
	return nil, noRoute("not built yet")
}
