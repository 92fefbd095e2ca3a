package awsx

const (
	checkTargets = "aws events list-targets-by-rule --rule RULE --event-bus-name BUS"
	checkBus     = "aws events describe-event-bus --name BUS"
	checkRole    = "aws iam get-role --role-name ROLE"
	fixBusKey    = "Enable the bus's KMS key and let events.amazonaws.com use kms:Decrypt and kms:GenerateDataKey on it."
	fixPassing   = "This is usually temporary: redrive."
)

// eventErrors are mostly the ERROR_CODE attribute of EventBridge's dead letters.
var eventErrors = []entry{
	{"NO_PERMISSIONS", "EventBridge may not call the target. It does not retry this.",
		"Allow events.amazonaws.com in the target's policy, or the action in the target's role; then redrive.", checkTargets},
	{"NO_RESOURCE", "The target does not exist. EventBridge does not retry this.", "Create it again, or point the rule elsewhere and redrive with --to.", checkTargets},
	{"ERROR_FROM_TARGET", "The target answered with an error, which is in the ERROR_MESSAGE attribute.", "Fix the target, then redrive.", "undlq peek QUEUE"},
	{"INVALID_JSON", "The input transformer's output is not JSON. The dead letter holds that output, not the event.",
		"Correct the quotes in the target's InputTemplate, and replay the events from the bus's archive.", checkTargets},
	{"INVALID_PARAMETER", "The target refused a parameter, such as a missing group ID for a FIFO queue.", "Correct the target's parameters, then redrive.", checkTargets},
	{"THROTTLING", "The target throttled EventBridge until the retries ran out.", "Raise the target's capacity, then redrive at a low --rate.", checkTargets},
	{"TIMEOUT", "The target did not answer in time, and may have taken the event. API destinations get 5 seconds.", "Make the target answer sooner, or put a queue before it.", checkTargets},
	{"CONNECTION_FAILURE", "EventBridge could not connect to the target.", "Check the endpoint's DNS, certificate and connection, then redrive.", "aws events list-connections"},
	{"FAILED_TO_ASSUME_ROLE", "The target's role is gone or does not trust EventBridge.", "Let events.amazonaws.com use sts:AssumeRole in the role's trust policy.", checkRole},
	{"TRANSIENT_ASSUME_ROLE", "EventBridge could not assume the target's role for the moment.", fixPassing, checkRole},
	{"ACTION_DECRYPTION_FAILURE", "EventBridge could not decrypt the target's settings.", fixBusKey, checkBus},
	{"EVENT_DECRYPTION_FAILURE", "EventBridge could not decrypt the event.", fixBusKey, checkBus},
	{"RULE_DECRYPTION_FAILURE", "EventBridge could not decrypt the rule.", fixBusKey, checkBus},
	{"EVENT_ENCRYPTION_FAILURE", "EventBridge could not encrypt the event.", fixBusKey, checkBus},
	{"CROSS_ACCOUNT_INGESTION_FAILED", "The bus in the other account refused the event.", "Allow events:PutEvents in that bus's policy and in the target's role.", checkBus},
	{"CROSS_REGION_INGESTION_FAILED", "The bus in the other region refused the event.", "Check that the bus exists, and allow events:PutEvents in the target's role.", checkBus},
	{"THIRD_ACCOUNT_HOP_DETECTED", "An event that came from another account cannot be forwarded to a third.", "Send it from the first bus straight to the last.", checkTargets},
	{"THIRD_REGION_HOP_DETECTED", "An event that came from another region cannot be forwarded to a third.", "Send it from the first bus straight to the last.", checkTargets},
	{"EVENTS_IN_BATCH_REQUEST_REJECTED", "The target rejected events in a batch.", "Fix what the ERROR_MESSAGE attribute names, then redrive.", "undlq peek QUEUE"},
	{"RESOURCE_ALREADY_EXISTS", "The target already has what the event would create.", "If it is the same work, archive the message.", "undlq peek QUEUE"},
	{"RESOURCE_LIMIT_EXCEEDED", "The target is at one of its quotas.", "Free capacity or raise the quota, then redrive at a low --rate.", checkTargets},
	{"RESOURCE_MODIFICATION_COLLISION", "Something else was changing the target at the same time.", fixPassing, checkTargets},
	{"SDK_CLIENT_ERROR", "EventBridge's own call to the target failed before an answer came.", "Read the ERROR_MESSAGE attribute. " + fixPassing, "undlq peek QUEUE"},
	{"INTERNAL_ERROR", "EventBridge failed on its side.", fixPassing, "undlq peek QUEUE"},
	{"UNKNOWN", "EventBridge could not classify the failure.", "Read the ERROR_MESSAGE attribute, and redrive behind a canary.", "undlq peek QUEUE"},
	{"NotAuthorizedForSource", "Only AWS may put events whose source begins with \"aws.\".", "Redrive to the rule's target instead of the bus.", checkTargets},
}
