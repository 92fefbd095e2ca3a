//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

// TestLiveIncident goes from peek through archive to a redrive behind a canary,
// while dead letters keep arriving, and freezes the redrive past its visibility timeout.
func TestLiveIncident(t *testing.T) {
	t.Parallel()
	const backlog, poison = 300, 60
	l := newLiveIncident(t)
	l.dead.SeedN(backlog, func(n int) sandbox.Message {
		if n%(backlog/poison) == 0 {
			return l.order(n, "BadOrder")
		}
		return l.order(n, "Timeout")
	})
	l.source.Consume(func(m sandbox.Message) error {
		if m.Attributes["ErrorCode"].StringValue == "BadOrder" {
			t.Errorf("the poison %s was redriven", m.Body)
		}
		return nil
	})
	stopFilling := l.dead.Fill(50, func(i int) sandbox.Message { return l.order(backlog+i, "Timeout") })

	var peek struct {
		Scanned int
		Filling bool
		Causes  []dlq.Cause
	}
	l.start("laptop", "peek", l.dead.Name).decode(&peek)
	bad := slices.IndexFunc(peek.Causes, func(c dlq.Cause) bool { return c.Code == "BadOrder" })
	if !peek.Filling || peek.Scanned < backlog || bad < 0 || peek.Causes[bad].Count != poison {
		t.Fatalf("peek shows %+v", peek)
	}

	place := filepath.Join(l.dir, "poison")
	archived := l.start("laptop", "archive", l.dead.Name, "--cause", peek.Causes[bad].ID, "--to", place, "--yes").result()
	if !archived.Complete || archived.Outcomes != (dlq.Outcomes{Archived: poison}) {
		t.Fatalf("archive gave %+v", archived)
	}

	covered, redrive := l.redrivePastCanary()
	l.freeze(redrive)
	if arrived := len(l.source.Arrivals()); arrived >= len(covered) {
		t.Fatalf("the freeze came too late: %d have arrived", arrived)
	}
	l.thaw(redrive)
	result := redrive.result()
	if result.Canary != dlq.CanaryPassed || !result.Complete || !result.Filling || result.Bounced > 0 {
		t.Errorf("redrive gave %+v", result)
	}
	for _, m := range l.dead.Messages() {
		if covered[m.ID] {
			t.Fatalf("%s was there before the run, and is left by %+v", m.Body, result)
		}
	}

	total := backlog + stopFilling()
	if rest := l.start("laptop", "redrive", l.dead.Name, "--rate", "max", "--yes").result(); !rest.Complete || l.dead.Len() > 0 {
		t.Errorf("%d dead letters are left by %+v", l.dead.Len(), rest)
	}
	times := l.timesArrived()
	kept, err := archive.Open(t.Context(), archive.Options{Place: place})
	l.must(err)
	for m, err := range kept.Messages(t.Context()) {
		l.must(err)
		times[m.Body]++
	}
	for n := range total {
		if body := l.order(n, "").Body; times[body] != 1 {
			t.Errorf("%s arrived or was archived %d times", body, times[body])
		}
	}
}

// redrivePastCanary returns a redrive that is sending behind its canary, and the IDs that were visible before it.
// An overloaded machine can cost a run its lease during the watch, so it tries again as a responder would.
func (l *liveIncident) redrivePastCanary() (covered map[string]bool, _ *invocation) {
	for attempt := 1; ; attempt++ {
		covered, before := map[string]bool{}, len(l.source.Arrivals())
		for _, m := range l.dead.Messages() {
			covered[m.ID] = !m.Hidden
		}
		redrive := l.start("laptop", "redrive", l.dead.Name, "--canary", "10", "--rate", "150", "--visibility", "3s", "--yes")
		l.until("the canary's verdict", func() bool { return redrive.ended() || len(l.source.Arrivals()) >= before+50 })
		if !redrive.ended() {
			return covered, redrive
		}
		if result := redrive.result(); result.Canary != dlq.CanaryUnchecked || attempt == 3 {
			l.t.Fatalf("redrive gave %+v", result)
		}
	}
}

// TestFrozenRunSendsNothingFromMemory lets someone else drain the queue while a redrive is frozen.
func TestFrozenRunSendsNothingFromMemory(t *testing.T) {
	t.Parallel()
	const backlog = 600
	shared := []string{"--ledger", "dynamodb://ledger"}
	for name, c := range map[string]struct {
		moveTask bool
		flags    []string
	}{
		"a move task":                    {moveTask: true},
		"a machine with its own ledger":  {},
		"a machine with the same ledger": {flags: shared},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLiveIncident(t)
			ids := l.dead.SeedN(backlog, func(n int) sandbox.Message { return l.order(n, "Timeout") })
			if c.flags != nil {
				_, err := idempotency.CreateTable(t.Context(), idempotency.TableOptions{AWS: l.sb.Config(), Table: "ledger"})
				l.must(err)
			}
			redrive := func(machine string, flags ...string) *invocation {
				return l.start(machine, slices.Concat([]string{"redrive", l.dead.Name, "--yes"}, flags, c.flags)...)
			}
			frozen := redrive("laptop", "--rate", "100", "--visibility", "2s")
			l.until("100 arrivals", func() bool { return len(l.source.Arrivals()) >= 100 })
			l.freeze(frozen)
			var other dlq.Result
			if c.moveTask {
				l.must(l.dead.StartMove(500))
				l.until("the move task", func() bool { return l.dead.Len() == 0 })
			} else {
				other = redrive("desktop", "--rate", "max", "--visibility", "10s").result()
			}
			l.thaw(frozen)
			result := frozen.result()

			// Only a send that was under way at the freeze is beyond saving, and only from those who bypass the ledger.
			times := l.timesArrived()
			for n, id := range ids {
				body, most := l.order(n, "").Body, 1
				if c.flags == nil && slices.Contains(result.Exposed, id) {
					most++
				}
				if times[body] < 1 || times[body] > most {
					t.Fatalf("%s arrived %d times\nfrozen: %+v\nother: %+v", body, times[body], result, other)
				}
			}
			if len(result.Exposed) > 100 || l.dead.Len() > 0 {
				t.Errorf("%d dead letters are left by %+v", l.dead.Len(), result)
			}
		})
	}
}

// liveIncident is a queue pair on a loopback port, with 20 ms a call. A message that fails is back in a second.
type liveIncident struct {
	t            *testing.T
	sb           *sandbox.Sandbox
	source, dead *sandbox.Queue
	dir          string
}

func newLiveIncident(t *testing.T) *liveIncident {
	l := &liveIncident{t: t, sb: sandbox.New(), dir: t.TempDir()}
	t.Cleanup(l.sb.Close)
	l.sb.SetConditions(sandbox.Conditions{Latency: 20 * time.Millisecond})
	l.source, l.dead = l.sb.CreatePair("orders")
	l.source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 1 })
	_, err := l.sb.Listen()
	l.must(err)
	return l
}

func (l *liveIncident) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *liveIncident) order(n int, errorCode string) sandbox.Message {
	return sandbox.Message{Body: fmt.Sprintf(`{"order":%d}`, n), Attributes: sandbox.Text("ErrorCode", errorCode), SourceARN: l.source.ARN}
}

func (l *liveIncident) timesArrived() map[string]int {
	times := map[string]int{}
	for _, m := range l.source.Arrivals() {
		times[m.Body]++
	}
	return times
}

// livePatience is far more than any step takes. It ends only a test that would hang.
const livePatience = 2 * time.Minute

func (l *liveIncident) until(what string, reached func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(livePatience); !reached(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// freeze returns once all that the process held has been visible for half a second.
func (l *liveIncident) freeze(i *invocation) {
	l.must(i.command.Process.Signal(syscall.SIGSTOP))
	l.until("the visibility timeout", func() bool { return l.dead.InFlight() == 0 })
	time.Sleep(500 * time.Millisecond)
	l.until("the last calls' visibility timeout", func() bool { return l.dead.InFlight() == 0 })
}

func (l *liveIncident) thaw(i *invocation) { l.must(i.command.Process.Signal(syscall.SIGCONT)) }

// invocation is one process of the binary.
type invocation struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr strings.Builder
	done           chan struct{}
}

// start runs undlq with --json, on a machine that has a home and so a state folder of its own.
func (l *liveIncident) start(machine string, args ...string) *invocation {
	ctx, cancel := context.WithTimeout(l.t.Context(), livePatience)
	i := &invocation{t: l.t, command: exec.CommandContext(ctx, "undlq", append(slices.Clip(args), "--json")...), done: make(chan struct{})}
	i.command.Env = append(l.sb.Env(), "HOME="+filepath.Join(l.dir, machine))
	i.command.Dir, i.command.Stdout, i.command.Stderr = l.dir, &i.stdout, &i.stderr
	l.t.Cleanup(cancel)
	l.must(i.command.Start())
	go func() {
		defer close(i.done)
		_ = i.command.Wait() // The exit code is read from ProcessState.
	}()
	l.t.Cleanup(func() { <-i.done })
	return i
}

func (i *invocation) ended() bool {
	select {
	case <-i.done:
		return true
	default:
		return false
	}
}

// decode waits for the process, and returns its exit code: 0, or 3 for work that is left.
func (i *invocation) decode(into any) (code int) {
	i.t.Helper()
	<-i.done
	code = i.command.ProcessState.ExitCode()
	if err := json.Unmarshal([]byte(i.stdout.String()), into); err != nil || (code != 0 && code != 3) {
		i.t.Fatalf("%q: %s\nstdout:\n%s\nstderr:\n%s", i.command.Args, i.command.ProcessState, &i.stdout, &i.stderr)
	}
	return code
}

func (i *invocation) result() (result dlq.Result) {
	i.t.Helper()
	if code := i.decode(&result); (code == 0) != result.OK() {
		i.t.Errorf("exit code %d for %+v", code, result)
	}
	return result
}
