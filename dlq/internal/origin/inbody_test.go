package origin_test

import (
	"compress/zlib"
	"io"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/origin"
)

func TestAnErrorInTheBodyCountsOnlyBesideTheMessageThatFailed(t *testing.T) {
	for body, want := range map[string]string{
		`{"messageId":"m-1","receiptHandle":"r","body":"{}","error":"TypeError: no sku"}`:                                                               ": TypeError: no sku",
		`{"MessageId":"m-1","MD5OfBody":"0","Body":"{}","error":{"name":"RangeError","message":"too far"}}`:                                             "RangeError: too far",
		`{"original_message":{"id":1},"error_type":"KeyError","error_message":"'sku'"}`:                                                                 "KeyError: 'sku'",
		`{"record":{"receiptHandle":"r","body":"{}"},"exception":"disk full"}`:                                                                          ": disk full",
		`{"payload":{"id":1},"error":"disk full","stack":"at a (b.js:1:1)"}`:                                                                            ": disk full",
		`{"headers":{"rbs2-msg-id":"r-1","rbs2-error-details":"System.FormatException: Bad date"},"body":"e30="}`:                                       ": System.FormatException: Bad date",
		`{"headers":{"rbs2-error-details":"System.AggregateException: 5 unhandled exceptions ---> A.B: c"},"body":""}`:                                  ": A.B: c",
		`{"headers":{"rbs2-error-details":"2 unhandled exceptions ---> A.B: c ---> (Inner Exception #1) A.D: e<---"},"body":""}`:                        ": A.D: e",
		`{"headers":{"rbs2-error-details":"2 unhandled exceptions: 12/25/2026 15:24:01 +00:00: A.B: c\n12/25/2026 15:24:02 +00:00: A.D: e"},"body":""}`: ": A.D: e",
		`{"type":"payment.failed","payload":{"id":1},"error":"card declined"}`:                                                                          "",
		`{"messageId":"mail-1","body":"Dear reader","error":"mailbox full"}`:                                                                            "",
		`{"messageId":"m-1","receiptHandle":"r","body":"{}","error":null}`:                                                                              "",
	} {
		got := ""
		if failure := origin.Decode(letter(body)).Failure; failure != nil {
			got = failure.Code + ": " + failure.Text
		}
		equal(t, body, got, want)
	}
	equal(t, "Rebus's payload", origin.Decode(letter(`{"headers":{"rbs2-msg-id":"r-1"},"body":"`+b64(`{"id":1}`)+`"}`)).Payload, `{"id":1}`)
}

func TestZlibIsUnpackedAndPackedAgain(t *testing.T) {
	var packed strings.Builder
	writer := zlib.NewWriter(&packed)
	if _, err := io.WriteString(writer, `{"note":"`+strings.Repeat("long ", 100)+`"}`); err != nil || writer.Close() != nil {
		t.Fatal("cannot compress")
	}
	l := origin.Decode(letter(b64(packed.String())))
	equal(t, "layers", l.Layers, []origin.Kind{origin.Base64, origin.Zlib})
	fixed, err := l.Rewrap(`{"id":2}`)
	if err != nil || !l.JSON {
		t.Fatal(err, l.Payload)
	}
	equal(t, "the fixed payload", origin.Decode(fixed).Payload, `{"id":2}`)
	equal(t, "a cut body", origin.Decode(letter(b64(packed.String()[:packed.Len()-2]))).Defect.Code, "DamagedZlib")
	equal(t, "text with zlib's header", len(origin.Decode(letter("x^2 + y^2 = z^2")).Layers), 0)
}
