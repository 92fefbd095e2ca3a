package origin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/awsx"
)

// objectStore answers by the key's name, and counts the requests.
func objectStore(t *testing.T) (*awsx.Clients, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Method != http.MethodGet {
			t.Errorf("a payload was touched with %s", r.Method)
		}
		key := path.Base(r.URL.Path)
		status, code, refused := strings.Cut(key, "-")
		switch {
		case refused:
			n, _ := strconv.Atoi(status)
			w.WriteHeader(n)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
		case key == "abroad" && !strings.Contains(r.Header.Get("Authorization"), "eu-west-1"):
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			w.WriteHeader(http.StatusMovedPermanently)
		case key == "huge":
			w.Header().Set("Content-Length", strconv.Itoa(origin.MaxPayload+1))
		case key != "empty":
			fmt.Fprint(w, b64(order))
		}
	}))
	t.Cleanup(server.Close)
	return awsx.New(aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}), &requests
}

func TestFetch(t *testing.T) {
	clients, _ := objectStore(t)
	for _, c := range []struct{ key, defect, err string }{
		{key: "big"},
		{key: "abroad"},
		{key: "empty", defect: "EmptyPayload"},
		{key: "huge", defect: "PayloadTooLarge"},
		{key: "404-NoSuchKey", defect: "PayloadGone"},
		{key: "404-NoSuchBucket", defect: "PayloadGone"},
		{key: "403-AccessDenied", defect: "PayloadDenied"},
		{key: "403-InvalidObjectState", defect: "PayloadFrozen"},
		{key: "400-KMS.DisabledException", defect: "PayloadRefused"},
		{key: "400-InvalidRequest", defect: "PayloadRefused"},
		{key: "400-ExpiredToken", err: "log in again"},
		{key: "403-InvalidAccessKeyId", err: "log in again"},
		{key: "500-InternalError", err: "s3:GetObject on s3://payloads/500-InternalError"},
	} {
		t.Run(c.key, func(t *testing.T) {
			body := envelope("sns-1", strings.Replace(pointer, "big", c.key, 1), "")
			l := origin.Decode(letter(body))
			err := origin.Fetch(t.Context(), clients, l)
			if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Fatalf("error is %v, want %q", err, c.err)
			}
			defect := ""
			if l.Defect != nil {
				defect = l.Defect.Code
			}
			equal(t, "defect", defect, c.defect)
			equal(t, "body", l.Message.Body, body)
			if c.defect+c.err == "" {
				equal(t, "payload", []string{l.Payload, string(l.Message.Meta.Payload)}, []string{order, b64(order)})
			}
		})
	}
}

func TestFetchAsksOnlyForAValidUnfetchedPointer(t *testing.T) {
	clients, requests := objectStore(t)
	archived := letter(pointer)
	archived.Meta.Payload = []byte(order)
	for _, c := range []struct {
		letter  *origin.Letter
		payload bool
		defect  bool
	}{
		{letter: origin.Decode(letter(order)), payload: true},
		{letter: origin.Decode(archived), payload: true},
		{letter: origin.Decode(letter(`{"Headers":{"NServiceBus.MessageId":"n"},"Body":"","S3BodyKey":"k"}`))},
		{letter: origin.Decode(letter(strings.Replace(pointer, "payloads", "not/a bucket", 1))), defect: true},
	} {
		if err := origin.Fetch(t.Context(), clients, c.letter); err != nil {
			t.Fatal(err)
		}
		equal(t, "payload and defect", []bool{c.letter.Payload == order, c.letter.Defect != nil}, []bool{c.payload, c.defect})
	}
	equal(t, "requests", requests.Load(), 0)
}
