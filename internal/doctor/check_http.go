package doctor

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// sharedAddresses are carrier-grade NAT's, which netip does not count as private.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

func isHTTP(s *subscription) bool { return strings.HasPrefix(s.Protocol, "http") && !s.Deleted() }

// isPrivate judges a host by its spelling alone: looking it up here would not show what SNS sees.
func isPrivate(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		address = address.Unmap()
		return address.IsPrivate() || !address.IsGlobalUnicast() || sharedAddresses.Contains(address)
	}
	labels := strings.Split(strings.ToLower(strings.TrimSuffix(host, ".")), ".")
	return len(labels) == 1 || slices.Contains([]string{"localhost", "local", "internal", "lan", "corp", "localdomain"}, labels[len(labels)-1]) ||
		(strings.HasPrefix(host, "internal-") && strings.HasSuffix(host, ".elb.amazonaws.com"))
}

func httpAddress(_ *facts, s *subscription) []Finding {
	endpoint, err := url.Parse(s.Endpoint)
	if !isHTTP(s) || err != nil || !isPrivate(endpoint.Hostname()) {
		return nil
	}
	return one(Finding{
		Severity: Error, Resource: s.resource(), blame: culprit,
		Summary:  fmt.Sprintf("SNS cannot reach %s: it delivers only over the public internet.", s.Endpoint),
		Evidence: []string{endpoint.Hostname() + " is a private or loopback address"},
		Advice:   "Subscribe a queue and poll it from inside the network, or give the endpoint a public address.",
	})
}

// retryPolicy is the healthyRetryPolicy of an HTTP subscription.
type retryPolicy struct {
	retries int64
	horizon time.Duration
}

func (p retryPolicy) String() string {
	if p.retries == 0 {
		return "never retries"
	}
	return fmt.Sprintf("retries %s over about %s", count(int(p.retries), "time"), span(p.horizon))
}

func httpRetryPolicy(s *subscription) retryPolicy {
	var found gjson.Result
	for _, candidate := range []gjson.Result{
		gjson.Get(s.Attributes["EffectiveDeliveryPolicy"], "healthyRetryPolicy"),
		gjson.Get(s.Attributes["DeliveryPolicy"], "healthyRetryPolicy"),
		gjson.Get(s.topic.attributes.value["DeliveryPolicy"], "http.defaultHealthyRetryPolicy"),
	} {
		if found = candidate; found.IsObject() {
			break
		}
	}
	value := func(name string, otherwise int64) int64 {
		if field := found.Get(name); field.Type == gjson.Number {
			return field.Int()
		}
		return otherwise
	}
	retries, least, most := value("numRetries", 3), value("minDelayTarget", 20), value("maxDelayTarget", 20)
	soon, late := value("numMinDelayRetries", 0), value("numMaxDelayRetries", 0)
	backingOff := max(0, retries-value("numNoDelayRetries", 0)-soon-late)
	// The backoff's curve is taken as a straight line, hence "about".
	return retryPolicy{retries, min(time.Hour, time.Duration(soon*least+backingOff*(least+most)/2+late*most)*time.Second)}
}

func httpRetries(_ *facts, s *subscription) []Finding {
	if !isHTTP(s) || !s.Confirmed() {
		return nil
	} else if s.Err != nil {
		return one(unchecked(s.ARN, "the delivery policy of "+s.Endpoint, s.Err))
	}
	return one(Finding{
		Severity: Info, Resource: s.ARN,
		Summary: fmt.Sprintf("When %s is down, SNS %s, then gives up.", s.Endpoint, httpRetryPolicy(s)),
		Advice:  "Only 5xx, 429 and timeouts are retried. Other 3xx and 4xx replies can count as delivered, so an empty DLQ does not prove delivery.",
	})
}
