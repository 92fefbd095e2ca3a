package awsx

import (
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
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
)

func newHTTPClient() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = dialTimeout }).
		WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = 2*idleConnections, idleConnections
			t.WriteBufferSize, t.ReadBufferSize = connectionBuffer, connectionBuffer
			t.IdleConnTimeout = idleTimeout
		})
}

// Bounded returns a configuration whose calls are bounded in time and size, and
// whose retries do not run out in a busy run. A Retryer of the caller's own is kept.
func Bounded(config aws.Config) aws.Config {
	config.APIOptions = append(slices.Clip(config.APIOptions), addExchange)
	if config.Retryer == nil {
		config.Retryer = func() aws.Retryer {
			if config.RetryMode == aws.RetryModeAdaptive {
				return retry.NewAdaptiveMode(func(o *retry.AdaptiveModeOptions) { o.StandardOptions = append(o.StandardOptions, retryOptions) })
			}
			return retry.NewStandard(retryOptions)
		}
	}
	return config
}

func retryOptions(o *retry.StandardOptions) {
	// The SDK's budget of 100 retries is shared by all of a client's calls, and one burst of throttles spends it.
	o.RateLimiter = ratelimit.None
	// The SDK's lists lack SNS's Throttled, and the KMS throttles that SQS and SNS pass on.
	throttled := func(err error) aws.Ternary {
		if IsThrottle(err) {
			return aws.TrueTernary
		}
		return aws.UnknownTernary
	}
	o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(throttled))
	o.Throttles = append(o.Throttles, retry.IsErrorThrottleFunc(throttled))
}
