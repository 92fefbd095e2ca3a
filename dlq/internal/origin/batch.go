package origin

import (
	"context"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

const (
	// HeavyBatches is how many heavy batches a BatchDecoder works on at once.
	HeavyBatches = 8
	// A batch is heavy if it decompresses to more than lightBytes, or has payloads to fetch.
	lightBytes = 512 << 10
	// partBytes is the Weight at which a part of a heavy batch is handed over.
	partBytes = 4 << 20
)

// BatchDecoder bounds the memory that decoding takes when many goroutines each
// have a batch. A message's size in SQS says nothing about its size decoded.
type BatchDecoder struct {
	clients *awsx.Clients
	fetches bool
	heavy   chan struct{}
}

// NewBatchDecoder uses the clients only if it is to fetch payloads from S3.
func NewBatchDecoder(clients *awsx.Clients, fetches bool) *BatchDecoder {
	return &BatchDecoder{clients: clients, fetches: fetches, heavy: make(chan struct{}, HeavyBatches)}
}

// Decode gives use the batch's letters in order, and stops at the first error. A light batch
// comes in one call. A heavy one waits for its turn, and comes in parts that are marked heavy.
func (d *BatchDecoder) Decode(ctx context.Context, batch []*message.Message, use func(letters []*Letter, heavy bool) error) error {
	if letters, light := d.decodeLight(batch); light {
		return use(letters, false)
	}
	select {
	case d.heavy <- struct{}{}:
		defer func() { <-d.heavy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var part []*Letter
	weight := 0
	for i, m := range batch {
		l := Decode(m)
		if d.fetches {
			// A copy takes the payload, which would otherwise stay in memory as long as the batch.
			l.Message = new(*m)
			if err := Fetch(ctx, d.clients, l); err != nil {
				return err
			}
		}
		if part, weight = append(part, l), weight+l.Weight(); weight >= partBytes || i == len(batch)-1 {
			if err := use(part, true); err != nil {
				return err
			}
			part, weight = nil, 0
		}
	}
	return nil
}

func (d *BatchDecoder) decodeLight(batch []*message.Message) (_ []*Letter, light bool) {
	letters, room := make([]*Letter, len(batch)), lightBytes
	for i, m := range batch {
		l := decode(m, room)
		if l.Defect == &tooLarge || d.fetches && l.Pointer != nil {
			return nil, false
		}
		letters[i], room = l, l.inflateRoom
	}
	return letters, true
}
