package dest

import (
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/repair"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// editInEvent applies the edits to attributes that go into a function's event.
func (d *Delivery) editInEvent(attributes map[string]message.Attribute) map[string]message.Attribute {
	d.inEvent = true
	return d.edit(attributes)
}

func (d *Delivery) edit(attributes map[string]message.Attribute) map[string]message.Attribute {
	d.unedited = attributes
	attributes, d.Edited = d.edits.Apply(attributes)
	return attributes
}

// AttributeDiff shows what the edits changed.
func (d *Delivery) AttributeDiff() []string {
	after, _ := d.edits.Apply(d.unedited)
	return repair.AttributeDiff(d.unedited, after)
}

// applyEdits edits the attributes of a converted Delivery, so that an edit cannot change the route.
func (r *Router) applyEdits(d *Delivery, l *origin.Letter) error {
	switch {
	case d.edits == nil:
		return nil
	case d.To.Kind == Queue || d.To.Kind == Topic:
		d.Attributes = d.edit(d.Attributes)
	case !d.inEvent && d.edits.Sets():
		return noRoute(advice.SetNoAttribute, "the %s %s receives no message attributes, so none can be set", d.To.Kind, awsx.Name(d.To.Name))
	}
	if d.Edited {
		// The ledger must not take a send with other edits for a repeat of this one.
		d.Digest = digest(d.Digest, &message.Message{Body: d.Body, MessageAttributes: d.Attributes})
	}
	if l.Envelope != nil && d.Body == l.Message.Body {
		for name := range l.Envelope.Attributes {
			if d.edits.Touches(name) {
				r.warnf("the attribute %.64q stays as it is inside the SNS envelope, which is the body; only republish edits an envelope's attributes", name)
			}
		}
	}
	for _, name := range []string{"ExtendedPayloadSize", "SQSLargePayloadSize"} {
		if _, had := l.Attributes()[name]; had && d.Edited && d.edits.Touches(name) {
			r.warnf("the edits touch the attribute %s, by which an extended client knows to fetch the payload from S3", name)
		}
	}
	return nil
}
