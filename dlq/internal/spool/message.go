package spool

import (
	"encoding/binary"
	"encoding/json"

	"github.com/undlq/undlq/internal/message"
)

// AppendMessage encodes a message as counted strings, which is many times quicker to read than its JSON.
func AppendMessage(out []byte, m *message.Message) []byte {
	out = appendText(appendText(out, m.ID), m.Body)
	out = binary.AppendUvarint(out, uint64(len(m.Attributes)))
	for name, value := range m.Attributes {
		out = appendText(appendText(out, name), value)
	}
	out = binary.AppendUvarint(out, uint64(len(m.MessageAttributes)))
	for name, a := range m.MessageAttributes {
		out = appendText(appendText(appendText(appendText(out, name), a.DataType), a.StringValue), a.BinaryValue)
	}
	meta := m.Meta
	out = appendText(appendText(binary.AppendUvarint(out, uint64(meta.Version)), meta.Queue), meta.Payload)
	// Only what has been archived has more to its Meta.
	if meta.Origin+meta.Cause+meta.CauseTitle+meta.Run+meta.Incident+meta.Reason+meta.Who == "" && meta.When.IsZero() && !meta.Kept {
		return out
	}
	meta.Payload = nil
	rest, _ := json.Marshal(meta) // Its time was read from JSON or a clock, so it can be written.
	return append(out, rest...)
}

func appendText[Text string | []byte](out []byte, text Text) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// Message reads a record that AppendMessage made.
func (f *File) Message(place Place) (*message.Message, error) {
	record, err := f.Read(place)
	if err != nil {
		return nil, err
	}
	d := decoder{rest: record}
	m := &message.Message{ID: string(d.bytes()), Body: string(d.bytes())}
	if n := d.count(); n > 0 {
		m.Attributes = make(map[string]string, n)
		for range n {
			name := string(d.bytes())
			m.Attributes[name] = string(d.bytes())
		}
	}
	if n := d.count(); n > 0 {
		m.MessageAttributes = make(map[string]message.Attribute, n)
		for range n {
			name := string(d.bytes())
			m.MessageAttributes[name] = message.Attribute{
				DataType: string(d.bytes()), StringValue: string(d.bytes()), BinaryValue: append([]byte(nil), d.bytes()...),
			}
		}
	}
	m.Meta = message.Meta{Version: d.count(), Queue: string(d.bytes()), Payload: append([]byte(nil), d.bytes()...)}
	if d.failed || (len(d.rest) > 0 && json.Unmarshal(d.rest, &m.Meta) != nil) {
		return nil, ErrDamaged
	}
	return m, nil
}

type decoder struct {
	rest   []byte
	failed bool
}

// count reads a number, which is never more than the bytes from there on.
func (d *decoder) count() int {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 || n > uint64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return 0
	}
	d.rest = d.rest[width:]
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.count()
	if n > len(d.rest) {
		d.rest, d.failed = nil, true
		return nil
	}
	text := d.rest[:n]
	d.rest = d.rest[n:]
	return text
}
