package dest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/wiring"
)

const (
	// webhookTimeout is twice what SNS allows an endpoint.
	webhookTimeout = 30 * time.Second
	// maxWebhookBytes holds SNS's largest message in an envelope, however it is escaped.
	maxWebhookBytes = 8 << 20
	// maxReplyBytes is how much of a reply is read, so that its connection can be used again.
	maxReplyBytes = 64 << 10
)

func newWebhook(address string, clients *awsx.Clients) (*Destination, error) {
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		// Secrets cannot be found in what cannot be parsed, so the text is not repeated.
		return nil, badOption("--post-to takes a URL that starts with http:// or https://")
	}
	return &Destination{
		Name: safe.Endpoint(address), Kind: Webhook, MaxBatch: 1, MaxBatchBytes: maxWebhookBytes, Clients: clients,
		maxBytes: maxWebhookBytes, limit: "more than SNS ever delivers", url: address,
		http: &http.Client{
			Timeout: webhookTimeout,
			// Idle connections close before a server would close them, as a send that met that would be in doubt.
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: webhookTimeout / 3, IdleConnTimeout: time.Second, MaxIdleConnsPerHost: 64},
			// A redirect would carry the message to a place that nobody named.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

func withoutSecrets(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Scheme + "://" + parsed.Host + strings.TrimSuffix(parsed.Path, "/")
}

// webhookRoute posts with the headers that SNS sets for this subscription.
func (r *Router) webhookRoute(s wiring.Subscription) route {
	if s.Endpoint != "" && withoutSecrets(s.Endpoint) != withoutSecrets(r.webhook.Name) {
		r.warnf("messages that failed at %s go to %s", s.Endpoint, r.webhook.Name)
	}
	policy := cmp.Or(s.Attributes["EffectiveDeliveryPolicy"], s.Attributes["DeliveryPolicy"])
	contentType := cmp.Or(gjson.Get(policy, "requestPolicy.headerContentType").Str, "text/plain; charset=UTF-8")
	return route{r.webhook, func(d *Delivery, l *origin.Letter) error {
		id := l.Message.ID
		if l.Kind == origin.SNS {
			id = l.Envelope.MessageID
		}
		d.header = http.Header{"User-Agent": {"undlq"}}
		for name, value := range map[string]string{
			"Content-Type": contentType, "x-amz-sns-message-type": "Notification", "x-amz-sns-message-id": id,
			"x-amz-sns-topic-arn": s.TopicARN, "x-amz-sns-subscription-arn": s.ARN,
		} {
			if value != "" {
				d.header.Set(name, safe.Line(value))
			}
		}
		if s.Raw {
			d.header.Set("x-amz-sns-rawdelivery", "true")
		}
		return asDelivered(s.Raw)(d, l)
	}}
}

func (d *Destination) post(ctx context.Context, delivery *Delivery) Receipt {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url, strings.NewReader(delivery.Body))
	if err != nil {
		return d.postFailed(err, awsx.Barred)
	}
	request.Header = delivery.header.Clone()
	response, err := d.http.Do(request)
	switch {
	case err != nil && connected.Load():
		return d.postFailed(err, awsx.Unknown)
	case isMisaddressed(err):
		return d.postFailed(err, awsx.Barred)
	case err != nil:
		receipt := d.postFailed(err, awsx.Busy)
		receipt.Err = awsx.NeverConnected(receipt.Err)
		return receipt
	}
	// The status is the whole answer. The body is not shown, as it can echo the URL's secrets.
	_, _ = io.CopyN(io.Discard, response.Body, maxReplyBytes)
	_ = response.Body.Close()
	return d.judgeStatus(response.StatusCode)
}

// isMisaddressed reports a failed handshake that no later try would mend.
func isMisaddressed(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}

func (d *Destination) postFailed(err error, fate awsx.Fate) Receipt {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // Its own text holds the URL's secrets.
	}
	return Receipt{Err: fmt.Errorf("posting to %s failed: %w", d.Name, err), Fate: fate}
}

func (d *Destination) judgeStatus(status int) Receipt {
	answered := fmt.Errorf("%s answered %d %s", d.Name, status, http.StatusText(status))
	switch {
	case status >= 200 && status < 300:
		return Receipt{}
	case status == http.StatusTooManyRequests:
		return Receipt{Err: answered, Fate: awsx.Busy}
	case status >= 500, status == http.StatusRequestTimeout, status < 200, status == http.StatusSeeOther:
		return Receipt{Err: answered, Fate: awsx.Unknown}
	case status < 400:
		return Receipt{Err: fmt.Errorf("%w. Redirects are not followed: give --post-to the final URL", answered), Fate: awsx.Barred}
	case status == http.StatusUnauthorized, status == http.StatusMethodNotAllowed, status == http.StatusProxyAuthRequired:
		return Receipt{Err: fmt.Errorf("%w. Check the URL and the credentials in --post-to", answered), Fate: awsx.Barred}
	default:
		return Receipt{Err: answered, Fate: awsx.Rejected, Handled: true}
	}
}
