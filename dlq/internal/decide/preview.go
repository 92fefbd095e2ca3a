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

// PreviewEdits is PreviewFix with the attribute edits too, which it applies to the message's own attributes.
func PreviewEdits(ctx context.Context, edits dlqtype.Edits, m *dlqtype.Message) (preview dlqtype.FixPreview) {
	if edits.Fix == "" {
		preview = previewFix(ctx, nil, origin.Decode(m))
	} else {
		preview = PreviewFix(ctx, edits.Fix, m)
	}
	attributes, err := repair.NewAttributes(edits.SetAttrs, edits.DropAttrs)
	if err != nil {
		return dlqtype.FixPreview{MessageID: m.ID, Before: preview.Before, Error: err.Error()}
	}
	after, _ := attributes.Apply(m.MessageAttributes)
	return withAttributes(preview, repair.AttributeDiff(m.MessageAttributes, after))
}

func withAttributes(preview dlqtype.FixPreview, diff []string) dlqtype.FixPreview {
	if len(diff) > 0 && preview.Error == "" {
		preview.Changed, preview.Diff = true, append(diff, preview.Diff...)
	}
	return preview
}

// previewFix takes a nil fix for none.
func previewFix(ctx context.Context, fix *jq.Program, letter *origin.Letter) dlqtype.FixPreview {
	preview := dlqtype.FixPreview{MessageID: letter.Message.ID, Before: letter.Payload}
	if fix == nil {
		preview.After = preview.Before
		return preview
	}
	result, err := repair.Apply(ctx, fix, letter)
	if err != nil {
		preview.Error = err.Error()
		return preview
	}
	preview.After, preview.Changed, preview.BreaksSignature = result.Payload, result.Changed, result.BreaksSignature
	if result.Changed {
		preview.Diff, preview.Dropped = repair.Diff(preview.Before, preview.After), repair.Dropped(preview.Before, preview.After)
		preview.WritesAttributes = repair.WritesAttributes(preview.Before, preview.After)
	}
	return preview
}

// ReplaceWith returns a Fix whose result is exactly this payload, byte for byte, whatever the message held.
func ReplaceWith(payload string) string { return jq.Verbatim(payload) }
