package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/awsx"
)

var (
	payloadGone = Defect{Code: "PayloadGone", Unreadable: true,
		Text: "payload's S3 object is gone (404)"}
	payloadDenied = Defect{Code: "PayloadDenied", Unreadable: true,
		Text: "payload's S3 object is denied (403): reading it needs s3:GetObject"}
	payloadInColdStorage = Defect{Code: "PayloadFrozen", Unreadable: true,
		Text: "payload's S3 object is in an archive storage class; restore it first"}
	payloadRefused = Defect{Code: "PayloadRefused", Unreadable: true,
		Text: "payload's S3 object was refused, as when its key is disabled or is the sender's own"}
	payloadTooLarge = Defect{Code: "PayloadTooLarge", Unreadable: true,
		Text: fmt.Sprintf("payload's S3 object is larger than %d MiB", MaxPayload>>20)}
	badPointer = Defect{Code: "BadPointer", Unreadable: true,
		Text: "payload's S3 pointer names no valid bucket and key"}

	// The SDK would also take an access point's ARN, and call the host that it names.
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,253}[A-Za-z0-9]$`)
)

func extendedClient(l *Letter, doc gjson.Result) bool {
	place := doc
	if doc.IsArray() {
		class := doc.Get("0").Str
		if !strings.HasSuffix(class, ".PayloadS3Pointer") && !strings.HasSuffix(class, ".MessageS3Pointer") {
			return false
		}
		place = doc.Get("1")
	} else if len(existingNames(l.Attributes(), "ExtendedPayloadSize", "SQSLargePayloadSize")) == 0 {
		return false
	}
	if l.Pointer != nil || !place.Get("s3BucketName").Exists() {
		return false
	}
	l.noteLayer(ExtendedClient)
	l.Pointer = &Pointer{Bucket: place.Get("s3BucketName").Str, Key: place.Get("s3Key").Str}
	l.fact("Payload in", l.Pointer.String())
	if fetched := l.Message.Meta.Payload; fetched != nil {
		pointer := l.Payload
		l.unwrap(string(fetched), func(string) (string, error) { return pointer, nil })
	}
	return true
}

func (p *Pointer) String() string { return "s3://" + p.Bucket + "/" + p.Key }

// Fetch reads the S3 object that a letter points at into Message.Meta.Payload,
// and decodes it. An object that is gone, denied or too large is a Defect and
// no error. It does nothing for a letter without a Pointer, or one already fetched.
func Fetch(ctx context.Context, clients *awsx.Clients, l *Letter) error {
	if l.Pointer == nil || l.Pointer.Bucket == "" || l.Message.Meta.Payload != nil {
		return nil
	}
	if !bucketName.MatchString(l.Pointer.Bucket) || l.Pointer.Key == "" {
		l.Defect = &badPointer
		return nil
	}
	data, err := download(ctx, clients.S3(""), l.Pointer)
	if status := awsx.Status(err); status == http.StatusMovedPermanently || status == http.StatusBadRequest {
		if region := awsx.BucketRegion(err); region != "" {
			data, err = download(ctx, clients.S3(region), l.Pointer)
		}
	}
	if err == nil {
		l.Message.Meta.Payload = data
		*l = *Decode(l.Message)
		return nil
	}
	if defect := fetchDefect(err); defect != nil {
		l.Defect = defect
		return nil
	}
	return clients.Fail(err, "s3:GetObject", l.Pointer.String())
}

func download(ctx context.Context, client *s3.Client, p *Pointer) ([]byte, error) {
	out, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &p.Bucket, Key: &p.Key})
	if err != nil {
		return nil, err
	}
	defer func() { _ = out.Body.Close() }() // It is only read.
	if out.ContentLength != nil && *out.ContentLength > MaxPayload {
		return nil, errTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(out.Body, MaxPayload+1))
	if len(data) > MaxPayload {
		return nil, errTooLarge
	}
	return data, err
}

// fetchDefect is nil for a failure that says nothing about this message.
func fetchDefect(err error) *Defect {
	switch status := awsx.Status(err); {
	case errors.Is(err, errTooLarge):
		return &payloadTooLarge
	case awsx.IsLoginError(err), awsx.IsThrottle(err), awsx.Code(err) == "RequestTimeout":
		return nil
	case awsx.Code(err) == "InvalidObjectState":
		return &payloadInColdStorage
	case awsx.Code(err) == "InvalidBucketName", awsx.Code(err) == "KeyTooLongError":
		return &badPointer
	case status == http.StatusNotFound:
		return &payloadGone
	case status == http.StatusForbidden:
		return &payloadDenied
	case status == http.StatusBadRequest, status == http.StatusMethodNotAllowed, status == http.StatusMovedPermanently:
		return &payloadRefused
	}
	return nil
}
