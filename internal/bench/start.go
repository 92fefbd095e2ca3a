package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/creack/pty"
)

func (b *bench) start(n int) (table, error) {
	rows := table{{"`undlq --help`", "Median ms", "Slowest ms"}}
	err := b.withTrial(0, kib, func(t *trial) error {
		for _, way := range []struct {
			name string
			run  func(*exec.Cmd) ([]byte, error)
		}{{"to a pipe", (*exec.Cmd).Output}, {"on a terminal that answers nothing", onSilentTerminal}} {
			times, err := t.timeHelp(n, way.run)
			if err != nil {
				return fmt.Errorf("--help %s: %w", way.name, err)
			}
			millis := func(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1000) }
			rows = append(rows, []string{way.name, millis(times[n/2]), millis(times[n-1])})
		}
		return nil
	})
	return rows, err
}

// timeHelp returns sorted times.
func (t *trial) timeHelp(n int, run func(*exec.Cmd) ([]byte, error)) (times []time.Duration, err error) {
	for range n {
		cmd := t.command(t.binary, "--help")
		cmd.Env = append(cmd.Env, "TERM=xterm-256color") // A terminal that looks worth asking.
		start := time.Now()
		output, err := run(cmd)
		times = append(times, time.Since(start))
		if err != nil {
			return nil, err
		}
		if !bytes.Contains(output, []byte("redrive")) {
			return nil, fmt.Errorf("it printed no help: %q", output)
		}
	}
	slices.Sort(times)
	return times, nil
}

func onSilentTerminal(cmd *exec.Cmd) ([]byte, error) {
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		return nil, err
	}
	output, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
	return output, errors.Join(cmd.Wait(), terminal.Close())
}
