package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/undlq/undlq/internal/awsx"
)

const (
	// partBytes is large so that all but a segment with huge payloads is one put.
	partBytes = 16 << 20
	// readAttempts covers a reply that breaks off midway, which the SDK does not retry.
	readAttempts = 3
)

// features says which optional parts of S3's API a store supports.
type features struct{ checksums, conditions bool }

// featureSets are tried in this order. Reading back makes up for a missing
// checksum, and random names for a missing condition.
var featureSets = []features{{true, true}, {false, true}, {true, false}, {false, false}}

// bucket is a store on S3, or on an S3-compatible service.
type bucket struct {
	clients *awsx.Clients
	name    string
	// prefix has no slash at its end.
	prefix string
	sse    encryption

	region   atomic.Pointer[string]
	features atomic.Int32
}

var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$`)
	regionName = regexp.MustCompile(`^[a-z0-9-]+$`)
)

func openBucket(config aws.Config, place string, sse encryption) (*bucket, error) {
	name, prefix, _ := strings.Cut(place[len("s3://"):], "/")
	if !bucketName.MatchString(name) {
		return nil, fmt.Errorf("%q does not name a bucket: the form is s3://BUCKET/PREFIX", place)
	}
	b := &bucket{clients: awsx.New(config), name: name, prefix: strings.Trim(prefix, "/"), sse: sse}
	// S3 in any region can tell where the bucket is.
	b.region.Store(new(cmp.Or(config.Region, "us-east-1")))
	return b, nil
}

func (b *bucket) key(name string) string { return strings.Trim(b.prefix+"/"+name, "/") }

func (b *bucket) locate(name string) string {
	return strings.TrimSuffix("s3://"+b.name+"/"+b.key(name), "/")
}

// call makes a request, again in the bucket's own region if S3 points there.
func (b *bucket) call(ctx context.Context, permission, name string, request func(*s3.Client) error) error {
	region := *b.region.Load()
	err := request(b.clients.S3(region))
	if err == nil {
		return nil
	}
	if actual := b.actualRegion(ctx, region, err); actual != region && regionName.MatchString(actual) {
		region = actual
		b.region.Store(&actual)
		if err = request(b.clients.S3(region)); err == nil {
			return nil
		}
	}
	failed := &awsx.CallError{Permission: permission, Resource: b.locate(name), Region: region, Err: err}
	if permission == "s3:PutObject" && awsx.IsDenied(err) && !awsx.IsKeyError(err) {
		failed.Advice = b.sse.denialAdvice()
	}
	return failed
}

func (b *bucket) actualRegion(ctx context.Context, asked string, err error) string {
	if region := awsx.BucketRegion(err); region != "" {
		return region
	}
	misdirected := []string{"PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"}
	if !slices.Contains(misdirected, awsx.Code(err)) {
		return asked
	}
	region, _ := manager.GetBucketRegion(ctx, b.clients.S3(asked), b.name) // If this fails too, the first error is reported.
	return cmp.Or(region, asked)
}

func (b *bucket) create(ctx context.Context, name string, data []byte) error {
	var first error
	for i := b.features.Load(); int(i) < len(featureSets); i++ {
		err := b.upload(ctx, name, data, featureSets[i])
		switch {
		case err == nil:
			b.features.Store(i)
			return nil
		case awsx.Status(err) == http.StatusPreconditionFailed:
			return errExists
		case !isUnsupported(err):
			return err
		case first == nil:
			first = err
		}
	}
	return first
}

// isUnsupported reports the ways in which S3-compatible stores refuse a checksum or a condition.
func isUnsupported(err error) bool {
	switch status := awsx.Status(err); {
	case status == http.StatusNotImplemented, status == http.StatusLengthRequired, awsx.Code(err) == "SignatureDoesNotMatch":
		return true
	case status == http.StatusBadRequest:
		return !awsx.IsLoginError(err) && !awsx.IsKeyError(err) && awsx.Code(err) != "RequestTimeout"
	}
	return false
}

//nolint:staticcheck // The successor of manager has not reached 1.0.
func (b *bucket) upload(ctx context.Context, name string, data []byte, supported features) error {
	if !supported.conditions {
		if _, err := b.read(ctx, name); err == nil {
			return errExists
		}
	}
	return b.call(ctx, "s3:PutObject", name, func(client *s3.Client) error {
		input := &s3.PutObjectInput{Bucket: &b.name, Key: new(b.key(name)), Body: bytes.NewReader(data), ContentType: new("application/gzip")}
		b.sse.apply(input)
		if supported.conditions {
			input.IfNoneMatch = new("*")
		}
		checksums := client.Options().RequestChecksumCalculation
		if !supported.checksums {
			checksums = aws.RequestChecksumCalculationWhenRequired
		}
		_, err := manager.NewUploader(client, func(u *manager.Uploader) {
			u.PartSize, u.RequestChecksumCalculation = partBytes, checksums
			u.ClientOptions = append(u.ClientOptions, func(o *s3.Options) {
				o.RequestChecksumCalculation = checksums
				o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict")
			})
		}).Upload(ctx, input)
		return err
	})
}

func (b *bucket) read(ctx context.Context, name string) (data []byte, err error) {
	err = b.call(ctx, "s3:GetObject", name, func(client *s3.Client) error {
		for attempt := 1; ; attempt++ {
			// gzip has a checksum of its own, and some stores get S3's wrong for multipart objects.
			out, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.key(name))},
				func(o *s3.Options) { o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired })
			if err != nil {
				return err
			}
			data, err = readBody(out)
			if err == nil || errors.Is(err, errTooLarge) || attempt == readAttempts {
				return err
			}
		}
	})
	return data, err
}

func readBody(out *s3.GetObjectOutput) ([]byte, error) {
	defer func() { _ = out.Body.Close() }() // It is only read.
	size := max(aws.ToInt64(out.ContentLength), 0)
	if size > maxSegmentBytes {
		return nil, errTooLarge
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := data.ReadFrom(io.LimitReader(out.Body, maxSegmentBytes))
	return data.Bytes(), err
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return b.call(ctx, "s3:DeleteObject", name, func(client *s3.Client) error {
		_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: new(b.key(name))},
			func(o *s3.Options) { o.RetryMaxAttempts = 1 })
		return err
	})
}

func (b *bucket) segments(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if isSegment(b.prefix) {
			yield("", nil)
			return
		}
		// The slash keeps INC-1 from taking in INC-10.
		under := strings.TrimPrefix(b.prefix+"/", "/")
		for token := (*string)(nil); ; {
			var page *s3.ListObjectsV2Output
			err := b.call(ctx, "s3:ListBucket", "", func(client *s3.Client) (err error) {
				page, err = client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &under, ContinuationToken: token})
				return err
			})
			if err != nil {
				yield("", err)
				return
			}
			for _, object := range page.Contents {
				if key := aws.ToString(object.Key); isSegment(key) && !yield(strings.TrimPrefix(key, under), nil) {
					return
				}
			}
			if !aws.ToBool(page.IsTruncated) {
				return
			}
			if token = page.NextContinuationToken; aws.ToString(token) == "" {
				yield("", errors.New("S3 returned part of the listing and no continuation token"))
				return
			}
		}
	}
}
