package awsx_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/internal/awsx"
)

func TestEverySNSCodeIsExplainedInAnySpelling(t *testing.T) {
	for code := range strings.FieldsSeq(`AuthorizationError NotFound InvalidParameter InvalidParameterValue Validation Throttled
		KMSAccessDenied KMSDisabled KMSInvalidState KMSNotFound KMSOptInRequired KMSThrottling EndpointDisabled
		PlatformApplicationDisabled FilterPolicyLimitExceeded SubscriptionLimitExceeded TopicLimitExceeded
		TooManyEntriesInBatchRequest BatchRequestTooLong BatchEntryIdsNotDistinct EmptyBatchRequest InvalidBatchEntryId
		InvalidSecurity OptedOut InternalError`) {
		for _, spelling := range []string{code, code + "Exception", strings.ToLower(code), strings.ToUpper(code + "Exception")} {
			if found := awsx.Explain(spelling); len(found) == 0 || found[0].Code != code {
				t.Errorf("%s: got %+v", spelling, found)
			}
		}
	}
}

func TestWireSpellingsOfCodes(t *testing.T) {
	for spelling, want := range map[string]string{
		"AWS.SimpleQueueService.NonExistentQueue;Sender":                     "QueueDoesNotExist",
		"com.amazonaws.sqs#QueueDoesNotExist":                                "QueueDoesNotExist",
		"software.amazon.awssdk.services.sns.model.KmsAccessDeniedException": "KMSAccessDenied",
		"KMS.DisabledException":                                              "KMSDisabled",
		"ParameterValueInvalid":                                              "InvalidParameterValue",
		"no_permissions":                                                     "NO_PERMISSIONS",
		" ExpiredToken: ":                                                    "ExpiredToken",
	} {
		if found := awsx.Explain(spelling); len(found) == 0 || found[0].Code != want {
			t.Errorf("%s: got %+v, want %s", spelling, found, want)
		}
	}
	for _, code := range []string{"", "Exception", "Nonsense"} {
		if found := awsx.Explain(code); len(found) > 0 {
			t.Errorf("%q: got %+v", code, found)
		}
	}
}

func TestCallErrorsCarryTheCataloguesAdvice(t *testing.T) {
	clients := awsx.New(aws.Config{Region: "us-east-1"})
	for _, c := range []struct{ code, permission, resource, want string }{
		{"KMS.DisabledException", "sqs:SendMessage", "orders", "is disabled. Enable the key with aws kms enable-key. To check: aws kms describe-key"},
		{"AuthorizationError", "sns:Publish", "arn:aws:sns:eu-west-1:1:t",
			"Ask for sns:Publish; `undlq iam` prints the policy. To check: aws sns get-topic-attributes --topic-arn arn:aws:sns:eu-west-1:1:t --query Attributes.Policy --region eu-west-1"},
		{"BatchRequestTooLong", "sqs:SendMessage", "orders", "pass 1 MiB"},
		{"BatchRequestTooLong", "sns:Publish", "t", "256 KiB"},
		{"OverLimit", "sqs:ReceiveMessage", "arn:aws:sqs:us-east-1:1:q", "--queue-url https://sqs.us-east-1.amazonaws.com/1/q "},
		{"NoSuchKey", "s3:GetObject", "s3://b/a $(key)", "--bucket b --key 'a $(key)'"},
	} {
		got := clients.Fail(awsx.EntryError(&c.code, nil), c.permission, c.resource).Error()
		if !strings.Contains(got, c.want) {
			t.Errorf("got %q, want it to contain %q", got, c.want)
		}
	}
}
