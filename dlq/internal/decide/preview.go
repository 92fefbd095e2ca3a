package decide

import (
	"context"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/repair"
)

// PreviewFix shows what a Rule's Fix would do to a message.
func PreviewFix(ctx context.Context, fix string, m *dlqtype.Message) dlqtype.FixPreview {
	letter := origin.Decode(m)
	program, err := jq.Compile(fix)
	if err != nil {
		return dlqtype.FixPreview{MessageID: m.ID, Before: letter.Payload, Error: err.Error()}
	}
	return previewFix(ctx, program, letter)
}

func previewFix(ctx context.Context, fix *jq.Program, letter *origin.Letter) dlqtype.FixPreview {
	preview := dlqtype.FixPreview{MessageID: letter.Message.ID, Before: letter.Payload}
	result, err := repair.Apply(ctx, fix, letter)
	if err != nil {
		preview.Error = err.Error()
		return preview
	}
	preview.After, preview.Changed, preview.BreaksSignature = result.Payload, result.Changed, result.BreaksSignature
	if result.Changed {
		preview.Diff, preview.Dropped = repair.Diff(preview.Before, preview.After), repair.Dropped(preview.Before, preview.After)
	}
	return preview
}

// ReplaceWith returns a Fix whose result is exactly this payload, byte for byte, whatever the message held.
func ReplaceWith(payload string) string { return jq.Verbatim(payload) }
