package awsx

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

const (
	// idleConnections keeps a run at full speed from dialling anew for each call.
	idleConnections = 512
	// connectionBuffer lets an ordinary batch through in one system call.
	connectionBuffer = 24 << 10
	// idleTimeout is below any server's: a send on a connection that the
	// server is just closing would leave its messages in doubt.
	idleTimeout = 4 * time.Second
	dialTimeout = 10 * time.Second
	// answerTimeout leaves room for a 20-second long poll.
	answerTimeout = 45 * time.Second
	// invokeTimeout leaves room for the longest Lambda function.
	invokeTimeout = 16 * time.Minute
)

func newHTTPClient() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = dialTimeout }).
		WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = 2*idleConnections, idleConnections
			t.WriteBufferSize, t.ReadBufferSize = connectionBuffer, connectionBuffer
			t.IdleConnTimeout, t.ResponseHeaderTimeout = idleTimeout, answerTimeout
		})
}

// splitClient waits long only for a function that is running.
type splitClient struct{ quick, patient aws.HTTPClient }

func split(quick *awshttp.BuildableClient) splitClient {
	return splitClient{quick, quick.WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = invokeTimeout })}
}

func (c splitClient) Do(request *http.Request) (*http.Response, error) {
	if err := bufferSmallBody(request); err != nil {
		return nil, err
	}
	if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/invocations") {
		return c.patient.Do(request)
	}
	return c.quick.Do(request)
}

// bufferSmallBody lets the headers and the body leave in one write. The SDK
// wraps each body, and net/http sends the headers ahead of any it cannot see into.
func bufferSmallBody(request *http.Request) error {
	if request.Method != http.MethodPost || request.Body == nil || request.ContentLength <= 0 || request.ContentLength > connectionBuffer {
		return nil
	}
	body := make([]byte, request.ContentLength)
	_, err := io.ReadFull(request.Body, body)
	err = errors.Join(err, request.Body.Close())
	request.Body = io.NopCloser(bytes.NewReader(body))
	return err
}
