package awsx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// InvokeTimeout outlasts the longest timeout that a Lambda function can have, 30 minutes.
const InvokeTimeout = 31 * time.Minute

const (
	// answerTimeout leaves room for a 20-second long poll.
	answerTimeout = 45 * time.Second
	// stallTimeout is the longest silence in the middle of a reply.
	stallTimeout = 15 * time.Second
	// downloadPerByte and uploadPerByte are the slowest transfers that go on: 1 and 16 KiB a second.
	downloadPerByte = time.Second / (1 << 10)
	uploadPerByte   = time.Second / (16 << 10)
	// maxReplyBytes holds ten of SQS's largest messages, however they are escaped.
	maxReplyBytes = 64 << 20
)

var errReplyTooLarge = fmt.Errorf("the reply is over %d MiB, more than AWS ever sends; check the endpoint and any proxy", maxReplyBytes>>20)

// timeoutError is one that the SDK retries.
type timeoutError string

func (e timeoutError) Error() string { return string(e) }
func (timeoutError) Timeout() bool   { return true }

const (
	errNoAnswer timeoutError = "timed out waiting for an answer"
	errStalled  timeoutError = "timed out in the middle of the reply"
)

// exchange is the middleware next to the wire. It bounds one attempt of a call, and
// notes whether the attempt got a connection. It works with any HTTP client.
type exchange struct{}

func addExchange(stack *middleware.Stack) error {
	if _, added := stack.Deserialize.Get(exchange{}.ID()); added {
		return nil
	}
	return stack.Deserialize.Add(exchange{}, middleware.After)
}

func (exchange) ID() string { return "undlq.exchange" }

func (exchange) HandleDeserialize(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
	middleware.DeserializeOutput, middleware.Metadata, error,
) {
	request, ok := in.Request.(*smithyhttp.Request)
	if !ok {
		return next.HandleDeserialize(ctx, in)
	}
	operation, timeout := middleware.GetOperationName(ctx), answerTimeout
	if operation == "Invoke" {
		timeout = InvokeTimeout
	}
	ctx, cancel := context.WithCancelCause(ctx)
	// The wait for a connection is the dialer's to bound.
	unanswered := time.AfterFunc(timeout, func() { cancel(errNoAnswer) })
	unanswered.Stop()
	var dialled, connected, answered atomic.Bool
	wait := func(d time.Duration) {
		if unanswered.Reset(d); answered.Load() { // A reply can overtake the end of its request.
			unanswered.Stop()
		}
	}
	upload := time.Duration(max(request.ContentLength, 0)) * uploadPerByte
	out, metadata, err := next.HandleDeserialize(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:      func(string) { dialled.Store(true) },
		GotConn:      func(httptrace.GotConnInfo) { connected.Store(true); wait(timeout + upload) },
		WroteRequest: func(httptrace.WroteRequestInfo) { wait(timeout) },
	}), in)
	answered.Store(true)
	unanswered.Stop()

	if response, ok := out.RawResponse.(*smithyhttp.Response); ok && err == nil && response.Body != nil {
		// The SDK reads every other reply into memory.
		streamed := operation == "GetObject" && response.StatusCode < http.StatusMultipleChoices
		response.Body = &boundedBody{body: response.Body, ctx: ctx, cancel: cancel, streamed: streamed, timeLeft: stallTimeout}
		return out, metadata, nil
	}
	switch {
	case err != nil && dialled.Load() && !connected.Load():
		err = NeverConnected(err)
	case err != nil && errors.Is(context.Cause(ctx), errNoAnswer):
		err = &smithyhttp.RequestSendError{Err: errNoAnswer}
	}
	cancel(nil)
	return out, metadata, err
}

// boundedBody ends a reply that stalls, trickles or does not end. Only the time spent
// in Read counts, so a reader may take as long as it likes between reads.
type boundedBody struct {
	body     io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	streamed bool
	read     int64
	// timeLeft is used up by waiting and earned back by bytes.
	timeLeft time.Duration
	stalled  *time.Timer
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if !b.streamed && b.read > maxReplyBytes {
		b.cancel(errReplyTooLarge)
		return 0, errReplyTooLarge
	}
	start := time.Now()
	if b.stalled == nil {
		b.stalled = time.AfterFunc(b.timeLeft, func() { b.cancel(errStalled) })
	} else {
		b.stalled.Reset(b.timeLeft)
	}
	n, err := b.body.Read(p)
	b.stalled.Stop()
	b.read += int64(n)
	b.timeLeft = min(max(b.timeLeft-time.Since(start), 0)+time.Duration(n)*downloadPerByte, stallTimeout)
	if err != nil && !errors.Is(err, io.EOF) && errors.Is(context.Cause(b.ctx), errStalled) {
		err = errStalled
	}
	return n, err
}

func (b *boundedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
