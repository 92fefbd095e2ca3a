package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// logs joins n dead letters to a file with 20 kB of log for each. Its lines name message IDs, which every release can join on.
func (b *bench) logs(n int) (table, error) {
	source, log := filepath.Join(b.dir, "dead.jsonl"), filepath.Join(b.dir, "consumer.log")
	if err := writeIncident(source, log, n); err != nil {
		return nil, err
	}
	var rows measures
	earlier := job{name: "the earlier release"}
	err := b.withTrial(0, 0, func(t *trial) error {
		for _, each := range [][2]string{{earlier.name, b.earlier}, {"`peek --logs`", b.binary}} {
			if each[1] == "" {
				continue
			}
			m, stdout, err := measureCommand(t.command(each[1], "peek", source, "--logs", log, "--json"))
			m.job, m.messages = each[0], n
			if rows = append(rows, m); err != nil {
				return err
			}
			if err := allExplained(stdout, n); err != nil {
				return fmt.Errorf("%s: %w", each[0], err)
			}
		}
		return nil
	})
	return rows.table(rows.speedAgainst(earlier)), err
}

var loggedErrors = []string{"KeyError: 'currency'", "TimeoutError: the ledger did not answer", "ValueError: the date is not ISO"}

// writeIncident logs three failed attempts for each dead letter, among healthy messages.
func writeIncident(source, log string, n int) error {
	const bytesEach, attempts = 20_000, 3
	file, err := os.Create(log)
	if err != nil {
		return err
	}
	var dead strings.Builder
	out, random, at, written := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2)), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), 0
	newID := func() string {
		return fmt.Sprintf("%08x-%04x-4000-8000-%012x", random.Uint32(), random.IntN(1<<16), random.Int64N(1<<48))
	}
	attempt := func(id string, order int, outcome string) {
		request := newID()
		for _, rest := range []string{`"level":"INFO","message":"received"`, outcome} {
			at = at.Add(7 * time.Millisecond)
			size, _ := fmt.Fprintf(out, `{"timestamp":%q,%s,"service":"orders","request_id":%q,"message_id":%q,"order_id":"ord-%d"}`+"\n",
				at.Format("2006-01-02T15:04:05.000Z"), rest, request, id, order) // Flush reports a failed write.
			written += size
		}
	}
	for i := range n {
		id := newID()
		fmt.Fprintf(&dead, `{"MessageId":%q,"Body":"{\"orderId\":\"ord-%d\",\"amount\":%d}"}`+"\n", id, 1_000_000+i, random.IntN(9000))
		for try := 1; try <= attempts; try++ {
			attempt(id, 1_000_000+i, `"level":"ERROR","message":"failed","exception":"Traceback (most recent call last):\n  File \"app.py\", line 9, in run\n`+loggedErrors[i%len(loggedErrors)]+`"`)
			for written < i*bytesEach+try*bytesEach/attempts {
				attempt(newID(), 2_000_000+random.IntN(8_000_000), `"level":"INFO","message":"processed"`)
			}
		}
	}
	return errors.Join(out.Flush(), file.Close(), os.WriteFile(source, []byte(dead.String()), 0o600))
}

func allExplained(stdout []byte, n int) error {
	var seen struct {
		Causes []struct {
			Title string
			Count int
		}
	}
	if err := json.Unmarshal(stdout, &seen); err != nil {
		return err
	}
	counts := map[string]int{}
	for _, cause := range seen.Causes {
		counts[cause.Title] = cause.Count
	}
	for i, title := range loggedErrors {
		if want := (n + len(loggedErrors) - 1 - i) / len(loggedErrors); counts[title] != want {
			return fmt.Errorf("%d messages have the cause %s, and %d should", counts[title], title, want)
		}
	}
	return nil
}
