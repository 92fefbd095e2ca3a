package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/undlq/undlq/dlq"
)

const kills = 10

// The visibility timeout is short so that each run soon gets what the last one held.
var killedRedrive = []string{"redrive", "orders-dlq", "--rate", "500", "--visibility", "3s", "--yes", "--json"}

// kill runs one command again and again, as a responder would, and kills all runs but the last.
func (b *bench) kill(n int) (rows table, err error) {
	err = b.withTrial(n, kib, func(t *trial) error {
		killed := 0
		for i := range kills {
			// The last fifth is left for the final run, less what is in doubt by then.
			struck, err := t.killAfter((i + 1) * n * 4 / 5 / kills)
			if err != nil {
				return err
			}
			if struck {
				killed++
			}
		}
		result, err := t.finish()
		if err != nil {
			return err
		}
		stayed, unnamed := t.leftovers(result)
		d := t.arrived.damage(stayed)
		rows = table{{"Kills", "Arrived", "Lost", "Doubled", "In doubt", "In doubt, and had arrived", "Left and not named"}, nil}
		for _, count := range []int{killed, t.arrived.count(), d.lost, d.doubled, result.Outcomes.InDoubt, t.arrived.count() + stayed.count() - n + d.lost - d.doubled, unnamed} {
			rows[1] = append(rows[1], strconv.Itoa(count))
		}
		if unnamed > 0 {
			return errors.Join(d.err(), fmt.Errorf("%d messages stayed in the queue and were not named in doubt", unnamed))
		}
		return d.err()
	})
	return rows, err
}

// killAfter kills a run at a random moment soon after this many messages have
// arrived in all, and at least one from it. It reports false if the run ended first.
func (t *trial) killAfter(arrivals int) (bool, error) {
	arrivals = max(arrivals, t.arrived.count()+1)
	cmd := t.command(t.binary, killedRedrive...)
	if err := cmd.Start(); err != nil {
		return false, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for t.arrived.count() < arrivals {
		select {
		case err := <-ended:
			return false, unlessIncomplete(err)
		case <-time.After(time.Millisecond):
		}
	}
	time.Sleep(rand.N(2*t.latency + time.Millisecond))
	_ = cmd.Process.Kill() // The exit status below tells whether it struck.
	if err := <-ended; cmd.ProcessState == nil || cmd.ProcessState.Exited() {
		return false, unlessIncomplete(err)
	}
	return true, nil
}

// unlessIncomplete excuses exit code 3, which a run with messages in doubt must give.
func unlessIncomplete(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 3 {
		return nil
	}
	return err
}

func (t *trial) finish() (result dlq.Result, err error) {
	_, stdout, err := measureCommand(t.command(t.binary, killedRedrive...))
	if err := unlessIncomplete(err); err != nil {
		return result, fmt.Errorf("the last run: %w", err)
	}
	err = json.Unmarshal(stdout, &result)
	return result, err
}

// leftovers tallies what is still in the dead-letter queue, and counts what the result does not name in doubt.
func (t *trial) leftovers(result dlq.Result) (stayed *tally, unnamed int) {
	stayed = t.letters.tally()
	for _, m := range t.dead.Messages() {
		stayed.add(m.Body, m.Attributes)
		if !slices.ContainsFunc(result.Attention, func(a dlq.Attention) bool { return a.ID == m.ID && a.Outcome == dlq.InDoubt }) {
			unnamed++
		}
	}
	return stayed, unnamed
}
