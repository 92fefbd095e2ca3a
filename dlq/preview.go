package dlq

import (
	"context"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/repair"
)

// PreviewFix shows what a Rule's Fix would do to a message. A fix that does
// not compile, or fails on this message, is reported in the preview's Error.
func PreviewFix(ctx context.Context, fix string, m *Message) FixPreview {
	letter := origin.Decode(m)
	program, err := jq.Compile(fix)
	if err != nil {
		return FixPreview{MessageID: m.ID, Before: letter.Payload, Error: err.Error()}
	}
	return previewFix(ctx, program, letter)
}

func previewFix(ctx context.Context, fix *jq.Program, letter *origin.Letter) FixPreview {
	preview := FixPreview{MessageID: letter.Message.ID, Before: letter.Payload}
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

// ReplaceWith returns a Fix whose result is exactly this payload, byte for
// byte, whatever the message held. It is for a message edited by hand.
func ReplaceWith(payload string) string { return jq.Verbatim(payload) }
