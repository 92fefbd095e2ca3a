package cli

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
)

// settings are the flags that were given, as edits to a plan. What they leave
// alone is up to the plan file, the config file and the engine, in that order.
type settings struct {
	cmd   *cobra.Command
	edits []func(*dlq.Plan)
}

func (s *settings) apply(plan *dlq.Plan) {
	for _, edit := range s.edits {
		edit(plan)
	}
}

func (s *settings) plan() (plan dlq.Plan) {
	s.apply(&plan)
	return plan
}

func setting[T any](s *settings, name, usage string, parse func(string) (T, error), set func(*dlq.Plan, T)) {
	define(s.cmd, name, usage, parse, func(value T) {
		s.edits = append(s.edits, func(plan *dlq.Plan) { set(plan, value) })
	})
}

func (s *settings) toggle(name, usage string, field func(*dlq.Plan) *bool) {
	on := s.cmd.Flags().Bool(name, false, usage)
	s.edits = append(s.edits, func(plan *dlq.Plan) {
		if s.cmd.Flags().Changed(name) {
			*field(plan) = *on
		}
	})
}

func (s *settings) text(name, usage string, field func(*dlq.Plan) *string) {
	setting(s, name, usage, verbatim, func(plan *dlq.Plan, value string) { *field(plan) = value })
}

// addScanFlags are for every command that receives messages.
func addScanFlags(cmd *cobra.Command) *settings {
	s := &settings{cmd: cmd}
	setting(s, "visibility", "how long a message stays hidden if undlq dies: a `DURATION` (default 30s)", parseVisibility,
		func(p *dlq.Plan, d time.Duration) { p.Visibility = d })
	s.toggle("force", "read a queue that has a consumer or a redrive policy; send from an archive what would be left",
		func(p *dlq.Plan) *bool { return &p.Force })
	s.toggle("fetch-payloads", "fetch the S3 objects that extended-client messages point at",
		func(p *dlq.Plan) *bool { return &p.FetchPayloads })
	suggest(cmd, "visibility")
	inSection(cmd, "Reading", "visibility", "force", "fetch-payloads")
	return s
}

func (s *settings) addActionFlags() {
	s.toggle("keep", "copy, and delete nothing", func(p *dlq.Plan) *bool { return &p.Keep })
	setting(s, "expect", "refuse if more than `N` messages are selected", atLeast(0),
		func(p *dlq.Plan, n int) { p.Expect = &n })
	s.addLedgerFlag()
}

func (s *settings) addLedgerFlag() {
	setting(s, "ledger", "share the record of sends with other machines through `dynamodb://TABLE`", afterScheme("dynamodb://"),
		func(p *dlq.Plan, table string) { p.Ledger = "dynamodb://" + table })
	suggest(s.cmd, "ledger")
}

func (s *settings) addRateFlag() {
	setting(s, "rate", "send `N` messages a second, or max (default 50)", dlq.ParseRate, func(p *dlq.Plan, r dlq.Rate) { p.Rate = r })
	suggest(s.cmd, "rate", "10", "50", "200", "max")
}

func (s *settings) addArchiveToFlag() {
	setting(s, "archive-to", "the `PLACE` for originals and duplicates: a folder or s3://BUCKET/PREFIX (default: the state folder)", verbatim, setArchiveTo)
	s.addEncryptionFlags()
}

// setArchiveTo takes along the rules that only spell out the plan's own place, as those of a saved plan do.
func setArchiveTo(plan *dlq.Plan, place string) {
	for i, rule := range plan.Rules {
		if rule.Action == dlq.Archive && rule.To == plan.ArchiveTo {
			plan.Rules[i].To = ""
		}
	}
	plan.ArchiveTo = place
}

func (s *settings) addEncryptionFlags() {
	modes := []string{"AES256", "aws:kms", "aws:kms:dsse"}
	setting(s, "sse", "encrypt archives on S3 in this `MODE`: AES256, aws:kms or aws:kms:dsse (default: the bucket's)", oneOf(modes...),
		func(p *dlq.Plan, mode string) { p.SSE = mode })
	s.text("sse-kms-key-id", "encrypt archives on S3 with this KMS `KEY`", func(p *dlq.Plan) *string { return &p.SSEKMSKeyID })
	suggest(s.cmd, "sse", modes...)
	suggest(s.cmd, "sse-kms-key-id")
}

func (s *settings) addSendFlags() {
	s.addPaceFlags()
	s.addRepairFlags()
	s.toggle("allow-reorder", "let a FIFO message pass an earlier one of its group that stays behind",
		func(p *dlq.Plan) *bool { return &p.AllowReorder })
	setting(s, "in-doubt", "the `CHOICE` for a message that may have been sent: leave (default), resend or archive",
		oneOf(dlq.ChooseLeave, dlq.ChooseResend, dlq.ChooseArchive), func(p *dlq.Plan, c dlq.Choice) { p.InDoubt = c })
	s.text("post-to", "the `URL` that takes the messages of a failed HTTP subscription", func(p *dlq.Plan) *string { return &p.PostTo })
	s.text("to-profile", "send with the AWS profile of this `NAME`, to another account", func(p *dlq.Plan) *string { return &p.ToProfile })
	suggest(s.cmd, "in-doubt", "leave", "resend", "archive")
	completeFlag(s.cmd, "to-profile", completeProfiles)
	inSection(s.cmd, "Sending", "allow-reorder", "in-doubt", "post-to", "to-profile")
}

func (s *settings) addPaceFlags() {
	s.addRateFlag()
	setting(s, "canary", "send `N` first, and the rest only if none comes back (default 10 if you confirm, else 0)", atLeast(0),
		func(p *dlq.Plan, n int) { p.Canary = cmp.Or(n, dlq.NoCanary) })
	setting(s, "watch", "watch the canary for this `DURATION`, and again after the last send (default: what a bounce takes)", parseTimeout,
		func(p *dlq.Plan, d time.Duration) { p.Watch = max(d, time.Millisecond) }) // In a plan, zero means the default.
	setting(s, "max-bounces", "stop once `N` messages have come back, or never (default 5)", parseMaxBounces,
		func(p *dlq.Plan, n int) { p.MaxBounces = n })
	suggest(s.cmd, "max-bounces", "never")
	inSection(s.cmd, "Sending", "rate", "canary", "watch", "max-bounces")
}

func parseMaxBounces(text string) (int, error) {
	if text == "never" {
		return -1, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, errors.New(`give a whole number, or "never"`)
	}
	return max(n, 1), nil // To allow no bounces is to stop at the first.
}

func (s *settings) addRepairFlags() {
	setting(s, "fix", "edit each payload with this `JQ` before it is sent; the original is archived", verbatim, setFix)
	s.text("dedupe-by", "send one message for each value of this `JQ`, and archive the duplicates", func(p *dlq.Plan) *string { return &p.DedupeBy })
	setting(s, "on-conflict", "the `CHOICE` for the same key with another payload: leave (default), send or archive",
		oneOf(dlq.ChooseLeave, dlq.ChooseSend, dlq.ChooseArchive), func(p *dlq.Plan, c dlq.Choice) { p.OnConflict = c })
	s.text("dedupe-attribute", "carry the dedupe key to the consumer in the attribute of this `NAME`", func(p *dlq.Plan) *string { return &p.DedupeAttribute })
	s.addArchiveToFlag()
	suggest(s.cmd, "on-conflict", "leave", "send", "archive")
	inSection(s.cmd, "Repair", "fix", "dedupe-by", "on-conflict", "dedupe-attribute", "archive-to", "sse", "sse-kms-key-id")
}

func setFix(plan *dlq.Plan, fix string) {
	for i, rule := range plan.Rules {
		if sends(rule) {
			plan.Rules[i].Fix = fix
		}
	}
}

func sends(rule dlq.Rule) bool { return rule.Action != dlq.Leave && rule.Action != dlq.Archive }
