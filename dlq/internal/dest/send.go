package dest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/internal/awsx"
)

// sendTimeout ends a request that hangs. A function gets longer.
const sendTimeout = time.Minute

// Send makes one request and never repeats it. It returns a Receipt for each Delivery, in order.
func (d *Destination) Send(ctx context.Context, batch []*Delivery) []Receipt {
	switch {
	case len(batch) == 0:
		return nil
	case len(batch) > d.MaxBatch:
		return failAll(len(batch), fmt.Errorf("a batch of %d is more than %s takes", len(batch), d.Name), awsx.Rejected)
	case ctx.Err() != nil:
		return failAll(len(batch), ctx.Err(), awsx.Busy)
	}
	timeout := sendTimeout
	if d.Kind == Function {
		timeout = awsx.InvokeTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch d.Kind {
	case Queue:
		return d.sendMessages(ctx, batch)
	case Topic:
		return d.publish(ctx, batch)
	case Bus:
		return d.putEvents(ctx, batch)
	case Function:
		return []Receipt{d.invoke(ctx, batch[0])}
	default:
		return []Receipt{d.post(ctx, batch[0])}
	}
}

func failAll(n int, err error, fate awsx.Fate) []Receipt {
	receipts := make([]Receipt, n)
	for i := range receipts {
		receipts[i] = Receipt{Err: err, Fate: fate}
	}
	return receipts
}

func (d *Destination) callFailed(n int, err error, permission string) []Receipt {
	return failAll(n, d.Clients.Fail(err, permission, d.Name), awsx.FateOf(err))
}

var errNotAnswered = errors.New("AWS's reply to the batch did not mention this message")

// entryIDs name a batch's entries by their places.
var entryIDs = [maxEntries]string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"}

// batchReply matches a batch's reply to its entries. An entry that the reply omits stays Unknown.
type batchReply struct {
	to         *Destination
	permission string
	receipts   []Receipt
}

func (d *Destination) newBatchReply(n int, permission string) batchReply {
	return batchReply{d, permission, failAll(n, errNotAnswered, awsx.Unknown)}
}

func (b batchReply) set(entryID *string, receipt Receipt) {
	if i, err := strconv.Atoi(aws.ToString(entryID)); err == nil && i >= 0 && i < len(b.receipts) {
		b.receipts[i] = receipt
	}
}

func (b batchReply) accepted(entryID, newID *string) {
	if aws.ToString(newID) != "" {
		b.set(entryID, Receipt{NewID: *newID})
	}
}

// refused records an entry that is known not to have arrived.
func (b batchReply) refused(entryID, code, text *string) {
	err := awsx.EntryError(code, text)
	fate := awsx.FateOf(err)
	if fate == awsx.Unknown {
		fate = awsx.Rejected
	}
	b.set(entryID, Receipt{Err: b.to.Clients.Fail(err, b.permission, b.to.Name), Fate: fate})
}

// unlessEmpty points at a field for the SDK, which omits only nil.
func unlessEmpty(field *string) *string {
	if *field == "" {
		return nil
	}
	return field
}
