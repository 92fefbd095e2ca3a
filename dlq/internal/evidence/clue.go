// Package evidence picks the best thing known about each dead letter, and merges those into causes.
package evidence

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/undlq/undlq/dlq/internal/group"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/logs"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/shape"
)

// Kind is what a clue rests on.
type Kind uint8

// The kinds, best first.
const (
	Expression Kind = iota
	// Unreadable is a payload that could not be reached, which is a cause whatever else is known.
	Unreadable
	Attribute
	Record
	Logs
	// Archived is the cause that a message had when it was archived.
	Archived
	Defect
	Shape
)

func (k Kind) isError() bool { return Attribute <= k && k <= Archived }

// Clue is what one message says about its death. Many messages have the same one.
type Clue struct {
	Kind Kind
	Code string
	// Text is a masked error, a defect, a shape's signature, or an expression and its value.
	Text string
}

// IsError reports a clue that is an error, wherever it was found.
func (c Clue) IsError() bool { return c.Kind.isError() }

// YieldsToLogs reports a clue that a logged error would replace. Besides the
// lesser kinds, that is a record that says only that Lambda gave up.
func (c Clue) YieldsToLogs() bool {
	return c.Kind > Logs || (c.Kind == Record && (c.Code == "RetriesExhausted" || c.Code == "RetryAttemptsExhausted"))
}

// maxValue bounds an expression's value. A longer one is told apart by its hash.
const maxValue = 200

// Of returns a letter's best clue short of the logs. groupBy may be nil.
func Of(ctx context.Context, letter *origin.Letter, groupBy *jq.Program) Clue {
	switch defect, failure := letter.Defect, letter.Failure; {
	case defect != nil && defect.Unreadable:
		return Clue{Unreadable, defect.Code, defect.Text}
	case groupBy != nil:
		return evaluate(ctx, letter, groupBy)
	case failure != nil:
		return carried(letter)
	case archivedWithError(letter):
		return OfError(Archived, "", letter.Message.Meta.CauseTitle)
	case defect != nil:
		return Clue{Defect, defect.Code, defect.Text}
	case !letter.JSON:
		return Clue{Kind: Shape}
	}
	return Clue{Kind: Shape, Text: shape.Of(letter.Payload)}
}

// carried is the error that travels with a message. If SQS moved the message, that error
// is from an earlier death, and gives way to another that the message had when it was archived.
func carried(letter *origin.Letter) Clue {
	clue := OfError(Attribute, letter.Failure.Code, letter.Failure.Text)
	if letter.Failure.Evidence == origin.InRecord {
		clue.Kind = Record
	}
	if letter.Kind == origin.SQS && archivedWithError(letter) {
		title := letter.Message.Meta.CauseTitle
		fixed, _, _ := strings.Cut(title, "<")
		if own := errorTitle(clue.Code, clue.Text); !strings.HasPrefix(own, fixed) && !strings.HasSuffix(title, own) {
			return OfError(Archived, "", title)
		}
	}
	return clue
}

// archivedWithError tells a cause from the logs from a guess: only an error's title leads back to its ID.
func archivedWithError(letter *origin.Letter) bool {
	meta := letter.Message.Meta
	id, _, _ := strings.Cut(meta.Cause, "-") // The rest names a trial's messages.
	return id != "" && strings.HasPrefix(errorKey("", group.Identity("", meta.CauseTitle)), id)
}

func evaluate(ctx context.Context, letter *origin.Letter, groupBy *jq.Program) Clue {
	value, isNull, err := groupBy.Key(ctx, letter)
	switch {
	case errors.Is(err, jq.ErrTooSlow):
		return Clue{Expression, "ExpressionTooSlow", groupBy.String() + " ran too long"}
	case err != nil:
		return Clue{Expression, "ExpressionFailed", groupBy.String() + " failed"}
	case isNull:
		return Clue{Expression, "null", groupBy.String() + " = null"}
	case len(value) > maxValue:
		value = strings.ToValidUTF8(value[:maxValue], "") + "… " + hash(value)
	}
	errorCode := value
	if text, err := strconv.Unquote(value); err == nil {
		errorCode = text
	}
	return Clue{Expression, errorCode, groupBy.String() + " = " + value}
}

// OfError spells an error the same way wherever it was found, so that an
// attribute and a log line that say the same thing are one cause.
func OfError(kind Kind, errorCode, text string) Clue {
	errorCode, text = shortName(strings.TrimSpace(errorCode)), strings.TrimSpace(text)
	if len(errorCode) > 80 || strings.ContainsAny(errorCode, "\n") {
		errorCode, text = "", errorCode+" "+text
	}
	text = logs.Headline(text)
	name, rest, _ := strings.Cut(text, ":")
	if strings.HasPrefix(rest, ":") {
		name, rest, _ = strings.Cut(text, ": ") // Ruby's Net::ReadTimeout.
	}
	name = shortName(name)
	named := name == errorCode || (errorCode == "" && (name == "Error" || group.IsErrorName(name)))
	if named && !strings.ContainsAny(name, " =(['\"") {
		errorCode, text = name, rest
	}
	return Clue{kind, errorCode, group.Mask(text)}
}

// shortName drops a class's package, which a stack trace has and an attribute may not.
func shortName(name string) string {
	short := name[strings.LastIndexAny(name, `.\`)+1:]
	if short == "" || short[0] < 'A' || short[0] > 'Z' || strings.ContainsAny(name, " =(['\"/") {
		return name
	}
	return short
}

// hash is the key of a cause. Its ID is the start of that.
func hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// errorKey is the same whether or not the code was told apart from the text.
func errorKey(errorCode, identity string) string {
	if errorCode != "" {
		identity = group.Identity("", errorCode) + identity
	}
	return hash("error", identity)
}

func errorTitle(errorCode, text string) string {
	if errorCode == "" || text == "" {
		return errorCode + text
	}
	return errorCode + ": " + text
}

// alone is the key and title of the cause that a clue forms by itself.
func (c Clue) alone() (key, title string) {
	switch {
	case c.Kind.isError():
		return errorKey(c.Code, group.Identity(c.Code, c.Text)), errorTitle(c.Code, c.Text)
	case c.Kind == Shape:
		return hash("shape", c.Text), shape.Title(c.Text)
	}
	return hash("exact", c.Code, c.Text), c.Text
}

// Title is that of the cause that the clue forms by itself.
func (c Clue) Title() string {
	_, title := c.alone()
	return title
}
