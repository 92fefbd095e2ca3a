package decide

import (
	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// fingerprint is nil in the common case, a first failure that goes from queue to queue, which IDs alone can follow.
func (d Decision) fingerprint() *history.Fingerprint {
	fansOut := d.Delivery != nil && (d.Delivery.To.Kind == dest.Topic || d.Delivery.To.Kind == dest.Bus)
	if d.Letter.Kind == origin.SQS && d.Entry.Laps == 0 && !fansOut {
		return nil
	}
	fingerprint := history.FingerprintOf(d.Letter)
	fingerprint.Fixed = d.fixedPayload
	return fingerprint
}
