package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// measure is one job's cost, from the start of its process to the end.
type measure struct {
	job                   string
	messages, requests    int
	took, cpu, sandboxCPU time.Duration
	peakBytes             int
}

func (m measure) perSecond() float64 { return float64(m.messages) / m.took.Seconds() }

func measureCommand(cmd *exec.Cmd) (m measure, output []byte, err error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start, ownStart := time.Now(), ownCPU()
	if err := cmd.Start(); err != nil {
		return m, nil, err
	}
	ended, peak := make(chan struct{}), make(chan int)
	go func() { peak <- watchMemory(cmd.Process.Pid, ended) }()
	err = cmd.Wait()
	m.took, m.sandboxCPU = time.Since(start), ownCPU()-ownStart
	close(ended)
	m.peakBytes = <-peak
	if err != nil {
		return m, stdout.Bytes(), fmt.Errorf("%w\n%.2000s\n%s", err, &stdout, stderr.Bytes()[max(stderr.Len()-2000, 0):])
	}
	m.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return m, stdout.Bytes(), nil
}

// watchMemory reads the kernel's high-water mark of resident memory until the process ends.
// The mark that wait reports will not do: it starts at the parent's, which holds the sandbox.
func watchMemory(pid int, ended <-chan struct{}) (peakBytes int) {
	ticks := time.NewTicker(40 * time.Millisecond) // More often would take CPU from the job.
	defer ticks.Stop()
	for {
		select {
		case <-ended:
			return peakBytes
		case <-ticks.C:
			if fields := fieldsAfter(fmt.Sprintf("/proc/%d/status", pid), "VmHWM:"); len(fields) > 0 {
				kibibytes, _ := strconv.Atoi(fields[0]) // Unreadable is unmeasured.
				peakBytes = max(peakBytes, kibibytes*kib)
			}
		}
	}
}

// ownCPU is this process's user and system time, or zero where there is no /proc.
func ownCPU() (total time.Duration) {
	const userTime, tick = 11, 10 * time.Millisecond
	if fields := fieldsAfter("/proc/self/stat", ") "); len(fields) > userTime+1 {
		for _, field := range fields[userTime : userTime+2] {
			ticks, _ := strconv.Atoi(field) // Unreadable is unmeasured.
			total += time.Duration(ticks) * tick
		}
	}
	return total
}

func fieldsAfter(path, label string) []string {
	text, _ := os.ReadFile(path) // A missing file has no fields.
	_, rest, _ := strings.Cut(string(text), label)
	return strings.Fields(rest)
}

// measures are the rows of one table.
type measures []measure

// of returns the first measure of a job.
func (ms measures) of(j job) (measure, bool) {
	for _, m := range ms {
		if m.job == j.name {
			return m, true
		}
	}
	return measure{}, false
}

// A column is an extra one, which compares a row with others.
type column struct {
	heading string
	cell    func(measure) string
}

func (ms measures) speedAgainst(baseline job) column {
	return column{"× " + baseline.name, func(m measure) string {
		base, _ := ms.of(baseline)
		return ratio(m.perSecond(), base.perSecond())
	}}
}

// againstSmallest compares each row with the first row of its job.
func (ms measures) againstSmallest(heading string, value func(measure) float64) column {
	return column{heading, func(m measure) string {
		first, _ := ms.of(job{name: m.job})
		return ratio(value(m), value(first))
	}}
}

func ratio(value, base float64) string { return measured("%.2f", value/base) }

// measured shows a dash for zero and for the NaN of a missing baseline.
func measured(format string, value float64) string {
	if value > 0 {
		return fmt.Sprintf(format, value)
	}
	return "-"
}

func (ms measures) table(extra ...column) table {
	columns := append([]column{
		{"Job", func(m measure) string { return m.job }},
		{"Messages", func(m measure) string { return strconv.Itoa(m.messages) }},
		{"Seconds", func(m measure) string { return measured("%.2f", m.took.Seconds()) }},
		{"Messages/s", func(m measure) string { return measured("%.0f", m.perSecond()) }},
		{"Requests/message", func(m measure) string { return measured("%.3f", float64(m.requests)/float64(m.messages)) }},
		{"Peak MB", func(m measure) string { return measured("%.0f", float64(m.peakBytes)/1e6) }},
		{"CPU s", func(m measure) string { return measured("%.2f", m.cpu.Seconds()) }},
		{"Sandbox CPU s", func(m measure) string { return measured("%.2f", m.sandboxCPU.Seconds()) }},
	}, extra...)
	rows := make(table, len(ms)+1)
	for _, c := range columns {
		rows[0] = append(rows[0], c.heading)
		for i, m := range ms {
			rows[i+1] = append(rows[i+1], c.cell(m))
		}
	}
	return rows
}
