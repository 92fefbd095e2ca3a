package cli

import "testing"

func TestAnotherMachineResumesOnlyWithTheRunsOwnEdits(t *testing.T) {
	withOrders(t, 3, func(t *testing.T, o orders) {
		const ledger = "--ledger=dynamodb://claims"
		o.run(exitOK, "ledger", "create", "dynamodb://claims")
		allow := o.sb.Deny("sqs:SendMessage")
		o.run(exitError, "redrive", "orders-dlq", "--set-attr=by=ana", "--drop-attr=Error*", "--yes", ledger)
		allow()
		second := newShell(t, o.sb.Config())
		second.run(exitUsage, "resume", "--set-attr=by=ana", "--yes", ledger).says("these edits differ")
		second.run(exitOK, "resume", "--set-attr=by=ana", "--drop-attr=Error*", "--yes", ledger).prints("3 sent")
	})
}
