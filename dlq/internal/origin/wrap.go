package origin

import (
	"errors"
	"slices"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/message"
)

// A wrapper puts back one layer around a new inner text.
type wrapper func(inner string) (string, error)

func (l *Letter) unwrap(inner string, wrap wrapper) {
	l.Payload = inner
	l.unwrapped += len(inner)
	l.wrappers = append(l.wrappers, wrap)
}

// unwrapString goes on with the text of a string in the payload.
func (l *Letter) unwrapString(member gjson.Result) {
	before, after := l.around(member)
	l.unwrap(member.Str, func(inner string) (string, error) {
		quoted, err := gojq.Marshal(inner) // Unlike encoding/json, it leaves <, > and & alone.
		return before + string(quoted) + after, err
	})
}

// unwrapValue goes on with a JSON value in the payload.
func (l *Letter) unwrapValue(member gjson.Result) {
	before, after := l.around(member)
	l.unwrap(member.Raw, func(inner string) (string, error) {
		if !validJSON(inner) {
			return "", errors.New("the new payload is not JSON, and the record around it can hold only JSON")
		}
		return before + inner + after, nil
	})
}

func (l *Letter) around(member gjson.Result) (before, after string) {
	return l.Payload[:member.Index], l.Payload[member.Index+len(member.Raw):]
}

// Fixable returns why the payload cannot be replaced, or nil if it can.
func (l *Letter) Fixable() error {
	switch {
	case l.Pointer != nil:
		return errors.New("the payload is in S3 and the message only points at it, so it cannot be fixed here; " +
			"correct the object, then send the message without a fix")
	case l.Defect != nil && l.Defect.Unreadable:
		return errors.New("the " + l.Defect.Text + ", so it cannot be fixed here")
	}
	return nil
}

// Rewrap returns a copy of the message with another payload inside the same
// wrappers, whose other bytes stay as they are.
func (l *Letter) Rewrap(payload string) (*message.Message, error) {
	if err := l.Fixable(); err != nil {
		return nil, err
	}
	for _, wrap := range slices.Backward(l.wrappers) {
		var err error
		if payload, err = wrap(payload); err != nil {
			return nil, err
		}
	}
	rewrapped := *l.Message
	rewrapped.Body = payload
	return &rewrapped, nil
}
