package awsx

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// overPipes is a library user's own configuration: net/http with no timeouts. Its
// connections are pipes to serve, so that it runs on a bubble's clock.
func overPipes(scheme string, serve func(net.Conn)) *Clients {
	return New(aws.Config{
		Region: "us-east-1", Credentials: aws.AnonymousCredentials{}, RetryMaxAttempts: 1, BaseEndpoint: new(scheme + "://127.0.0.1:9"),
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				serve(far)
				_ = far.Close()
			}()
			return near, nil
		}}},
	})
}

// replying reads a request, answers it, and keeps the connection open until the client gives up.
func replying(reply func(io.Writer)) func(net.Conn) {
	return func(conn net.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.Copy(io.Discard, request.Body)
			reply(conn)
			_, _ = io.Copy(io.Discard, conn)
		}
	}
}

func header(w io.Writer, size int) {
	_, _ = fmt.Fprintf(w, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", size)
}

func spaces(w io.Writer, size int, every time.Duration) {
	for chunk := strings.Repeat(" ", size); ; time.Sleep(every) {
		if _, err := io.WriteString(w, chunk); err != nil {
			return
		}
	}
}

func TestEveryExchangeEnds(t *testing.T) {
	for name, c := range map[string]struct {
		scheme string
		serve  func(net.Conn)
		fate   Fate
		says   string
	}{
		"failed handshake": {"https", func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)) }, Busy, "AWS cannot be reached"},
		"broken after":     {"http", func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)) }, Unknown, ""},
		"request not read": {"http", func(net.Conn) { time.Sleep(2 * time.Minute) }, Unknown, errNoAnswer.Error()},
		"no answer":        {"http", replying(func(io.Writer) {}), Unknown, errNoAnswer.Error()},
		"stalled reply":    {"http", replying(func(w io.Writer) { header(w, 100) }), Unknown, errStalled.Error()},
		"trickle":          {"http", replying(func(w io.Writer) { header(w, 1<<20); spaces(w, 1, time.Second) }), Unknown, errStalled.Error()},
		"endless reply":    {"http", replying(func(w io.Writer) { header(w, 1<<40); spaces(w, 1<<20, 0) }), Unknown, "over 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer time.Sleep(time.Hour) // The server ends.
				clients, start := overPipes(c.scheme, c.serve), time.Now()
				_, err := clients.SQS("").SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: new("q"), MessageBody: new("m")})
				if err = clients.Fail(err, "sqs:SendMessage", "q"); err == nil || time.Since(start) > time.Minute ||
					FateOf(err) != c.fate || IsUnreachable(err) != (c.fate == Busy) || !strings.Contains(err.Error(), c.says) {
					t.Errorf("after %s got the fate %d and %v", time.Since(start), FateOf(err), err)
				}
			})
		})
	}
}

func TestASendCancelledInItsHandshakeDidNotArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Hour)
		ctx, cancel := context.WithCancel(t.Context())
		clients := overPipes("https", func(net.Conn) { cancel(); time.Sleep(time.Second) })
		_, err := clients.SQS("").SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: new("q"), MessageBody: new("m")})
		if !errors.Is(err, context.Canceled) || FateOf(err) != Busy || IsUnreachable(err) {
			t.Errorf("got the fate %d and %v", FateOf(err), err)
		}
	})
}

func TestLongExchangesThatAreHealthyFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowFunction := overPipes("http", replying(func(w io.Writer) { time.Sleep(30 * time.Minute); header(w, 0) }))
		if _, err := slowFunction.Lambda("").Invoke(t.Context(), &lambda.InvokeInput{FunctionName: new("f")}); err != nil {
			t.Errorf("a 30-minute function: %v", err)
		}

		const size = maxReplyBytes + 1<<20
		slowLink := overPipes("http", replying(func(w io.Writer) { header(w, size); spaces(w, 1<<20, 5*time.Second) }))
		object, err := slowLink.S3("").GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("b"), Key: new("k")})
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour) // The reader is busy with something else.
		if n, err := io.Copy(io.Discard, object.Body); n != size || errors.Join(err, object.Body.Close()) != nil {
			t.Errorf("a large object: read %d bytes: %v", n, err)
		}
		time.Sleep(time.Minute)
	})
}

func TestABurstOfThrottlesIsRetried(t *testing.T) {
	for _, code := range []string{"RequestThrottled", "KmsThrottled", "KMS.ThrottlingException", "KMSThrottling", "Throttled"} {
		synctest.Test(t, func(t *testing.T) {
			const callers = 150
			var attempts atomic.Int32
			client := New(aws.Config{
				Region: "us-east-1", Credentials: aws.AnonymousCredentials{}, BaseEndpoint: new("http://127.0.0.1:9"),
				HTTPClient: smithyhttp.ClientDoFunc(func(*http.Request) (*http.Response, error) {
					status, body := http.StatusOK, "{}"
					if attempts.Add(1) <= callers {
						status, body = http.StatusBadRequest, `{"__type":"`+code+`"}`
					}
					time.Sleep(time.Second)
					return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
				}),
			}).SQS("")
			var calls sync.WaitGroup
			var failed atomic.Int32
			for range callers {
				calls.Go(func() {
					if _, err := client.ListQueues(t.Context(), &sqs.ListQueuesInput{}); err != nil {
						failed.Add(1)
					}
				})
			}
			if calls.Wait(); failed.Load() > 0 {
				t.Errorf("%s: %d of %d calls were given up", code, failed.Load(), callers)
			}
		})
	}
}
