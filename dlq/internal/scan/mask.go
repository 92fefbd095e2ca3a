package scan

import (
	"maps"
	"slices"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/redact"
)

// MaskedTitle is a cause's title without the values that it repeats from the cause's messages. The snapshot may be nil.
func (s *Snapshot) MaskedTitle(id, title string) string {
	// A title has only the words that all of a cause's errors share, but an error that
	// covers a whole batch quotes just one of its messages.
	const mostRead, mostBytes = 200, 16 << 20
	if s == nil || s.causeIndex(id) < 0 {
		return title
	}
	ids, read := s.Causes[s.causeIndex(id)].MessageIDs, 0
	for _, messageID := range ids[:min(len(ids), mostRead)] {
		i, _ := s.Find(messageID)
		letter, err := s.letter(i)
		if err != nil || read > mostBytes {
			break
		}
		title, read = MaskValues(title, letter), read+len(letter.Payload)
	}
	return title
}

// MaskValues takes out of an error's text what it repeats of a message's payload, attributes and group ID. The letter may be nil.
func MaskValues(text string, letter *origin.Letter) string {
	if letter == nil {
		return text
	}
	_, attributes := profileOf(letter)
	values := redact.Values(letter.Payload, letter.JSON)
	if letter.Failure != nil {
		// A payload can carry its own error, which is no value of the message.
		values = slices.DeleteFunc(values, func(value string) bool { return value == letter.Failure.Text || value == letter.Failure.Code })
	}
	return redact.Repeated(text, append(slices.AppendSeq(values, maps.Values(attributes)), letter.Message.GroupID()))
}
