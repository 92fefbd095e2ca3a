// Package setting is the one table of the settings that hold for a whole plan.
// The CLI's flags, the TUI's settings panel and plan files are all made from it.
package setting

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/advice"
)

type (
	plan     = dlqtype.Plan
	proposal = dlqtype.Proposal
)

// Group says which commands take a setting. It is also the setting's heading in their help.
type Group string

// The groups.
const (
	Reading Group = "Reading" // every command that receives messages
	Acting  Group = ""        // archive and the sends
	Sending Group = "Sending" // the sends
	Repair  Group = "Repair"  // the sends
)

// Setting is one row of the table.
type Setting struct {
	// Key is the setting's name in a plan file.
	Key string
	// Label is its name in the TUI, whose panel leaves out a setting that has none.
	Label string
	Group Group
	// Help names the value in backquotes, as a flag's usage does.
	Help string
	// Default says what holds when it is not set, and Example is a value for a plan file's comment.
	Default, Example string
	// SendsOnly means that a plan that only archives has no use for it.
	SendsOnly bool
	// Resumable means that the TUI offers it on a resume.
	Resumable bool
	// when, if set, reports whether the setting can change what a proposal does.
	when func(*proposal) bool
	Value
}

// All is the table, in the order in which it is shown.
var All = []Setting{{
	Key: "dedupe_by", Label: "Dedupe by", Group: Repair, SendsOnly: true, Default: "off", Example: ".orderId",
	Help:  "send one message for each value of this `JQ`, and archive the duplicates",
	Value: text(JQ, func(p *plan) *string { return &p.DedupeBy }),
}, {
	Key: "on_conflict", Label: "If payloads differ", Group: Repair, SendsOnly: true, Resumable: true, Default: "leave",
	Help:  "the `CHOICE` for one dedupe key with two payloads: leave, send or archive",
	Value: choice(func(p *plan) *dlqtype.Choice { return &p.OnConflict }, dlqtype.ChooseLeave, dlqtype.ChooseSend, dlqtype.ChooseArchive),
	when:  func(p *proposal) bool { return p.Plan.DedupeBy != "" },
}, {
	Key: "dedupe_attribute", Label: "Dedupe attribute", Group: Repair, SendsOnly: true, Example: "undlq-dedupe-key",
	Help:  "carry the dedupe key to the consumer in the attribute of this `NAME`",
	Value: text(Text, func(p *plan) *string { return &p.DedupeAttribute }),
	when: func(p *proposal) bool {
		return p.Plan.DedupeBy+p.Plan.DedupeAttribute != "" || Does(p.Plan, dlqtype.Republish)
	},
}, {
	Key: "rate", Label: "Rate", Group: Sending, SendsOnly: true, Resumable: true, Default: dlqtype.DefaultRate.String(),
	Help:  "send `N` messages a second, or max",
	Value: value(func(p *plan) *dlqtype.Rate { return &p.Rate }, ParseRate, dlqtype.Rate.String, "10", "50", "200", "max"),
}, {
	Key: "canary", Label: "Canary", Group: Sending, SendsOnly: true, Resumable: true, Default: "10 if you confirm, else 0", Example: "10",
	Help:  "send `N` first, and the rest only if none comes back",
	Value: value(func(p *plan) *int { return &p.Canary }, parseCanary, func(n int) string { return strconv.Itoa(max(n, 0)) }),
}, {
	Key: "watch", Label: "Watch", Group: Sending, SendsOnly: true, Resumable: true, Default: "automatic", Example: "2m",
	Help:  "watch for messages that come back for this `DURATION` after the canary and the last send",
	Value: value(func(p *plan) *time.Duration { return &p.Watch }, parseWatch, time.Duration.String), when: canBounce,
}, {
	Key: "max_bounces", Label: "Max bounces", Group: Sending, SendsOnly: true, Resumable: true, Default: strconv.Itoa(dlqtype.DefaultMaxBounces),
	Help:  "stop once `N` messages have come back, or never",
	Value: value(func(p *plan) *int { return &p.MaxBounces }, parseMaxBounces, formatMaxBounces, "never"), when: canBounce,
}, {
	Key: "logs", Group: Sending, Default: "the last peek's", Example: "/ecs/SERVICE",
	Help:  "read the consumer's errors from this log group or `FILE`; repeatable",
	Value: list(func(p *plan) *[]string { return &p.Logs }),
}, {
	Key: "join", Group: Sending, Example: ".orderId",
	Help:  "look in the logs for each message's value of this `JQ`; repeatable",
	Value: list(func(p *plan) *[]string { return &p.Join }),
}, {
	Key: "in_doubt", Label: "If a send is unconfirmed", Group: Sending, SendsOnly: true, Resumable: true, Default: "leave",
	Help:  "the `CHOICE` for a message in doubt: leave, resend (may double it) or archive",
	Value: choice(func(p *plan) *dlqtype.Choice { return &p.InDoubt }, dlqtype.ChooseLeave, dlqtype.ChooseResend, dlqtype.ChooseArchive),
}, {
	Key: "allow_reorder", Label: "Allow reordering", Group: Sending, SendsOnly: true, Resumable: true,
	Help:  "let a FIFO message pass an earlier one of its group that stays behind",
	Value: toggle(func(p *plan) *bool { return &p.AllowReorder }),
	when:  func(p *proposal) bool { return !fromQueue(p) || strings.HasSuffix(p.Plan.Source, ".fifo") },
}, {
	Key: "post_to", Label: "Webhook URL", Group: Sending, SendsOnly: true, Resumable: true, Example: "https://HOST/PATH",
	Help:  "send the messages of a failed HTTP subscription to this `URL`",
	Value: text(Secret, func(p *plan) *string { return &p.PostTo }),
	when: func(p *proposal) bool {
		return p.Plan.PostTo != "" || slices.ContainsFunc(p.Steps, func(s dlqtype.Step) bool { return advice.PostTo.GivenIn(s.Note) })
	},
}, {
	Key: "to_profile", Group: Sending, SendsOnly: true, Example: "PROFILE",
	Help:  "send with the AWS profile of this `NAME`, to another account",
	Value: text(Text, func(p *plan) *string { return &p.ToProfile }),
}, {
	Key: "keep", Label: "Copy only", Help: "copy the messages, and delete nothing",
	Value: toggle(func(p *plan) *bool { return &p.Keep }), when: fromQueue,
}, {
	Key: "archive_to", Label: "Archive to", Group: Repair, Default: "the state folder", Example: "s3://BUCKET/PREFIX",
	Help:  "archive to this `PLACE`: a folder or s3://BUCKET/PREFIX",
	Value: Value{Kind: Place, Get: func(p *plan) string { return p.ArchiveTo }, Set: setArchiveTo},
	when:  func(p *proposal) bool { return Archives(p) || !p.Exact },
}, {
	Key: "sse", Label: "S3 encryption", Group: Repair, Resumable: true, Default: "the bucket's", Example: "aws:kms",
	Help:  "encrypt archives on S3 in this `MODE`: AES256, aws:kms or aws:kms:dsse",
	Value: choice(func(p *plan) *string { return &p.SSE }, "AES256", "aws:kms", "aws:kms:dsse"), when: archivesToS3,
}, {
	Key: "sse_kms_key_id", Label: "KMS key", Group: Repair, Resumable: true, Example: "KEY_ARN",
	Help:  "encrypt archives on S3 with this KMS `KEY`",
	Value: text(Text, func(p *plan) *string { return &p.SSEKMSKeyID }), when: archivesToS3,
}, {
	Key: "expect", Example: "1000", Help: "refuse if more than `N` messages are selected",
	Value: value(func(p *plan) **int { return &p.Expect }, parseExpect, func(n *int) string { return strconv.Itoa(*n) }),
}, {
	Key: "ledger", Example: "dynamodb://TABLE", Help: "share the record of sends with other machines through `dynamodb://TABLE`",
	Value: value(func(p *plan) *string { return &p.Ledger }, parseLedger, asText).of(Text),
}, {
	Key: "visibility", Group: Reading, Default: dlqtype.DefaultVisibility.String(),
	Help:  "the visibility timeout: messages stay hidden for this `DURATION` if undlq dies",
	Value: value(func(p *plan) *time.Duration { return &p.Visibility }, parseVisibility, time.Duration.String),
}, {
	Key: "force", Group: Reading, Help: "read a queue that has a consumer or a redrive policy; also send archived messages that would be skipped",
	Value: toggle(func(p *plan) *bool { return &p.Force }),
}, {
	Key: "fetch_payloads", Group: Reading, Help: "fetch the S3 objects that extended-client messages point at",
	Value: toggle(func(p *plan) *bool { return &p.FetchPayloads }),
}}

// ByKey returns a row of the table. It panics if the key is misspelt.
func ByKey(key string) Setting {
	return All[slices.IndexFunc(All, func(s Setting) bool { return s.Key == key })]
}

// Flag is the setting's name on the command line, without the dashes before it.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Key, "_", "-") }

// About is Help as plain text.
func (s Setting) About() string { return strings.ReplaceAll(s.Help, "`", "") }

// Sample is a value to show in a plan file's comment.
func (s Setting) Sample() string { return cmp.Or(s.Example, s.Default, "true") }

// Applies reports whether the setting can change what the proposal does.
func (s Setting) Applies(p *proposal) bool {
	return (!s.SendsOnly || Sends(p.Plan)) && (s.when == nil || s.when(p))
}

// Does reports whether some rule of the plan has one of these actions.
func Does(p plan, actions ...dlqtype.Action) bool {
	return slices.ContainsFunc(p.Rules, func(rule dlqtype.Rule) bool { return slices.Contains(actions, rule.Action) })
}

// Sends reports whether some rule of the plan sends messages.
func Sends(p plan) bool { return Does(p, dlqtype.Redrive, dlqtype.Republish, dlqtype.Restore) }

// CanBounce reports whether a consumer gets what the plan sends. A restore to the DLQ itself has none.
func CanBounce(p plan) bool {
	return Does(p, dlqtype.Redrive, dlqtype.Republish) ||
		slices.ContainsFunc(p.Rules, func(rule dlqtype.Rule) bool { return rule.Action == dlqtype.Restore && rule.To != "" })
}

// Archives reports whether the proposal writes to an archive, for a rule or for originals and duplicates.
func Archives(p *proposal) bool {
	return Does(p.Plan, dlqtype.Archive) || slices.ContainsFunc(p.Checks, func(c dlqtype.Check) bool { return c.Name == "archive" })
}

func canBounce(p *proposal) bool { return CanBounce(p.Plan) }

func fromQueue(p *proposal) bool { return strings.HasPrefix(p.Plan.Source, "arn:") }

func archivesToS3(p *proposal) bool {
	onS3 := func(rule dlqtype.Rule) bool { return strings.HasPrefix(rule.To, "s3://") }
	return (Archives(p) || !p.Exact) && strings.HasPrefix(p.Plan.ArchiveTo, "s3://") || slices.ContainsFunc(p.Plan.Rules, onS3)
}

// setArchiveTo also redirects the rules that only repeat the plan's old place, as those of a saved plan do.
func setArchiveTo(p *plan, place string) error {
	for i, rule := range p.Rules {
		if rule.Action == dlqtype.Archive && rule.To == p.ArchiveTo {
			p.Rules[i].To = ""
		}
	}
	p.ArchiveTo = place
	return nil
}
