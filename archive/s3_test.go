package archive

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/internal/sandbox"
)

type s3World struct {
	*sandbox.Sandbox
	t      *testing.T
	bucket *sandbox.Bucket
	config aws.Config
}

func onS3(t *testing.T, test func(t *testing.T, w *s3World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		test(t, &s3World{sb, t, sb.CreateBucket("dlq"), sb.Config()})
	})
}

func (w *s3World) open(place string) *Archive {
	w.t.Helper()
	return must(Open(w.t.Context(), Options{AWS: w.config, Place: place}))(w.t)
}

type clientFunc func(*http.Request) (*http.Response, error)

func (f clientFunc) Do(r *http.Request) (*http.Response, error) { return f(r) }

// intercept answers in the sandbox's place whenever answer returns a response.
func (w *s3World) intercept(answer func(*http.Request) *http.Response) {
	inner := w.config.HTTPClient
	w.config.HTTPClient = clientFunc(func(r *http.Request) (*http.Response, error) {
		if response := answer(r); response != nil {
			return response, nil
		}
		return inner.Do(r)
	})
}

func refusal(status int, code string, header http.Header) *http.Response {
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader("<Error><Code>" + code + "</Code></Error>"))}
}

func (w *s3World) wantKeys(n int) {
	w.t.Helper()
	if keys := w.bucket.Keys(); len(keys) != n {
		w.t.Errorf("the bucket holds %q, want %d objects", keys, n)
	}
}

func TestS3RoundTripAcrossPagesAndPrefixes(t *testing.T) {
	onS3(t, func(t *testing.T, w *s3World) {
		w.SetConditions(sandbox.Conditions{PageSize: 2})
		a, all := w.open("s3://dlq/a b+c/INC-1/"), letters(8)
		check(t, a.Probe(t.Context()))
		var segment string
		for i := range 7 {
			segment = must(a.Write(t.Context(), all[i:i+1]))(t)
		}
		must(w.open("s3://dlq/a b+c/INC-10").Write(t.Context(), all[7:]))(t)
		if !strings.HasPrefix(segment, "s3://dlq/a b+c/INC-1/queue=orders-dlq/date=2000-01-01/") || a.Place() != "s3://dlq/a b+c/INC-1" {
			t.Errorf("segment = %s, place = %s", segment, a.Place())
		}
		w.wantKeys(8)
		wantMessages(t, a, all[:7])
		wantMessages(t, w.open(segment), all[6:7])
		wantMessages(t, w.open("s3://dlq"), all)
		_, err := readAll(t.Context(), w.open("s3://dlq/a b+c/INC"))
		wantError(t, err, "no archive segments", "s3://dlq/a b+c/INC")
	})
}

func TestS3RefusalsNameThePermissionAndThePlace(t *testing.T) {
	for _, action := range []string{"s3:PutObject", "s3:GetObject"} {
		onS3(t, func(t *testing.T, w *s3World) {
			w.Deny(action)
			a := w.open("s3://dlq/INC-1")
			wantError(t, a.Probe(t.Context()), "for "+action+"; `undlq iam`", "s3://dlq/INC-1")
			w.wantKeys(0)
			_, err := a.Write(t.Context(), letters(1))
			wantError(t, err, "for "+action+"; `undlq iam`", "s3://dlq/INC-1/queue=orders-dlq")
		})
	}
	onS3(t, func(t *testing.T, w *s3World) {
		wantError(t, w.open("s3://absent").Probe(t.Context()), "NoSuchBucket", "s3://absent")
		w.Deny("s3:DeleteObject")
		a := w.open("s3://dlq")
		check(t, a.Probe(t.Context()))
		must(a.Write(t.Context(), letters(1)))(t)
		wantMessages(t, a, letters(1))
		w.Deny("s3:ListBucket")
		_, err := readAll(t.Context(), a)
		wantError(t, err, "Ask for s3:ListBucket")
	})
}

func TestS3ReturningOtherBytesFailsTheWrite(t *testing.T) {
	for _, rewrite := range []func([]byte) []byte{
		func(body []byte) []byte { return body[:len(body)-1] },
		func([]byte) []byte { return nil },
		func([]byte) []byte { return must(encodeSegment(letters(2)))(t) },
	} {
		onS3(t, func(t *testing.T, w *s3World) {
			w.Fail("s3:GetObject", sandbox.Fault{Rewrite: rewrite})
			_, err := w.open("s3://dlq").Write(t.Context(), letters(3))
			wantError(t, err, "s3://dlq/queue=orders-dlq/", "did not match")
			w.wantKeys(0)
		})
	}
}

func TestS3RetriesEndInOneSegment(t *testing.T) {
	for _, fault := range []sandbox.Fault{
		{LoseReply: true}, {ErrAfter: sandbox.ErrInternal}, {Err: sandbox.ErrThrottled},
		{Err: &sandbox.Error{Status: http.StatusConflict, Code: "ConditionalRequestConflict"}},
	} {
		onS3(t, func(t *testing.T, w *s3World) {
			w.FailNext("s3:PutObject", 1, fault)
			a := w.open("s3://dlq")
			must(a.Write(t.Context(), letters(3)))(t)
			wantMessages(t, a, letters(3))
		})
	}
}

func TestS3ReadThatBreaksOffIsRepeated(t *testing.T) {
	onS3(t, func(t *testing.T, w *s3World) {
		breaks := readAttempts - 1
		w.intercept(func(r *http.Request) *http.Response {
			if r.Method != http.MethodGet || breaks == 0 {
				return nil
			}
			breaks--
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}
		})
		must(w.open("s3://dlq").Write(t.Context(), letters(3)))(t)
	})
}

func TestS3BucketInAnotherRegionIsFoundOnce(t *testing.T) {
	for _, regionOnEveryReply := range []bool{true, false} {
		onS3(t, func(t *testing.T, w *s3World) {
			misdirected := 0
			w.intercept(func(r *http.Request) *http.Response {
				header := http.Header{}
				if regionOnEveryReply || r.Method == http.MethodHead {
					header.Set("X-Amz-Bucket-Region", "eu-west-1")
				}
				if strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
					return nil
				}
				if r.Method != http.MethodHead {
					misdirected++
				}
				return refusal(http.StatusMovedPermanently, "PermanentRedirect", header)
			})
			a := w.open("s3://dlq")
			check(t, a.Probe(t.Context()))
			must(a.Write(t.Context(), letters(2)))(t)
			if wantMessages(t, w.open("s3://dlq"), letters(2)); misdirected != 2 {
				t.Errorf("%d requests went to the wrong region, want one for each opening", misdirected)
			}
		})
	}
}

func TestS3CompatibleStoresAreNeverOverwritten(t *testing.T) {
	const checksum, condition = "X-Amz-Checksum-Crc32", "If-None-Match"
	for _, unknown := range [][]string{nil, {checksum}, {condition}, {checksum, condition}} {
		onS3(t, func(t *testing.T, w *s3World) {
			w.config.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenSupported
			refused := 0
			w.intercept(func(r *http.Request) *http.Response {
				for _, name := range unknown {
					if r.Header.Get(name) != "" {
						refused++
						return refusal(http.StatusNotImplemented, "NotImplemented", http.Header{})
					}
				}
				return nil
			})
			a := w.open("s3://dlq")
			check(t, a.Probe(t.Context()))
			learning := refused
			must(a.Write(t.Context(), letters(2)))(t)
			if wantMessages(t, a, letters(2)); refused != learning || refused < len(unknown) {
				t.Errorf("without %v: %d refusals while probing, %d in all", unknown, learning, refused)
			}

			w.bucket.Put("taken", []byte("theirs"))
			wantError(t, a.put(t.Context(), "taken", []byte("ours")), "already exists with different")
			if data, _ := w.bucket.Get("taken"); !bytes.Equal(data, []byte("theirs")) {
				t.Errorf("without %v: the object now holds %q", unknown, data)
			}
		})
	}
}

// stalling yields nothing until its request is given up.
type stalling struct{ request *http.Request }

func (s stalling) Read([]byte) (int, error) {
	<-s.request.Context().Done()
	return 0, s.request.Context().Err()
}

func TestS3AReadBackThatStallsIsRetriedAndThenGivenUp(t *testing.T) {
	for stalls, succeeds := range map[int]bool{1: true, 100: false} {
		onS3(t, func(t *testing.T, w *s3World) {
			w.intercept(func(r *http.Request) *http.Response {
				if r.Method != http.MethodGet || stalls == 0 {
					return nil
				}
				stalls--
				half := io.MultiReader(strings.NewReader("\x1f\x8b"), stalling{r})
				return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(half)}
			})
			start := time.Now()
			_, err := w.open("s3://dlq").Write(t.Context(), letters(3))
			if (err == nil) != succeeds || time.Since(start) > time.Minute || (err != nil && !strings.Contains(err.Error(), "timed out")) {
				t.Errorf("after %s: %v", time.Since(start), err)
			}
		})
	}
}
