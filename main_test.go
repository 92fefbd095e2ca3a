//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"undlq": main}) }

// TestJourneys runs the scripts in testdata, each with real processes, a sandbox and a home of its own.
func TestJourneys(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir+"/home")
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			j := &journey{sandbox: sandbox.New()}
			env.Values[journeyKey{}] = j
			env.Defer(j.sandbox.Close)
			// Whatever would leave for AWS itself lands here, and fails the test.
			tripwire := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				t.Errorf("a journey tried to reach %s", r.Host)
			}))
			env.Defer(tripwire.Close)
			env.Setenv("HTTPS_PROXY", tripwire.URL)
			_, err := j.sandbox.Listen()
			env.Vars = append(env.Vars, j.sandbox.Env()...)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": step(2, exits), "json": step(2, jsonIs), "capture": step(2, capture),
			"pair": step(2, pair), "queue": step(2, queue), "depth": step(2, depth), "arrived": step(2, arrived),
			"await": step(2, await), "signal": step(1, sendSignal), "exited": step(1, exited), "calls": step(1, calls),
			"accounted": step(3, accounted), "login": step(1, login),
			"incident": step(0, incident), "placed": step(1, placed), "repair": step(2, repair),
		},
	})
}

type journeyKey struct{}

type journey struct {
	*testscript.TestScript
	sandbox   *sandbox.Sandbox
	signalled *exec.Cmd
	logins    *logins
	incident  *demo.Incident
}

// step makes a script command that takes at least this many arguments.
func step(least int, run func(j *journey, args []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("this command takes %d or more arguments, and no !", least)
		}
		j := ts.Value(journeyKey{}).(*journey)
		j.TestScript = ts
		run(j, args)
	}
}

func (j *journey) number(text string) int {
	n, err := strconv.Atoi(text)
	j.Check(err)
	return n
}

func (j *journey) queue(name string) *sandbox.Queue {
	queue := j.sandbox.Queue(name)
	if queue == nil {
		j.Fatalf("the sandbox has no queue %s", name)
	}
	return queue
}

// exits CODE PROGRAM ARG… is exec, for one exact exit code.
func exits(j *journey, args []string) {
	code := 0
	err := j.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		j.Check(err)
	}
	if code != j.number(args[0]) {
		j.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func (j *journey) field(path string) string {
	stdout := j.ReadFile("stdout")
	if !gjson.Valid(stdout) || !gjson.Parse(stdout).IsObject() {
		j.Fatalf("stdout is not one JSON object")
	}
	value := gjson.Get(stdout, path)
	if !value.Exists() {
		j.Fatalf("stdout has no %s", path)
	}
	return value.String()
}

// json PATH VALUE… checks pairs of a gjson path and its value in stdout.
func jsonIs(j *journey, args []string) {
	for pair := range slices.Chunk(args, 2) {
		if got := j.field(pair[0]); got != pair[1] {
			j.Fatalf("%s is %s, want %s", pair[0], got, pair[1])
		}
	}
}

// capture NAME PATH puts a value from stdout in a variable.
func capture(j *journey, args []string) { j.Setenv(args[0], j.field(args[1])) }

// pair NAME N makes a queue, and a dead-letter queue with N of its messages.
func pair(j *journey, args []string) {
	source, dead := j.sandbox.CreatePair(args[0])
	dead.SeedFrom(source, j.number(args[1]))
}

// queue NAME max-bytes N | key-error CODE | seed BYTES changes a queue.
func queue(j *journey, args []string) {
	switch queue := j.queue(args[0]); args[1] {
	case "max-bytes":
		queue.Update(func(o *sandbox.QueueOptions) { o.MaxMessageBytes = j.number(args[2]) })
	case "key-error":
		queue.Update(func(o *sandbox.QueueOptions) { o.KeyError = args[2] })
	case "seed":
		source := j.queue(strings.TrimSuffix(args[0], "-dlq"))
		queue.Seed(sandbox.Message{Body: strings.Repeat("x", j.number(args[2])), SourceARN: source.ARN})
	default:
		j.Fatalf("unknown change %s", args[1])
	}
}

// depth QUEUE N checks that a queue has N messages, and that none is held.
func depth(j *journey, args []string) {
	if queue := j.queue(args[0]); queue.Len() != j.number(args[1]) || queue.InFlight() != 0 {
		j.Fatalf("%s has %d messages, %d of them held; want %s and 0", args[0], queue.Len(), queue.InFlight(), args[1])
	}
}

// arrived QUEUE N checks that N messages ever arrived, and no body twice.
func arrived(j *journey, args []string) {
	bodies := sandbox.Bodies(j.queue(args[0]).Arrivals())
	slices.Sort(bodies)
	if all, distinct := len(bodies), len(slices.Compact(bodies)); all != j.number(args[1]) || distinct != all {
		j.Fatalf("%d arrived in %s, %d of them distinct; want %s", all, args[0], distinct, args[1])
	}
}

// accounted QUEUE N ARCHIVE checks that no body arrived twice, and that each of N arrived or is in the archive.
func accounted(j *journey, args []string) {
	bodies := sandbox.Bodies(j.queue(args[0]).Arrivals())
	arrived(j, []string{args[0], strconv.Itoa(len(bodies))})
	place, err := archive.Open(context.Background(), archive.Options{Place: j.MkAbs(args[2])})
	j.Check(err)
	for message, err := range place.Messages(context.Background()) {
		if errors.Is(err, archive.ErrEmpty) || errors.Is(err, fs.ErrNotExist) {
			break
		}
		j.Check(err)
		bodies = append(bodies, message.Body)
	}
	slices.Sort(bodies)
	if distinct := len(slices.Compact(bodies)); distinct != j.number(args[1]) {
		j.Fatalf("%d messages arrived or are archived, want %s", distinct, args[1])
	}
}

// calls N checks how many requests the sandbox has had.
func calls(j *journey, args []string) {
	if j.sandbox.Calls() != j.number(args[0]) {
		j.Fatalf("AWS was called: %v", j.sandbox.CallCounts())
	}
}

// await QUEUE N waits for N arrivals.
func await(j *journey, args []string) {
	j.until(fmt.Sprint(args[1], " arrivals"), func() bool { return len(j.queue(args[0]).Arrivals()) >= j.number(args[1]) })
}

func (j *journey) until(what string, reached func() bool) {
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			j.Fatalf("gave up waiting for %s", what)
		}
	}
}

// signal NAME signals the background command.
func sendSignal(j *journey, args []string) {
	signals := map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "KILL": syscall.SIGKILL}
	j.signalled = j.BackgroundCmds()[0]
	j.Check(j.signalled.Process.Signal(signals[args[0]]))
}

// exited CODE checks, after wait, how the signalled command ended.
func exited(j *journey, args []string) {
	if code := j.signalled.ProcessState.ExitCode(); code != j.number(args[0]) {
		j.Fatalf("exit code %d, want %s", code, args[0])
	}
}
