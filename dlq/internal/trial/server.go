package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/internal/safe"
)

// emulatorPath is where Lambda's runtime emulator takes an invocation.
const emulatorPath = "/2015-03-31/functions/function/invocations"

// server is a handler that takes each message as a POST.
type server struct {
	url    *url.URL
	client *http.Client
	warn   func(string)
}

func newServer(address string, warn func(string)) (*server, error) {
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return nil, usage.Errorf("--url takes a URL that starts with http:// or https://, such as http://localhost:9000%s", emulatorPath)
	}
	host := parsed.Hostname()
	if ip := net.ParseIP(host); !ip.IsLoopback() && !ip.IsUnspecified() && !strings.HasSuffix("."+host, ".localhost") {
		warn(fmt.Sprintf("%s may not be this machine; no ledger records what a trial posts, so a redrive will deliver it again", safe.Line(host)))
	}
	return &server{url: parsed, warn: warn, client: &http.Client{
		// No proxy. A new connection each time tells a server that is down from one that a message brought down.
		Transport: &http.Transport{DisableKeepAlives: true},
		// A redirect would carry the message to a place that nobody named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (s *server) handle(ctx context.Context, input string) (reply, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.String(), strings.NewReader(input))
	if err != nil {
		return reply{}, s.unreachable(err)
	}
	request.Header.Set("User-Agent", "undlq")
	request.Header.Set("Content-Type", "text/plain; charset=utf-8")
	if origin.IsDocument(input) {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := s.client.Do(request)
	if err != nil && !connected.Load() {
		return reply{}, s.unreachable(err)
	}
	var body output
	if err == nil {
		_, err = io.Copy(&body, response.Body)
		_ = response.Body.Close() // It was only read.
	}
	if err != nil {
		return reply{exit: "the server closed the connection without a whole reply"}, nil
	}
	answer := reply{body: body.String(), functionError: response.Header.Get("X-Amz-Function-Error")}
	if response.StatusCode/100 != 2 {
		answer.status = fmt.Sprintf("HTTP %d", response.StatusCode)
	}
	switch {
	case response.StatusCode == http.StatusNotFound && strings.Trim(s.url.Path, "/") == "":
		s.warn("the URL has no path; that of Lambda's runtime emulator is " + emulatorPath)
	case answer == (reply{}) && s.url.Path == emulatorPath:
		s.warn("an empty reply counts as passed, but Lambda's runtime emulator also gives one when the handler's process exits; check the emulator's output")
	}
	return answer, nil
}

func (s *server) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // Its own text holds the URL's secrets.
	}
	// The cause is not wrapped, so that nothing takes it for a failed call to AWS.
	return fmt.Errorf("cannot reach the handler at %s: %s. Start the server, or check the port", safe.Endpoint(s.url.String()), err.Error())
}
