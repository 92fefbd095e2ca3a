package dest

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// finish completes a converted Delivery for its kind of destination, or says why the destination would refuse it.
func (r *Router) finish(d *Delivery, request Request, queueARN string) error {
	letter := request.Letter
	d.Digest = digest(d.To.Name, letter.Message)
	if err := r.applyEdits(d, letter); err != nil {
		return err
	}
	if d.To.Kind == Queue || d.To.Kind == Topic {
		r.setOrdering(d, request, queueARN)
		return r.finishMessage(d, request)
	}
	if name := r.options.DedupeAttribute; name != "" {
		r.warnf("a %s takes no message attributes, so %s is not sent to %s", d.To.Kind, name, awsx.Name(d.To.Name))
	}
	d.Attributes, d.Subject, d.GroupID = nil, "", ""
	d.Size = len(d.Body)
	switch {
	case d.To.Kind == Bus:
		if err := toBusEvent(d, letter); err != nil {
			return err
		}
	case d.To.Kind == Function && !json.Valid([]byte(d.Body)):
		return advice.Problemf(advice.FixOrArchive, "the message is not JSON, and a Lambda function takes only JSON")
	}
	return d.checkSize()
}

func (r *Router) finishMessage(d *Delivery, request Request) error {
	d.Size = message.Size(d.Body, d.Attributes)
	if d.To.Kind == Queue {
		d.Subject, d.TraceHeader = "", request.Letter.Message.TraceHeader()
	}
	if err := cmp.Or(d.checkSize(), d.checkContent()); err != nil {
		return err
	}
	if d.To.Kind == Topic {
		if err := r.setAudience(d); err != nil {
			return err
		}
	}
	return r.addDedupeAttribute(d, request)
}

// setOrdering sets the group and, for a FIFO destination, the deduplication ID.
func (r *Router) setOrdering(d *Delivery, request Request, queueARN string) {
	m := request.Letter.Message
	d.GroupID = cmp.Or(d.GroupID, m.GroupID())
	if !d.To.FIFO {
		return
	}
	if d.GroupID == "" {
		d.GroupID = hashOf(queueARN, m.ID)
		r.warnf("%s is FIFO, and some messages have no group: each gets a group of its own, so they keep no order", awsx.Name(d.To.Name))
	}
	// The message ID is part of the hash. Without it, AWS would silently drop a message
	// that came back and was sent again within five minutes.
	d.DeduplicationID = hashOf(queueARN, m.ID, d.Body, request.Salt)
}

// addDedupeAttribute adds the dedupe attribute. Where that would cause a problem, the default attribute
// is left out, but an attribute that the user asked for holds the message back.
func (r *Router) addDedupeAttribute(d *Delivery, request Request) error {
	name := r.options.DedupeAttribute
	if name == "" && r.options.Action == Republish {
		name = DefaultDedupeAttribute
	}
	if name == "" {
		return nil
	}
	if own, ok := d.Attributes[name]; ok {
		d.Mark = origin.Text(own)
		return nil
	}
	key := cmp.Or(origin.Text(request.Letter.Attributes()[name]), request.DedupeKey, hashOf(request.Letter.Message.Meta.Queue, request.Letter.Message.ID))
	marked := make(map[string]message.Attribute, len(d.Attributes)+1)
	maps.Copy(marked, d.Attributes)
	marked[name] = message.Attribute{DataType: "String", StringValue: key}
	size := message.Size(d.Body, marked)

	var problem string
	switch {
	case len(marked) > message.MaxAttributes:
		problem = "make more than 10 attributes"
	case size > d.To.maxBytes:
		problem = "make the message too large"
	case d.To.audienceChanges(d.Attributes, marked):
		problem = "change which subscriptions receive the message"
	default:
		d.Attributes, d.Size, d.Mark = marked, size, key
		return nil
	}
	if r.options.DedupeAttribute != "" {
		return noRoute(advice.DropAttribute, "the attribute %s would %s", name, problem)
	}
	r.warnf("some messages go without the attribute %s, which would %s", name, problem)
	return nil
}

func digest(destination string, m *message.Message) string {
	parts := make([]string, 0, 2+4*message.MaxAttributes)
	parts = append(parts, destination, m.Body)
	if len(m.MessageAttributes) > 0 {
		for _, name := range slices.Sorted(maps.Keys(m.MessageAttributes)) {
			a := m.MessageAttributes[name]
			parts = append(parts, name, a.DataType, a.StringValue, string(a.BinaryValue))
		}
	}
	return hashOf(parts...)
}

var hashBuffers = sync.Pool{New: func() any { return new([]byte) }}

// hashOf is part of what the ledger stores and what FIFO queues remember, so it must never change.
func hashOf(parts ...string) string {
	buffer := hashBuffers.Get().(*[]byte)
	defer hashBuffers.Put(buffer)
	*buffer = (*buffer)[:0]
	for _, part := range parts {
		*buffer = append(binary.AppendUvarint(*buffer, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(*buffer)
	return hex.EncodeToString(sum[:16])
}

func (d *Delivery) checkSize() error {
	if d.Size <= d.To.maxBytes {
		return nil
	}
	return advice.Problemf(advice.FixOrArchive, "the message is too large: %d bytes, and the %s %s takes %d (%s)",
		d.Size, d.To.Kind, awsx.Name(d.To.Name), d.To.maxBytes, d.To.limit)
}
