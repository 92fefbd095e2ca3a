package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// A series is jobs that run one after another on the same n dead letters.
type series struct {
	n, size int
	jobs    []job
}

func on(n, size int, jobs ...job) series { return series{max(n, 1), size, jobs} }

// measureAll gives each series a trial of its own. A failure ends only its series.
func (b *bench) measureAll(all ...series) (ms measures, err error) {
	for _, s := range all {
		if b.ctx.Err() != nil {
			return ms, errors.Join(err, b.ctx.Err())
		}
		err = errors.Join(err, b.withTrial(s.n, s.size, func(t *trial) error {
			for _, j := range s.jobs {
				m, err := t.run(j)
				if err != nil {
					return err
				}
				ms = append(ms, m)
			}
			return nil
		}))
	}
	return ms, err
}

// speed gives the baselines about ten seconds of work, as their pace does not change with size.
func (b *bench) speed(n int) (table, error) {
	ms, err := b.measureAll(on(min(n, 1_500), kib, serial), on(min(n, 12_000), kib, eightClients), on(n, kib, redriveQueue), on(n, kib, archiveQueue))
	return ms.table(ms.speedAgainst(serial), ms.speedAgainst(eightClients)), err
}

func (b *bench) peek(n int) (table, error) {
	ms, err := b.measureAll(on(min(n, 5_000), kib, receiveLoop), on(n, kib, peekQueue))
	return ms.table(ms.speedAgainst(receiveLoop)), err
}

func (b *bench) memory(n int) (table, error) {
	ms, err := b.measureAll(on(n/10, kib, redriveQueue), on(n, kib, redriveQueue), on(n/10, kib, archiveQueue), on(n, kib, archiveQueue))
	return ms.table(ms.memoryGrowth()), err
}

func (ms measures) memoryGrowth() column {
	return ms.againstSmallest("Memory ×", func(m measure) float64 { return float64(m.peakBytes) })
}

func (b *bench) large(n int) (table, error) {
	ms, err := b.measureAll(on(n, mib, peekQueue, redriveQueue), on(n, mib, archiveQueue, redriveArchive))
	return ms.table(), err
}

func (b *bench) scale(n int) (table, error) {
	throughArchive := []job{archiveQueue, peekArchive, redriveArchive}
	ms, err := b.measureAll(on(n/10, kib, throughArchive...), on(n, kib, throughArchive...), on(n/10, kib, redriveQueue), on(n, kib, redriveQueue))
	return ms.table(ms.againstSmallest("Time ×", func(m measure) float64 { return m.took.Seconds() }), ms.memoryGrowth()), err
}

// rate times the arrivals at the destination, from the first to the last.
func (b *bench) rate(n int) (rows table, err error) {
	const asked = 100
	paced := job{"`redrive --rate 100`", []string{"redrive", "orders-dlq", "--rate", strconv.Itoa(asked), "--yes"}, (*trial).allRedriven}
	err = b.withTrial(n, kib, func(t *trial) error {
		m, err := t.run(paced)
		if err != nil {
			return err
		}
		span := t.times[n-1].Sub(t.times[0]).Seconds()
		achieved := float64(n-1) / span
		rows = table{
			{"Job", "Seconds", "Messages/s", "Off by", "Busiest second", "Requests/message"},
			{
				paced.name, fmt.Sprintf("%.2f", span), fmt.Sprintf("%.2f", achieved), fmt.Sprintf("%+.2f%%", 100*(achieved/asked-1)),
				strconv.Itoa(busiestSecond(t.times)), fmt.Sprintf("%.3f", float64(m.requests)/float64(n)),
			},
		}
		return nil
	})
	return rows, err
}

// busiestSecond is the most of these sorted times that fall within one second, wherever it starts.
func busiestSecond(times []time.Time) (most int) {
	first := 0
	for last, at := range times {
		for at.Sub(times[first]) >= time.Second {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
