package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
)

func (a *app) ledgerCommand() *cobra.Command {
	return parentOf(&cobra.Command{Use: "ledger COMMAND", Short: "Set up a ledger that several machines share"}, &cobra.Command{
		Use:   "create dynamodb://TABLE",
		Short: "Create the DynamoDB table for --ledger",
		Long: `Create the DynamoDB table of a shared ledger, billed on demand and with a TTL.
If the table exists, its layout is checked.`,
		Example:           "  undlq ledger create dynamodb://undlq-ledger",
		Args:              needs("the table"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              a.createLedger,
	})
}

func (a *app) createLedger(cmd *cobra.Command, args []string) error {
	defaults, err := a.config()
	if err != nil {
		return err
	}
	if a.flags.readOnly || defaults.Defaults.ReadOnly {
		return errors.New("read-only mode: no table may be created")
	}
	table := strings.TrimPrefix(args[0], "dynamodb://")
	config, err := a.awsConfig(cmd.Context(), table)
	if err != nil {
		return err
	}
	a.err.status("waiting for the table")
	created, err := idempotency.CreateTable(cmd.Context(), idempotency.TableOptions{AWS: config, Table: table})
	if err != nil {
		return err
	}
	output := struct {
		Ledger  string `json:"ledger"`
		Created bool   `json:"created"`
	}{"dynamodb://" + table, created}
	return a.emit(output, func() {
		state := "The table was there already"
		if created {
			state = "Created the table"
		}
		a.out.linef("%s. On each machine, pass --ledger %s or put it in the config file.", state, safe.Shell(output.Ledger))
	})
}

// addLedgerFlag is for a command that reads the history.
func (a *app) addLedgerFlag(cmd *cobra.Command) *cobra.Command {
	define(cmd, "ledger", "cover the runs of every machine that shares `dynamodb://TABLE` (default: the config file's)",
		func(text string) (string, error) { return text, setting.ByKey("ledger").Set(new(dlq.Plan), text) },
		func(ledger string) { a.ledger = ledger })
	return cmd
}
