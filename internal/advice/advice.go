// Package advice words the engine's next steps: with a flag on the command line, and with a key or a setting in the TUI.
package advice

import (
	"context"
	"fmt"
	"strings"

	"github.com/undlq/undlq/internal/safe"
)

// Step is something that a person can do next. The zero Step is none.
type Step struct{ command, screen string }

// The steps.
var (
	AllowReorder    = Step{"pass --allow-reorder to accept that", "turn on Allow reordering in the plan to accept that"}
	ArchiveEarlier  = Step{"archive the earlier message, or pass --allow-reorder", "archive the earlier message, or turn on Allow reordering in the plan"}
	ArchiveOrName   = Step{"archive it, or name a destination with --to", "archive it, or mark it with S to name a destination"}
	DropAttribute   = Step{"send it without --dedupe-attribute", "clear Dedupe attribute in the plan"}
	FixOrArchive    = Step{"fix it with --fix, or archive it", "fix it with f, or archive it"}
	LongerWatch     = Step{"say how long to wait with --watch", "set Watch in the plan"}
	NameArchive     = Step{"name a place with --archive-to (for archive, --to), or with archive_to in the config", "name a place to archive to in the plan's settings"}
	NameDestination = Step{"name a destination with --to", "mark it with S to name a destination"}
	NameTopic       = Step{"name a topic with --to", "mark it with t to name a topic"}
	PostTo          = Step{"pass --post-to URL to post it", "set Webhook URL in the plan to post it"}
	PostToAgain     = Step{"pass its URL again with --post-to", "set Webhook URL in the plan again"}
	SendEarlier     = Step{"send the earlier message too, or pass --allow-reorder", "send the earlier message too, or turn on Allow reordering in the plan"}
	SetNoAttribute  = Step{"leave out --set-attr, or name a queue with --to", "undo the attribute edit with f, or mark it with S to name a queue"}
	SettleConflict  = Step{"choose with --on-conflict send or archive", "set \"If payloads differ\" in the plan to send or archive"}
	SettleDoubt     = Step{"run again with --in-doubt resend or --in-doubt archive", "resume, and set \"If a send is unconfirmed\" to resend or archive"}
	SkipCanary      = Step{"resume with --canary 0, or with a longer --watch if it was too short", "resume with Canary set to 0, or with a longer Watch if it was too short"}
)

// Resume is the step that goes on with a run.
func Resume(run string) Step {
	return Step{fmt.Sprintf("To resume: `undlq resume %s`", run), "Press c to resume."}
}

// Join is the step that names what the logs know a message by. expression may be empty, if there is none to suggest.
func Join(expression string) Step {
	if expression == "" {
		return Step{"Name a value that is in those lines with --join JQ", "Press J to name a value that is in those lines"}
	}
	return Step{"Try " + safe.Command("--join", expression), "Press J, and try " + expression}
}

// SendTo is NameDestination with a likely queue.
func SendTo(queue string) Step {
	return Step{"if that is right, pass --to " + queue + ", or in a plan file write to: " + queue, "if that is right, mark it with S and name " + queue}
}

// WritesAttributes is the warning about a fix that was meant for the attributes.
var WritesAttributes = Problem{
	What: "the fix writes MessageAttributes into the body, since . is the payload",
	Next: Step{"to change attributes, use --set-attr and --drop-attr", "to change attributes, press ctrl+t on the repair screen"},
}

// DropFaults is the step that leaves a failure's attributes out of a send.
func DropFaults(patterns []string) Step {
	var words []string
	for _, pattern := range patterns {
		words = append(words, "--drop-attr", pattern)
	}
	return Step{"to leave them out, pass " + safe.Command(words...), "to leave them out, go back and press f, then ctrl+x"}
}

// Verify is the command that finds out what became of a run's sends.
func Verify(run string) string {
	return fmt.Sprintf("See whether they were consumed with: `undlq verify %s --wait`", run)
}

// Follow is the step after a verification that left messages pending.
func Follow(run string) Step {
	return Step{fmt.Sprintf("Follow the rest with: `undlq verify %s --wait`", run), "Press r to check again."}
}

// SeeBounces is the step that opens the queue to which messages came back.
func SeeBounces(queue string) Step {
	return Step{fmt.Sprintf("See what came back with: `undlq peek %s`", queue), fmt.Sprintf("Press o to open %s.", queue)}
}

// BounceLimit names the setting that stopped a run.
func BounceLimit(limit int) Step {
	return Step{fmt.Sprintf("--max-bounces %d", limit), fmt.Sprintf("Max bounces is %d", limit)}
}

// IsSetting reports whether the step only changes a setting, as a resume can.
func (s Step) IsSetting() bool { return s == AllowReorder || s == DropAttribute || s == PostTo }

type screenKey struct{}

// ForScreen makes the engine's calls under a context word their steps for the TUI.
func ForScreen(ctx context.Context) context.Context { return context.WithValue(ctx, screenKey{}, true) }

// In words the step for whoever made the call.
func (s Step) In(ctx context.Context) string {
	if ctx.Value(screenKey{}) != nil {
		return s.screen
	}
	return s.command
}

// GivenIn reports whether a sentence ends with the step, in either wording.
func (s Step) GivenIn(sentence string) bool {
	return strings.HasSuffix(sentence, s.command) || strings.HasSuffix(sentence, s.screen)
}

// Problem is an error with its next step.
type Problem struct {
	What string
	Next Step
}

// Problemf formats a Problem.
func Problemf(next Step, format string, args ...any) Problem {
	return Problem{What: fmt.Sprintf(format, args...), Next: next}
}

func (p Problem) Error() string { return p.In(context.Background()) }

// In words the problem and its step for whoever made the call.
func (p Problem) In(ctx context.Context) string {
	if p.Next == (Step{}) {
		return p.What
	}
	return p.What + "; " + p.Next.In(ctx)
}

// Text is an error's text. A Problem's is worded for whoever made the call.
func Text(ctx context.Context, err error) string {
	if problem, ok := err.(interface{ In(context.Context) string }); ok {
		return problem.In(ctx)
	}
	return err.Error()
}
