package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/internal/sandbox"
)

const (
	caller       = "bench"
	archivePlace = "s3://archive/bench"
	kib, mib     = 1 << 10, 1 << 20
)

// trial is a fresh sandbox with a full dead-letter queue, and a fresh state folder.
type trial struct {
	*bench
	n            int
	sb           *sandbox.Sandbox
	source, dead *sandbox.Queue
	letters      *letters
	arrived      *tally
	// times are when each message reached the source queue. They are written under the sandbox's lock.
	times []time.Time
	state string
}

// withTrial runs work on n dead letters of the given size.
func (b *bench) withTrial(n, size int, work func(*trial) error) (err error) {
	t := &trial{bench: b, n: n, sb: sandbox.New(), letters: newLetters(n)}
	defer t.sb.Close()
	if t.state, err = os.MkdirTemp(b.dir, "state-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.state)) }()
	t.arrived = t.letters.tally()
	t.source, t.dead = t.sb.CreatePair("orders")
	t.source.Update(func(o *sandbox.QueueOptions) {
		o.Sink = func(m sandbox.Message) {
			t.times = append(t.times, m.ArrivedAt)
			t.arrived.add(m.Body, m.Attributes)
		}
	})
	t.dead.SeedN(n, func(i int) sandbox.Message {
		m := t.letters.make(i, size)
		m.SourceARN = t.source.ARN
		return m
	})
	t.sb.CreateBucket("archive")
	t.sb.SetConditions(sandbox.Conditions{Latency: b.latency})
	if _, err := t.sb.Listen(); err != nil {
		return err
	}
	debug.FreeOSMemory() // So that the last trial's garbage is not collected during this one.
	return work(t)
}

// command runs a program that knows only this trial's sandbox and state.
func (t *trial) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AWS_") || strings.HasPrefix(v, "UNDLQ_") })
	cmd.Env = append(append(cmd.Env, t.sb.EnvFor(caller)...), "UNDLQ_STATE_DIR="+t.state, "XDG_CONFIG_HOME="+t.state)
	return cmd
}

// A job is a command to measure, and the check of what it leaves behind.
type job struct {
	name string
	// args are undlq's. A job without them is the baseline of its name.
	args  []string
	check func(t *trial, stdout []byte) error
}

var (
	serial       = job{name: "serial", check: (*trial).allRedriven}
	eightClients = job{name: "eight clients", check: (*trial).allRedriven}
	receiveLoop  = job{name: "serial receive loop", check: (*trial).allReceived}

	redriveQueue   = job{"`redrive --rate max`", []string{"redrive", "orders-dlq", "--rate", "max", "--yes"}, (*trial).allRedriven}
	archiveQueue   = job{"`archive` to S3", []string{"archive", "orders-dlq", "--to", archivePlace, "--yes"}, (*trial).allArchived}
	peekQueue      = job{"`peek`", []string{"peek", "orders-dlq"}, (*trial).allPeekedAndReleased}
	peekArchive    = job{"`peek` at the archive", []string{"peek", archivePlace}, (*trial).allPeeked}
	redriveArchive = job{"`redrive` from the archive", []string{"redrive", archivePlace, "--rate", "max", "--yes"}, (*trial).allRedriven}
)

func (t *trial) run(j job) (measure, error) {
	cmd := t.command(t.binary, append(slices.Clone(j.args), "--json")...)
	if j.args == nil {
		self, err := os.Executable()
		if err != nil {
			return measure{}, err
		}
		cmd = t.command(self, "-pattern", j.name, t.dead.URL, t.source.URL)
	}
	t.sb.ResetCalls()
	m, stdout, err := measureCommand(cmd)
	m.job, m.messages, m.requests = j.name, t.n, t.sb.Calls()
	if err == nil {
		err = j.check(t, stdout)
	}
	if err != nil {
		return m, fmt.Errorf("%s, %d messages: %w", j.name, t.n, err)
	}
	return m, nil
}

func (t *trial) drained() error {
	if left := t.dead.Len(); left > 0 {
		return fmt.Errorf("%d messages are still in the dead-letter queue", left)
	}
	return nil
}

func (t *trial) allRedriven([]byte) error {
	return errors.Join(t.drained(), t.arrived.damage(nil).err())
}

func (t *trial) allReceived([]byte) error {
	if held := t.dead.InFlight(); held != t.n {
		return fmt.Errorf("only %d messages were received", held)
	}
	return nil
}

func (t *trial) allArchived([]byte) error {
	t.sb.SetConditions(sandbox.Conditions{})
	defer t.sb.SetConditions(sandbox.Conditions{Latency: t.latency})
	written, err := archive.Open(t.ctx, archive.Options{AWS: t.sb.Config(), Place: archivePlace})
	if err != nil {
		return err
	}
	found := t.letters.tally()
	for m, err := range written.Messages(t.ctx) {
		if err != nil {
			return err
		}
		found.add(m.Body, m.MessageAttributes)
	}
	return errors.Join(t.drained(), found.damage(nil).err())
}

func (t *trial) allPeeked(stdout []byte) error {
	var seen struct {
		Scanned int
		Causes  []struct{ Count int }
	}
	if err := json.Unmarshal(stdout, &seen); err != nil {
		return err
	}
	grouped := 0
	for _, cause := range seen.Causes {
		grouped += cause.Count
	}
	if seen.Scanned != t.n || grouped != t.n || len(seen.Causes) != min(len(failures), t.n) {
		return fmt.Errorf("it read %d messages, and put %d in %d causes; there are %d causes", seen.Scanned, grouped, len(seen.Causes), len(failures))
	}
	return nil
}

func (t *trial) allPeekedAndReleased(stdout []byte) error {
	if depth, held := t.dead.Len(), t.dead.InFlight(); depth != t.n || held > 0 {
		return fmt.Errorf("it left %d messages in the queue, %d of them hidden", depth, held)
	}
	return t.allPeeked(stdout)
}
