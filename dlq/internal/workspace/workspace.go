// Package workspace holds what all the engine's jobs share: AWS clients, options,
// the state folder, the guard against harmful reads, and the choice of ledger.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/statedir"
	"github.com/undlq/undlq/internal/wiring"
)

// ErrReadOnly is returned by whatever would send, delete or move in read-only mode.
var ErrReadOnly = errors.New("read-only mode: nothing may be sent, deleted or moved")

// Workspace is safe for concurrent use. It touches neither AWS nor the disk until asked to.
type Workspace struct {
	Options dlqtype.Options
	Clients *awsx.Clients
	Wiring  *wiring.Reader
	// OpenScans belongs to package scan.
	OpenScans sync.Map
	warned    sync.Map
	identity  atomic.Pointer[dlqtype.Identity]
}

// New fills in the options' defaults.
func New(options dlqtype.Options) (*Workspace, error) {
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
	return &Workspace{Options: options, Clients: clients, Wiring: wiring.New(clients)}, nil
}

// In returns a workspace like this one, with the same login, for another region.
func (ws *Workspace) In(region string) *Workspace {
	options := ws.Options
	options.AWS = options.AWS.Copy()
	options.AWS.Region = region
	clients := awsx.New(options.AWS)
	return &Workspace{Options: options, Clients: clients, Wiring: wiring.New(clients)}
}

// ClientsOf returns the clients of the profile that a plan sends with, or the workspace's own for none.
func (ws *Workspace) ClientsOf(ctx context.Context, profile string) (*awsx.Clients, error) {
	if profile == "" {
		return ws.Clients, nil
	}
	if ws.Options.LoadProfile == nil {
		return nil, usage.Errorf("the plan sends with the profile %q, but Options.LoadProfile is not set", profile)
	}
	config, err := ws.Options.LoadProfile(ctx, profile)
	if err != nil {
		return nil, err
	}
	config.Region = cmp.Or(config.Region, ws.Clients.Region())
	return awsx.New(config), nil
}

// ReadOnly reports whether the engine refuses to change the queue with this name or ARN.
func (ws *Workspace) ReadOnly(queue string) bool {
	return ws.Options.ReadOnly || ws.Options.Config.For(queue).ReadOnly
}

// Identity returns the caller's account and ARN, which it asks AWS for once.
func (ws *Workspace) Identity(ctx context.Context) dlqtype.Identity {
	if known := ws.identity.Load(); known != nil {
		return *known
	}
	identity := dlqtype.Identity{Profile: ws.Options.Profile, Region: ws.Clients.Region()}
	out, err := ws.Clients.STS("").GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{},
		func(o *sts.Options) { o.RetryMaxAttempts = 1 })
	if err != nil {
		if ctx.Err() == nil {
			ws.Warnf("identity not checked (%s)", awsx.Unchecked(ws.Clients.Fail(err, "sts:GetCallerIdentity", "")))
		}
		return identity
	}
	identity.Account, identity.ARN = aws.ToString(out.Account), aws.ToString(out.Arn)
	ws.identity.Store(&identity)
	return identity
}

// Who names the responder in archives and history.
func (ws *Workspace) Who(ctx context.Context) string {
	if arn := ws.Identity(ctx).ARN; arn != "" {
		return arn
	}
	if local, err := user.Current(); err == nil {
		return local.Username
	}
	return "unknown"
}

// Warn reports a problem that does not stop the work. It drops repeats of the same text.
func (ws *Workspace) Warn(text string) {
	if _, repeated := ws.warned.LoadOrStore(text, struct{}{}); !repeated && ws.Options.Warn != nil {
		ws.Options.Warn(text)
	}
}

// Warnf is Warn with formatting.
func (ws *Workspace) Warnf(format string, args ...any) { ws.Warn(fmt.Sprintf(format, args...)) }

// StatePath is the path of a file or folder in the state folder.
func (ws *Workspace) StatePath(parts ...string) string {
	return filepath.Join(append([]string{ws.Options.StateDir}, parts...)...)
}

// OpenStored reads an archive, a file or standard input. The caller closes the set.
func (ws *Workspace) OpenStored(ctx context.Context, source string) (*stored.Set, error) {
	return stored.Open(ctx, ws.Clients, source, stored.Options{
		Stdin: ws.Options.Stdin,
		// The system's temporary folder is often in memory.
		TempDir: ws.StatePath("tmp"),
		Warn:    ws.Warn,
	})
}
