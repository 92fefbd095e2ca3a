// Package workspacetest gives tests a Workspace on an empty sandbox, on a fake clock.
package workspacetest

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/sandbox"
)

// Account is a sandbox and a Workspace that works on it.
type Account struct {
	*sandbox.Sandbox
	WS *workspace.Workspace

	mu sync.Mutex
	// Warnings has a line for each warning.
	Warnings string
}

// Run runs a subtest in a new Account.
func Run(t *testing.T, name string, test func(*testing.T, *Account)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			a := &Account{Sandbox: sandbox.New()}
			defer a.Close()
			var err error
			a.WS, err = workspace.New(dlqtype.Options{AWS: a.Config(), StateDir: t.TempDir(), Warn: func(text string) {
				a.mu.Lock()
				defer a.mu.Unlock()
				a.Warnings += text + "\n"
			}})
			if err != nil {
				t.Fatal(err)
			}
			test(t, a)
		})
	})
}

// Filled creates a queue with this many messages.
func (a *Account) Filled(name string, depth int) *sandbox.Queue {
	queue := a.CreateQueue(name, sandbox.QueueOptions{})
	queue.SeedN(depth, func(int) sandbox.Message { return sandbox.Message{Body: "x"} })
	return queue
}
