package awsx_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/undlq/undlq/internal/awsx"
)

func TestOnlyAClearRefusalIsDefinite(t *testing.T) {
	for _, c := range []struct {
		status      int
		reply, says string
		want        awsx.Fate
	}{
		{400, `{"__type":"InvalidParameterValue"}`, "InvalidParameterValue", awsx.Rejected},
		{400, `{"__type":"KmsThrottled"}`, "lower --rate", awsx.Busy},
		{400, `{"__type":"KmsDisabled"}`, "KmsDisabled", awsx.Barred},
		{403, `{"__type":"AccessDenied"}`, "sqs:GetQueueUrl", awsx.Barred},
		{408, `{"__type":"RequestTimeout"}`, "RequestTimeout", awsx.Unknown},
		{500, `{"__type":"ResourceNotFoundException"}`, "ResourceNotFound", awsx.Unknown},
		{504, `<html>`, "HTTP 504 in a form that is not AWS's", awsx.Unknown},
		{200, `{"QueueUrl":`, "deserialization failed", awsx.Unknown},
	} {
		clients := awsx.New(aws.Config{
			Region: "us-east-1", Credentials: aws.AnonymousCredentials{}, RetryMaxAttempts: 1, BaseEndpoint: aws.String("http://127.0.0.1:9"),
			HTTPClient: smithyhttp.ClientDoFunc(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: c.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(c.reply))}, nil
			}),
		})
		_, err := clients.Queue(t.Context(), "orders")
		if err == nil || awsx.FateOf(err) != c.want || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%d %s: got the fate %d and %v", c.status, c.reply, awsx.FateOf(err), err)
		}
	}
}
