package dest

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/advice"
)

const (
	// maxBusBytes bounds a whole request, which must stay under 1 MB.
	maxBusBytes = 1<<20 - 1
	// timeBytes is what EventBridge counts for an entry's time.
	timeBytes = 14
)

type busEvent struct {
	source, detailType, detail string
	resources                  []string
	time                       *time.Time
}

// describeBus checks that the bus exists, as PutEvents accepts events for one that does not.
func (r *Router) describeBus(ctx context.Context, d *Destination) error {
	d.MaxBatchBytes = maxBusBytes
	d.maxBytes, d.limit = maxBusBytes, "EventBridge's limit"
	return r.checkExists(r.target.CheckBus(ctx, d.Name), d)
}

// parseBusEvent returns nil for text that is not an EventBridge event.
func parseBusEvent(text string) *busEvent {
	if !strings.Contains(text, `"detail-type"`) || !gjson.Valid(text) {
		return nil
	}
	fields := gjson.GetMany(text, "source", "detail-type", "detail", "resources", "time")
	if fields[0].Str == "" || fields[1].Str == "" || !fields[2].IsObject() {
		return nil
	}
	event := &busEvent{source: fields[0].Str, detailType: fields[1].Str, detail: fields[2].Raw}
	for _, resource := range fields[3].Array() {
		event.resources = append(event.resources, resource.String())
	}
	if at, err := time.Parse(time.RFC3339, fields[4].Str); err == nil {
		event.time = &at
	}
	return event
}

// toBusEvent finds the event in a letter, at whatever depth.
func toBusEvent(d *Delivery, l *origin.Letter) error {
	event := parseBusEvent(d.Body)
	if s := l.Schedule; s != nil && s.Source != "" {
		event = &busEvent{source: s.Source, detailType: s.DetailType, detail: cmp.Or(l.Event, "{}")}
	}
	if event == nil && l.Envelope != nil {
		event = parseBusEvent(l.Envelope.Message)
	}
	if event == nil {
		event = parseBusEvent(l.Payload)
	}
	if event == nil {
		return errors.New(`the message is not an EventBridge event; make it one with --fix '{source: "…", "detail-type": "…", detail: .}'`)
	}
	if strings.HasPrefix(event.source, "aws.") {
		return advice.Problemf(advice.NameDestination, "the event's source is %.64s, and only AWS may put such events on a bus, so the event must go to the rule's target", event.source)
	}
	d.event, d.Body, d.TraceHeader = event, event.detail, l.Message.TraceHeader()
	d.Size = timeBytes + len(event.source) + len(event.detailType) + len(event.detail) + len(strings.Join(event.resources, ""))
	return nil
}

func (d *Destination) putEvents(ctx context.Context, batch []*Delivery) []Receipt {
	const permission = "events:PutEvents"
	entries := make([]types.PutEventsRequestEntry, len(batch))
	for i, delivery := range batch {
		event := delivery.event
		entries[i] = types.PutEventsRequestEntry{
			EventBusName: &d.Name, Source: &event.source, DetailType: &event.detailType, Detail: &event.detail,
			Resources: event.resources, Time: event.time, TraceHeader: unlessEmpty(&delivery.TraceHeader),
		}
	}
	out, err := d.Clients.Events(d.region).PutEvents(ctx, &eventbridge.PutEventsInput{Entries: entries},
		func(o *eventbridge.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return d.callFailed(len(batch), err, permission)
	}
	reply := d.newBatchReply(len(batch), permission)
	if len(out.Entries) != len(batch) { // Entries are matched by place alone.
		return reply.receipts
	}
	for i, entry := range out.Entries {
		if aws.ToString(entry.ErrorCode) != "" {
			reply.refused(&entryIDs[i], entry.ErrorCode, entry.ErrorMessage)
		} else {
			reply.accepted(&entryIDs[i], entry.EventId)
		}
	}
	return reply.receipts
}
