// Package dlq is undlq's engine. It scans dead-letter queues, groups their
// messages by cause, and runs plans that archive them or send them on.
package dlq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/statedir"
	"github.com/undlq/undlq/internal/wiring"
)

type (
	// Message is one dead letter. Its JSON form is the archive line.
	Message = message.Message
	// Attribute is a message attribute.
	Attribute = message.Attribute
)

// ErrReadOnly is returned by whatever would send, delete or move in read-only mode.
var ErrReadOnly = errors.New("read-only mode: nothing may be sent, deleted or moved")

// UsageError is a mistake in what was asked, as opposed to a refusal or a failure.
type UsageError struct{ Reason string }

func (e *UsageError) Error() string { return e.Reason }

func usagef(format string, args ...any) error {
	return &UsageError{Reason: fmt.Sprintf(format, args...)}
}

// Options configure an Engine. Only AWS is needed, and not even that to read files.
type Options struct {
	AWS aws.Config
	// Profile is the name of the profile that AWS was loaded from, for display.
	Profile string
	// LoadProfile loads another profile, for a plan that sends with one.
	LoadProfile func(ctx context.Context, name string) (aws.Config, error)
	// StateDir holds the ledger, snapshots and history. The default is
	// UNDLQ_STATE_DIR, else XDG's state folder.
	StateDir string
	// ReadOnly refuses every send, delete and move.
	ReadOnly bool
	// Incident labels the runs, for the report.
	Incident string
	// Config holds defaults by queue.
	Config Config
	// Stdin is the source named "-". The default is os.Stdin.
	Stdin io.Reader
	// Warn receives what went wrong without stopping the work, once each, from any goroutine.
	Warn func(text string)
}

// Engine is safe for concurrent use. It touches neither AWS nor the disk until asked to.
type Engine struct {
	options  Options
	clients  *awsx.Clients
	wires    *wiring.Reader
	warned   sync.Map
	identity atomic.Pointer[Identity]
}

// New returns an Engine.
func New(options Options) (*Engine, error) {
	if options.StateDir == "" {
		dir, err := statedir.Default()
		if err != nil {
			return nil, err
		}
		options.StateDir = dir
	}
	if options.Stdin == nil {
		options.Stdin = os.Stdin
	}
	clients := awsx.New(options.AWS)
	return &Engine{options: options, clients: clients, wires: wiring.New(clients)}, nil
}

// ReadOnly reports whether the engine refuses to change the queue with this
// name or ARN. With an empty name it reports whether it refuses to change any.
func (e *Engine) ReadOnly(queue string) bool {
	return e.options.ReadOnly || e.options.Config.For(queue).ReadOnly
}

// Identity says as whom and where an Engine works.
type Identity struct {
	Profile string
	Region  string
	// Account and ARN are empty when AWS would not say.
	Account string
	ARN     string
}

// Identity asks AWS once. A failure warns, as no job depends on the answer.
func (e *Engine) Identity(ctx context.Context) Identity {
	if known := e.identity.Load(); known != nil {
		return *known
	}
	identity := Identity{Profile: e.options.Profile, Region: e.clients.Region()}
	out, err := e.clients.STS("").GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{},
		func(o *sts.Options) { o.RetryMaxAttempts = 1 })
	if err != nil {
		if ctx.Err() == nil {
			e.warnf("identity not checked (%s)", awsx.Unchecked(e.clients.Fail(err, "sts:GetCallerIdentity", "")))
		}
		return identity
	}
	identity.Account, identity.ARN = aws.ToString(out.Account), aws.ToString(out.Arn)
	e.identity.Store(&identity)
	return identity
}

// who names the responder in archives and history.
func (e *Engine) who(ctx context.Context) string {
	if arn := e.Identity(ctx).ARN; arn != "" {
		return arn
	}
	if local, err := user.Current(); err == nil {
		return local.Username
	}
	return "unknown"
}

func (e *Engine) warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if _, repeated := e.warned.LoadOrStore(text, struct{}{}); !repeated && e.options.Warn != nil {
		e.options.Warn(text)
	}
}

func (e *Engine) statePath(parts ...string) string {
	return filepath.Join(append([]string{e.options.StateDir}, parts...)...)
}
