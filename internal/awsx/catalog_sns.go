package awsx

const (
	checkTopic    = "aws sns get-topic-attributes --topic-arn TOPIC_ARN"
	checkQueue    = "aws sqs get-queue-attributes --queue-url QUEUE_URL --attribute-names All"
	checkIdentity = "aws sts get-caller-identity"
	checkKey      = "aws kms describe-key --key-id KEY_ID"
	checkBatch    = "jq 'map(.Id)' ENTRIES_FILE"
)

var snsErrors = []entry{
	{"AuthorizationError", "Your IAM policy or the topic's policy does not allow the call.",
		"Allow the action on the topic's ARN; across accounts, the topic's policy must allow it too.", checkTopic + " --query Attributes.Policy"},
	{"NotFound", "The topic or subscription does not exist in this account and region.",
		"Check the ARN and the region. A subscription that was made again has a new ARN.", "aws sns list-topics"},
	{"InvalidParameter", "SNS refused a parameter, which the error names: often a subject over 100 characters, a message over the topic's size limit, or a missing group or deduplication ID on a FIFO topic.",
		"Correct that parameter. Standard topics refuse a deduplication ID.", checkTopic},
	{"InvalidParameterValue ParameterValueInvalid", "A message attribute is empty, has a reserved name, or does not fit its type.",
		"Correct or drop the attribute; a Number must hold a number.", "undlq explain TOPIC_ARN --message FILE --attr NAME=VALUE"},
	{"Validation", "The request breaks a constraint of the API, such as a length or a pattern.",
		"Correct the field that the error names.", checkTopic},
	{"Throttled", "The account's SNS request rate for this region was exceeded.",
		"Slow down and retry with backoff, publish in batches, or ask for a higher quota.", "aws service-quotas list-service-quotas --service-code sns"},
	{"EndpointDisabled", "The push service rejected the device's token, so SNS disabled the endpoint.",
		"Get a fresh token from the device, then set Token and Enabled=true with aws sns set-endpoint-attributes.", "aws sns get-endpoint-attributes --endpoint-arn ENDPOINT_ARN"},
	{"PlatformApplicationDisabled", "The push application is disabled, usually because its certificate or key expired.",
		"Upload new credentials with aws sns set-platform-application-attributes.", "aws sns get-platform-application-attributes --platform-application-arn APPLICATION_ARN"},
	{"FilterPolicyLimitExceeded", "The topic or the account has as many filter policies as its quota allows.",
		"Remove unused subscriptions, spread them over topics, or ask for a higher quota.", "undlq census TOPIC_ARN --all"},
	{"SubscriptionLimitExceeded", "The topic has as many subscriptions as it may, or the account has too many that are pending.",
		"Remove unused subscriptions, or spread them over topics.", "undlq census TOPIC_ARN"},
	{"TopicLimitExceeded", "The account has as many topics as its quota allows.",
		"Delete unused topics, or ask for a higher quota.", "aws sns list-topics --query 'length(Topics)'"},
	{"TooManyEntriesInBatchRequest", "The batch has more than 10 entries.", "Publish at most 10 a call.", "jq length ENTRIES_FILE"},
	{"BatchRequestTooLong", "The batch's messages and attributes together pass the topic's size limit, 256 KiB unless raised.",
		"Send smaller batches, or raise the topic's MaximumMessageSize, up to 1 MiB.", checkTopic + " --query Attributes.MaximumMessageSize"},
	{"BatchEntryIdsNotDistinct", "Two entries of the batch have the same Id.", "Give each entry its own Id, such as its index.", checkBatch},
	{"EmptyBatchRequest", "The batch has no entries.", "Skip the call when there is nothing to publish.", "jq length ENTRIES_FILE"},
	{"InvalidBatchEntryId", "An entry's Id is empty, over 80 characters, or has more than letters, digits, - and _.", "Use the entry's index as its Id.", checkBatch},
	{"InvalidSecurity", "The request was not sent over HTTPS with Signature Version 4, which encrypted topics require.",
		"Use an https endpoint and a current SDK.", "aws configure list"},
	{"OptedOut", "The phone number has opted out of SMS from this account.",
		"With its owner's consent, run aws sns opt-in-phone-number, which works once in 30 days.", "aws sns check-if-phone-number-is-opted-out --phone-number NUMBER"},
	{"InternalError", "SNS failed on its side; a publish may have gone through all the same.",
		"Retry with backoff where a duplicate is harmless, and look at AWS Health if it lasts.", checkTopic},
}

// keyErrors reach the caller through SNS and SQS, each with its own spelling.
var keyErrors = []entry{
	{"KMSAccessDenied", "The caller may not use the KMS key of the queue or topic.",
		"Allow kms:Decrypt and kms:GenerateDataKey on the key; a dead letter needs its source queue's key too.", "aws kms get-key-policy --key-id KEY_ID --policy-name default"},
	{"KMSDisabled", "The KMS key of the queue or topic is disabled.", "Enable the key with aws kms enable-key.", checkKey},
	{"KMSInvalidState KMSKeyUnavailable", "The KMS key cannot be used in its state, usually because it is pending deletion.",
		"Run aws kms cancel-key-deletion, then aws kms enable-key.", checkKey},
	{"KMSNotFound", "The KMS key or alias of the queue or topic does not exist.",
		"Set KmsMasterKeyId to a key in the same region. What a deleted key encrypted cannot be read again.", checkKey},
	{"KMSOptInRequired", "The account is not signed up for KMS in this region.", "Finish the account's sign-up, or enable the region.", "aws kms list-keys"},
	{"KMSThrottling KmsThrottled", "The account's KMS request rate was exceeded.",
		"Slow down, raise a queue's KmsDataKeyReusePeriodSeconds, or ask for a higher quota.", "aws service-quotas list-service-quotas --service-code kms"},
	{"KMSInvalidKeyUsage", "The KMS key is not a symmetric encryption key.", "Set KmsMasterKeyId to a SYMMETRIC_DEFAULT key.", checkKey},
}
