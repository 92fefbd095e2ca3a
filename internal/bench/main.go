// Command bench measures the built undlq against the sandbox, and prints Markdown tables.
//
//	go run ./internal/bench                       # everything but the million-message run
//	go run ./internal/bench -run scale            # that run
//	go run ./internal/bench -run speed -size 0.1  # one scenario, at a tenth of its size
//
// The sandbox runs in this process, and every job, baselines too, in another.
// Each job's end state is checked: a message that was lost, doubled or changed
// fails the run. Memory and the sandbox's CPU time are measured on Linux only,
// and the scenarios start and kill need Unix.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

// A scenario makes one table.
type scenario struct {
	name, title string
	// size is what the title counts.
	size int
	run  func(b *bench, n int) (table, error)
}

var scenarios = []scenario{
	{"speed", "Redrive and archive of %d messages", 30_000, (*bench).speed},
	{"peek", "Peek at %d messages, grouped", 100_000, (*bench).peek},
	{"logs", "Join of %d messages to a log file with 20 kB for each", 5_000, (*bench).logs},
	{"rate", "Redrive of %d messages at --rate 100", 6_000, (*bench).rate},
	{"memory", "Memory at %d messages and at a tenth of that", 200_000, (*bench).memory},
	{"large", "%d messages of 1 MiB", 1_000, (*bench).large},
	{"start", "Start-up, %d times", 50, (*bench).start},
	{"kill", "Ten kills during %d messages at --rate 500", 3_000, (*bench).kill},
	{"scale", "%d messages, and a tenth of that", 1_000_000, (*bench).scale},
}

// bench is what the scenarios share.
type bench struct {
	ctx                  context.Context
	binary, earlier, dir string
	latency              time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	b := &bench{ctx: ctx}
	names := flag.String("run", "speed,peek,logs,rate,memory,large,start,kill", "scenarios, separated by commas; the other is scale")
	size := flag.Float64("size", 1, "multiply each scenario's size by this")
	count := flag.Int("n", 0, "use this size for each scenario")
	pattern := flag.String("pattern", "", "run one baseline on the queue URLs given; the benchmark starts itself this way")
	flag.StringVar(&b.binary, "binary", "", "measure this undlq (default: build the checkout)")
	flag.StringVar(&b.earlier, "earlier", "", "in the scenario logs, also measure this undlq")
	flag.DurationVar(&b.latency, "latency", 20*time.Millisecond, "time added to each call")
	flag.Parse()
	if *pattern != "" {
		return runPattern(ctx, *pattern, flag.Arg(0), flag.Arg(1))
	}
	chosen, err := choose(*names)
	if err != nil {
		return err
	}
	if *size <= 0 || *count < 0 || flag.NArg() > 0 {
		return errors.New("-size and -n must be positive, and scenarios are named with -run")
	}
	for i, s := range chosen {
		chosen[i].size = cmp.Or(*count, max(int(float64(s.size)**size), 1))
	}
	return b.runAll(os.Stdout, chosen)
}

func choose(names string) (chosen []scenario, err error) {
	for name := range strings.SplitSeq(names, ",") {
		at := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no scenario %q; -help lists them", name)
		}
		chosen = append(chosen, scenarios[at])
	}
	return chosen, nil
}

// runAll goes on after a failed scenario, and prints the rows that it did measure.
func (b *bench) runAll(out io.Writer, chosen []scenario) (err error) {
	if b.dir, err = os.MkdirTemp("", "undlq-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := b.build(); err != nil {
		return err
	}
	debug.SetGCPercent(200) // The sandbox shares the cores with what is measured.
	fmt.Fprintf(out, "%s/%s, %d cores, %s, %v added to each call.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.latency)
	for _, s := range chosen {
		fmt.Fprintf(out, "\n### "+s.title+"\n\n", s.size)
		rows, failure := s.run(b, s.size)
		rows.print(out)
		if failure != nil {
			fmt.Fprintln(out, "\nFAILED")
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
		}
		if b.ctx.Err() != nil {
			break
		}
	}
	return err
}

func (b *bench) build() error {
	if b.binary != "" {
		return nil
	}
	b.binary = filepath.Join(b.dir, "undlq")
	if runtime.GOOS == "windows" {
		b.binary += ".exe"
	}
	if output, err := exec.CommandContext(b.ctx, "go", "build", "-o", b.binary, "github.com/undlq/undlq").CombinedOutput(); err != nil {
		return fmt.Errorf("building undlq failed; run the benchmark in its checkout, or pass -binary: %w\n%s", err, output)
	}
	return nil
}

// table is a heading and rows.
type table [][]string

func (t table) print(out io.Writer) {
	for i, row := range t {
		fmt.Fprintln(out, "| "+strings.Join(row, " | ")+" |")
		if i == 0 {
			fmt.Fprintln(out, "|---"+strings.Repeat("|---:", len(row)-1)+"|")
		}
	}
}
