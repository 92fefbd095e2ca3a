package dest_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/undlq/undlq/dlq/internal/dest"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestADurableFunctionIsInvokedWithAQualifier(t *testing.T) {
	wantInvoked := func(t *testing.T, f *sandbox.Function, qualifiers ...string) {
		t.Helper()
		var got []string
		for _, invocation := range f.Invocations() {
			got = append(got, invocation.ARN[len(f.ARN):])
		}
		if !slices.Equal(got, qualifiers) {
			t.Errorf("invoked as %q, want %q", got, qualifiers)
		}
	}
	inWorld(t, "durable", func(t *testing.T, w *world) {
		f := w.CreateFunction("checkout", sandbox.FunctionOptions{Durable: true, DeadLetterARN: w.dead.ARN})
		for _, to := range []string{"", f.ARN, f.ARN + ":$LATEST", f.ARN + ":live"} {
			w.send(w.router(dest.Options{To: to}), lambdaLetter)
		}
		w.Deny("lambda:GetFunctionConfiguration")
		for _, to := range []string{"", f.ARN + ":$LATEST"} {
			w.send(w.router(dest.Options{To: to}), lambdaLetter)
		}
		wantInvoked(t, f, ":$LATEST", ":$LATEST", ":$LATEST", ":live", ":$LATEST", ":$LATEST")
	})
	inWorld(t, "others are named as the user's policy names them", func(t *testing.T, w *world) {
		f := w.CreateFunction("resize", sandbox.FunctionOptions{DeadLetterARN: w.dead.ARN, OnFailureARN: w.dead.ARN})
		w.send(w.router(dest.Options{}), lambdaLetter)
		w.send(w.router(dest.Options{}), failureRecord(f.ARN+":$LATEST", "RetriesExhausted"))
		w.send(w.router(dest.Options{To: f.ARN + ":$LATEST"}), lambdaLetter)
		wantInvoked(t, f, "", "", ":$LATEST")
	})
}

func TestACustomBussFailureRecordNeverPassesForTheEvent(t *testing.T) {
	inWorld(t, "record", func(t *testing.T, w *world) {
		const (
			bus        = "arn:aws:events:us-east-1:123456789012:event-busv2/shop/0123456789abcdefghijklmno"
			subscriber = "arn:aws:events:us-east-1:123456789012:subscriber/billing/0123456789abcdefghijklmno"
		)
		orders, parked := w.source("orders"), w.plain("parked")
		f := w.CreateFunction("bill", sandbox.FunctionOptions{})
		body := fmt.Sprintf(`{"version":"1.0","busArn":%q,"subscriberArn":%q,"targetArn":%q,"errorCode":"ACCESS_DENIED","errorMessage":"no",`+
			`"retryAttempts":4,"failedMessages":[{"eventId":"e-1"},{"eventId":"e-2"}]}`, bus, subscriber, orders.ARN)
		attributes := sandbox.Text("SUBSCRIBER_ARN", subscriber, "BUS_ARN", bus, "TARGET_ARN", orders.ARN, "ERROR_CODE", "ACCESS_DENIED", "ERROR_MESSAGE", "no")
		for _, m := range []sandbox.Message{{Body: body, Attributes: attributes}, {Body: body}} {
			l := w.letter(m)
			if l.Kind != origin.BusSubscriber || l.Failure == nil || l.Failure.Code != "ACCESS_DENIED" || !slices.Equal(l.IDs, []string{"e-1", "e-2"}) {
				t.Errorf("read as %s, with %+v and the IDs %q", l.Kind, l.Failure, l.IDs)
			}
			for _, options := range []dest.Options{{}, {To: orders.Name}, {To: f.ARN}, {Action: dest.Republish, To: w.topic("t" + fmt.Sprint(len(m.Attributes))).ARN}} {
				w.wantLeft(w.router(options), m, "does not hold the events")
			}
			if sent := w.send(w.router(dest.Options{To: parked.Name}), m); sent.Body != body {
				t.Errorf("passed on as %s", sent.Body)
			}
		}
	})
}
