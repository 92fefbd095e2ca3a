//nolint:staticcheck // The deprecated resolver is the only one that reaches the SDK's login clients.
package awsx

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

// loadWithEndpoint makes the calls that fetch credentials (STS, SSO) follow a
// configured endpoint as all others do. The SDK builds their clients before it
// has read that setting, so they would go to AWS itself.
func loadWithEndpoint(ctx context.Context, endpoint string, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	options = append(options, config.WithBaseEndpoint(endpoint))
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	base := cmp.Or(endpoint, aws.ToString(loaded.BaseEndpoint))
	if err != nil || base == "" {
		return loaded, err
	}
	logins := loginEndpoints{base: base, sources: loaded.ConfigSources}
	loaded, err = config.LoadDefaultConfig(ctx, append(options, config.WithEndpointResolverWithOptions(logins))...)
	loaded.BaseEndpoint, loaded.EndpointResolverWithOptions = &base, nil
	return loaded, err
}

type loginEndpoints struct {
	base    string
	sources []any
}

type serviceEndpoints interface {
	GetServiceBaseEndpoint(ctx context.Context, service string) (url string, found bool, err error)
}

// ResolveEndpoint prefers a service's own endpoint, as the SDK does.
func (l loginEndpoints) ResolveEndpoint(service, region string, _ ...any) (aws.Endpoint, error) {
	endpoint := aws.Endpoint{URL: l.base, SigningRegion: region, HostnameImmutable: true, Source: aws.EndpointSourceCustom}
	for _, source := range l.sources {
		if perService, ok := source.(serviceEndpoints); ok {
			if own, found, err := perService.GetServiceBaseEndpoint(context.Background(), service); found || err != nil {
				endpoint.URL = own
				return endpoint, err
			}
		}
	}
	return endpoint, nil
}
