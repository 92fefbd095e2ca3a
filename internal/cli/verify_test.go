package cli

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/undlq/undlq/internal/sandbox"
)

func TestVerifyExitsZeroOnlyIfAllWereConsumed(t *testing.T) {
	withOrders(t, 3, func(t *testing.T, o orders) {
		o.run(exitError, "verify").says("there are no runs")
		o.source.Consume(func(sandbox.Message) error { return nil })
		o.run(exitOK, "redrive", "orders-dlq", "--yes").prints("may still fail and come back", "undlq verify 2000")
		o.run(exitIncomplete, "verify").prints("Not known yet: of 3 sent, 0 consumed, 0 bounced and 3 pending", "check again by", "--wait")
		var got struct {
			Run, Evidence                    string
			Sent, Consumed, Bounced, Pending int
		}
		o.run(exitOK, "verify", "--wait", "--json").decode(&got)
		if got.Sent != 3 || got.Consumed != 3 || got.Bounced+got.Pending != 0 || got.Evidence == "" {
			t.Errorf("%+v", got)
		}
		o.run(exitOK, "verify", got.Run).prints("All consumed: 3 of 3 sent", "orders was empty")
		o.run(exitError, "verify", "nope").says("0 runs match")
		o.run(exitUsage, "verify", "--logs", "-").says("name a file or a log group")
		o.run(exitUsage, "verify", "--join", ".[").says("--join")
	})
}

func TestVerifyFindsABouncesErrorInAFileByJoin(t *testing.T) {
	withOrders(t, 0, func(t *testing.T, o orders) {
		first := o.dead.Seed(sandbox.Message{Body: `{"seat":"window"}`, SourceARN: o.source.ARN})[0]
		o.source.Consume(func(sandbox.Message) error { return errors.New("still broken") })
		o.run(exitOK, "redrive", "orders-dlq", "--yes")
		o.run(exitIncomplete, "verify", "--wait", "--read-only").prints("Some came back", "no error was found", first+" came back to orders-dlq as", "undlq peek orders-dlq")
		logs := filepath.Join(t.TempDir(), "worker.log")
		if err := os.WriteFile(logs, []byte("ERROR seat=window SeatTaken: sold twice\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		o.run(exitIncomplete, "verify", "--logs", logs, "--join", ".seat").prints("sold twice")
		o.run(exitOK, "find", first).prints("came back as")
		o.want(1, 1)
	})
}

func TestAnyMachineVerifiesASharedRunForAll(t *testing.T) {
	withOrders(t, 3, func(t *testing.T, o orders) {
		const ledger = "--ledger=dynamodb://claims"
		poison := o.dead.Messages()[1].Body
		o.source.Consume(func(m sandbox.Message) error {
			if m.Body == poison {
				return errors.New("still broken")
			}
			return nil
		})
		o.run(exitOK, "ledger", "create", "dynamodb://claims")
		o.run(exitOK, "redrive", "orders-dlq", "--yes", ledger)
		second, third := newShell(t, o.sb.Config()), newShell(t, o.sb.Config())
		second.run(exitError, "verify").says("--ledger")
		second.run(exitIncomplete, "verify", "--wait", "--read-only", ledger).prints("2 consumed, 1 bounced")
		third.run(exitOK, "report", ledger).prints("3 not verified")
		second.run(exitIncomplete, "verify", ledger).prints("2 consumed, 1 bounced")
		third.run(exitOK, "report", ledger).prints("Not over: 1 came back", "2 consumed, 1 came back")
		o.run(exitOK, "find", o.ids[1]).prints("came back as")
		if warnings := second.run(exitOK, "runs", ledger).stderr; warnings != "" {
			t.Error(warnings)
		}
	})
}
