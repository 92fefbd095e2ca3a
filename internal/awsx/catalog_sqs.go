package awsx

const checkMoves = "undlq move status QUEUE"

var sqsErrors = []entry{
	{"QueueDoesNotExist NonExistentQueue", "This account has no such queue in this region, or may not see it.",
		"Check the name, its case and .fifo, and the region and profile. In a move task, the destination was deleted.", "aws sqs list-queues"},
	{"QueueDeletedRecently", "A queue of this name was deleted in the last 60 seconds.", "Wait a minute before creating it again.", "aws sqs list-queues"},
	{"QueueNameExists QueueAlreadyExists", "A queue of this name exists with other attributes.", "Use aws sqs set-queue-attributes, or another name.", checkQueue},
	{"OverLimit", "The queue has about 120,000 messages in flight, which is SQS's limit.",
		"Wait for them to be deleted or released. To triage a queue this deep, archive it and read the archive.", checkQueue},
	{"RequestThrottled", "The request rate passed SQS's limit, which for a FIFO queue is 300 calls a second unless in high-throughput mode.",
		"Slow down, or turn on high throughput for the FIFO queue.", checkQueue},
	{"ReceiptHandleIsInvalid", "The receipt handle is malformed, another queue's, or out of date.",
		"Receive the message again, and allow a longer visibility timeout.", checkQueue},
	{"MessageNotInflight", "The message's visibility timeout ran out before it was changed.",
		"Receive it again, and allow a longer visibility timeout.", checkQueue},
	{"InvalidMessageContents", "The message has a character that SQS does not carry, such as NUL or another control character.",
		"Remove it, or encode the body in base64.", "undlq peek QUEUE --id MESSAGE_ID --messages"},
	{"InvalidParameterValue", "SQS refused a value, which the error names: often a message over the queue's size limit, an 11th attribute, an expired FIFO receipt handle, or a second move task.",
		"Correct that value, or the queue's setting that it breaks.", checkQueue},
	{"MissingParameter", "A required parameter is missing, often the MessageGroupId that a FIFO queue needs.", "Add it, or send to a standard queue.", checkQueue},
	{"EmptyValue", "The message body or an attribute is empty.", "Give it at least one character.", "undlq peek QUEUE --id MESSAGE_ID --messages"},
	{"InvalidAttributeName", "The queue has no attribute of this name.", "Check the spelling; some attributes exist only on FIFO queues.", checkQueue},
	{"InvalidAttributeValue", "A queue attribute is out of range, or its policy is malformed.", "Correct the attribute that the error names.", checkQueue},
	{"InvalidAddress", "The queue URL is not one that this endpoint serves.", "Give the queue's name or ARN, and check the region.", "aws sqs get-queue-url --queue-name QUEUE"},
	{"InvalidSecurity", "The request was not sent over HTTPS with Signature Version 4, which encrypted queues require.", "Use an https endpoint.", "aws configure list"},
	{"UnsupportedOperation", "This queue or endpoint does not support the call.", "For a move task, use undlq redrive instead.", checkQueue},
	{"TooManyEntriesInBatchRequest", "The batch has more than 10 entries.", "Send at most 10 a call.", "jq length ENTRIES_FILE"},
	{"BatchRequestTooLong", "The batch's messages and attributes together pass 1 MiB.", "Send smaller batches.", "wc -c ENTRIES_FILE"},
	{"BatchEntryIdsNotDistinct", "Two entries of the batch have the same Id.", "Give each entry its own Id, such as its index.", checkBatch},
	{"EmptyBatchRequest", "The batch has no entries.", "Skip the call when there is nothing to send.", "jq length ENTRIES_FILE"},
	{"InvalidBatchEntryId", "An entry's Id is empty, over 80 characters, or has more than letters, digits, - and _.", "Use the entry's index as its Id.", checkBatch},
	{"ResourceNotFound", "The move task is unknown, or its source or destination is not in this account and region.",
		"Check both queues; undlq redrive can cross regions and accounts.", checkMoves},
	{"CouldNotDetermineMessageSource", "A move task met a message that SQS did not dead-letter itself: it came from SNS, Lambda or a direct send, and has no source to return to.",
		"Name a destination with undlq move start --to, or use undlq redrive.", checkMoves},
}

var s3Errors = []entry{
	{"NoSuchBucket", "The bucket does not exist.", "Check its name, or archive to a folder.", "aws s3api head-bucket --bucket BUCKET"},
	{"NoSuchKey NotFound", "The object does not exist; a lifecycle rule may have removed it.", "Check the key and the bucket's lifecycle rules.", "aws s3api head-object --bucket BUCKET --key KEY"},
	{"InvalidBucketName", "The name is not one that a bucket can have.", "Write s3://BUCKET/PREFIX, with the bucket in lower case.", "aws s3 ls"},
	{"PermanentRedirect AuthorizationHeaderMalformed IllegalLocationConstraint", "The bucket is in another region.",
		"Use the bucket's region, or a bucket in the queue's region.", "aws s3api get-bucket-location --bucket BUCKET"},
	{"AllAccessDisabled", "AWS has disabled all access to the bucket.", "Use another bucket, and contact AWS Support.", "aws s3api head-bucket --bucket BUCKET"},
	{"PreconditionFailed ConditionalRequestConflict", "An object with this key exists or is being written, and the write was told not to replace it.",
		"Run the command again; nothing was overwritten.", "aws s3api head-object --bucket BUCKET --key KEY"},
	{"InvalidObjectState", "The object is in an archive storage class.", "Restore it first with aws s3api restore-object.", "aws s3api head-object --bucket BUCKET --key KEY"},
	{"BadDigest InvalidDigest XAmzContentSHA256Mismatch", "S3 received other bytes than were sent, or the store does not take the SDK's checksums.",
		"Try again. For an S3-compatible store, set AWS_REQUEST_CHECKSUM_CALCULATION=when_required.", "aws s3 cp FILE s3://BUCKET/"},
	{"SlowDown", "S3 is throttling this prefix.", "Try again, or use another prefix.", "aws s3api head-bucket --bucket BUCKET"},
}

var lambdaErrors = []entry{
	{"ResourceNotFound", "The function, version or alias does not exist in this account and region.", "Check the ARN and its qualifier.", "aws lambda get-function-configuration --function-name FUNCTION"},
	{"TooManyRequests", "The function is throttled: its reserved concurrency, or the account's, is used up.", "Slow down, or raise the concurrency.", "aws lambda get-function-concurrency --function-name FUNCTION"},
	{"RequestTooLarge RequestEntityTooLarge", "The event is over Lambda's size limit.", "Shrink it with --fix, or archive it.", "undlq peek QUEUE --id MESSAGE_ID --messages"},
	{"InvalidRequestContent", "The event is not JSON.", "Repair it with --fix, or archive it.", "undlq peek QUEUE --id MESSAGE_ID --messages"},
}

var commonErrors = []entry{
	{"AccessDenied Forbidden UnauthorizedOperation", "No policy allows the call, or an IAM, resource, endpoint or organization policy denies it.",
		"Allow the action that the error names; undlq iam prints the least policy. In a delivery log or a move task, the queue's policy is at fault: run undlq doctor.", checkIdentity},
	{"ExpiredToken RequestExpired TokenRefreshRequired", "The temporary credentials have expired.", "Log in again (for SSO: aws sso login), then run undlq resume.", checkIdentity},
	{"InvalidClientTokenId UnrecognizedClient InvalidAccessKeyId InvalidToken", "AWS does not know this access key or session token, or the region is not enabled for the account.",
		"Check the profile, and unset a stale AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN.", "aws configure list"},
	{"SignatureDoesNotMatch InvalidSignature IncompleteSignature", "The secret key is wrong, or this machine's clock is.", "Check the secret key and the clock.", checkIdentity},
	{"RequestTimeTooSkewed", "This machine's clock is more than 15 minutes off.", "Set the clock.", "date -u"},
	{"MissingAuthenticationToken NoCredentialProviders", "The request carried no credentials.", "Pass --profile, or log in.", "aws configure list"},
	{"InvalidGrant UnauthorizedClient SSOTokenLoadError", "The SSO login has expired.", "Run aws sso login, then undlq resume.", checkIdentity},
	{"Throttling RequestLimitExceeded", "The account's request rate for this API was exceeded.", "Slow down and try again.", "aws service-quotas list-service-quotas --service-code SERVICE"},
	{"ServiceUnavailable InternalFailure InternalError", "AWS failed on its side; a send may have gone through all the same.",
		"Try again, and look at AWS Health if it lasts.", "aws health describe-events --region us-east-1"},
}
