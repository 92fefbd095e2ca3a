package awsx

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
)

const (
	// refreshEarly covers clock skew and the calls that are under way when keys expire.
	refreshEarly = 2 * time.Minute
	// refreshAgain spaces the runs of a process that hands out the same keys until they expire.
	refreshAgain = 10 * time.Second
)

// refreshingEarly changes only a credential_process, the one source that the SDK does not refresh before it expires.
func refreshingEarly(provider aws.CredentialsProvider) aws.CredentialsProvider {
	cache, ok := provider.(*aws.CredentialsCache)
	if !ok || !cache.IsCredentialsProvider((*processcreds.Provider)(nil)) {
		return provider
	}
	return aws.NewCredentialsCache(&earlyRefresh{source: cache})
}

// earlyRefresh is called by one goroutine at a time, from the cache around it. The SDK's
// ExpiryWindow would run the process for every call in the window, and fail a call whose keys were still good.
type earlyRefresh struct {
	source *aws.CredentialsCache
	last   aws.Credentials
}

func (r *earlyRefresh) Retrieve(ctx context.Context) (aws.Credentials, error) {
	r.source.Invalidate()
	fresh, err := r.source.Retrieve(ctx)
	if err == nil {
		r.last = fresh
	} else if !r.last.HasKeys() || r.last.Expired() {
		return aws.Credentials{}, err
	}
	keys := r.last
	if keys.CanExpire {
		left := time.Until(keys.Expires)
		keys.Expires = time.Now().Add(min(max(left-refreshEarly, refreshAgain), left))
	}
	return keys, nil
}
