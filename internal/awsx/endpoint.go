package awsx

import (
	"context"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	endpoints "github.com/aws/smithy-go/endpoints"
)

// resolvedOnce spares each SQS call the SDK's endpoint rules, whose inputs are fixed for a client.
type resolvedOnce struct {
	resolver sqs.EndpointResolverV2
	endpoint atomic.Pointer[endpoints.Endpoint]
}

func (r *resolvedOnce) ResolveEndpoint(ctx context.Context, parameters sqs.EndpointParameters) (endpoints.Endpoint, error) {
	if known := r.endpoint.Load(); known != nil {
		return *known, nil
	}
	endpoint, err := r.resolver.ResolveEndpoint(ctx, parameters)
	if err == nil {
		r.endpoint.Store(&endpoint)
	}
	return endpoint, err
}
