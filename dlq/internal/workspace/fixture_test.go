package workspace

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/sandbox"
)

func inAccount(t *testing.T, name string, test func(*testing.T, *account)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			a := &account{Sandbox: sandbox.New()}
			defer a.Close()
			var err error
			a.ws, err = New(dlqtype.Options{AWS: a.Config(), StateDir: t.TempDir(), Warn: func(text string) {
				a.mu.Lock()
				defer a.mu.Unlock()
				a.warnings += text + "\n"
			}})
			if err != nil {
				t.Fatal(err)
			}
			test(t, a)
		})
	})
}

// account is an engine on an empty sandbox, for tests that read no messages.
type account struct {
	*sandbox.Sandbox
	ws *Workspace

	mu       sync.Mutex
	warnings string
}

func (a *account) filled(name string, depth int) *sandbox.Queue {
	queue := a.CreateQueue(name, sandbox.QueueOptions{})
	queue.SeedN(depth, func(int) sandbox.Message { return sandbox.Message{Body: "x"} })
	return queue
}
