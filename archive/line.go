package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/safe"
)

// line is a Message as it is stored.
type line struct {
	ID                string               `json:"MessageId"`
	Body              *string              `json:"Body"`
	Attributes        map[string]string    `json:"Attributes,omitempty"`
	MessageAttributes map[string]Attribute `json:"MessageAttributes,omitempty"`
	Meta              lineMeta             `json:"undlq"`
}

type lineMeta struct {
	Meta
	// Exact holds the values that are not UTF-8, which JSON cannot hold, by field.
	Exact map[string][]byte `json:"exact,omitempty"`
}

const (
	exactBody      = "Body"
	exactSystem    = "Attributes."
	exactAttribute = "MessageAttributes."
)

// Marshal returns a message's archive line, without a line break. Unmarshal gives
// back the same bytes of body and attributes. The line is safe to print on a terminal.
func Marshal(m *Message) ([]byte, error) {
	var out bytes.Buffer
	out.Grow(len(m.Body) + len(m.Body)/4 + 768)
	if err := appendLine(&out, m); err != nil {
		return nil, err
	}
	return out.Bytes()[:out.Len()-1], nil
}

// appendLine writes a line and its line break.
func appendLine(out *bytes.Buffer, m *Message) error {
	exact, err := exactValues(m)
	if err != nil {
		return err
	}
	stored := line{m.ID, &m.Body, m.Attributes, m.MessageAttributes, lineMeta{m.Meta, exact}}
	stored.Meta.Version = message.FormatVersion
	start := out.Len()
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&stored); err != nil {
		return fmt.Errorf("cannot archive message %q: %w", m.ID, err)
	}
	escaped := safe.JSON(out.Bytes()[start:])
	out.Truncate(start)
	out.Write(escaped)
	if out.Len()-start > maxLineBytes {
		return fmt.Errorf("cannot archive message %q: with its payload it is over %d MiB", m.ID, maxLineBytes>>20)
	}
	return nil
}

func exactValues(m *Message) (exact map[string][]byte, err error) {
	names := m.ID != "" && utf8.ValidString(m.ID)
	keep := func(prefix, name, value string) {
		names = names && utf8.ValidString(name)
		if utf8.ValidString(value) {
			return
		}
		if exact == nil {
			exact = map[string][]byte{}
		}
		exact[prefix+name] = []byte(value)
	}
	keep(exactBody, "", m.Body)
	for name, value := range m.Attributes {
		keep(exactSystem, name, value)
	}
	for name, attribute := range m.MessageAttributes {
		keep(exactAttribute, name, attribute.StringValue)
		names = names && utf8.ValidString(attribute.DataType)
	}
	if !names {
		return nil, fmt.Errorf("cannot archive message %q: it needs an ID, and that and its attributes' names and types must be UTF-8", m.ID)
	}
	return exact, nil
}

// Unmarshal reads one archive line. The Message does not refer to data.
func Unmarshal(data []byte) (*Message, error) {
	var stored line
	if err := json.Unmarshal(data, &stored); err != nil {
		// A later format may have changed a field's type.
		if version := gjson.GetBytes(data, "undlq.version").Int(); version > message.FormatVersion {
			return nil, newerVersion(int(version))
		}
		return nil, fmt.Errorf("not an archive line: %w", err)
	}
	switch {
	case stored.Meta.Version > message.FormatVersion:
		return nil, newerVersion(stored.Meta.Version)
	case stored.Meta.Version < 1:
		return nil, errors.New("not an archive line: it has no undlq.version")
	case stored.ID == "" || stored.Body == nil:
		return nil, errors.New("not an archive line: it needs MessageId and Body")
	case !utf8.Valid(data):
		return nil, errors.New("not an archive line: it is not UTF-8")
	}
	return stored.message(), nil
}

func newerVersion(version int) error {
	return fmt.Errorf("written by a newer undlq (archive format %d; this release reads up to %d): upgrade undlq", version, message.FormatVersion)
}

func (l *line) message() *Message {
	m := &Message{ID: l.ID, Body: *l.Body, Attributes: l.Attributes, MessageAttributes: l.MessageAttributes, Meta: l.Meta.Meta}
	for field, value := range l.Meta.Exact {
		if field == exactBody {
			m.Body = string(value)
		} else if name, ok := strings.CutPrefix(field, exactSystem); ok && m.Attributes != nil {
			m.Attributes[name] = string(value)
		} else if name, ok := strings.CutPrefix(field, exactAttribute); ok && m.MessageAttributes != nil {
			attribute := m.MessageAttributes[name]
			attribute.StringValue = string(value)
			m.MessageAttributes[name] = attribute
		}
	}
	return m
}
