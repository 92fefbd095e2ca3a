package permissions

import "slices"

// scope is the kind of resource that a need can be narrowed to.
type scope int

const (
	anywhere scope = iota
	deadLetterQueues
	destinations
	archiveBucket
	archiveObjects
	archiveProbes
	ledgerTable
)

// need is one statement's worth of permissions.
type need struct {
	sid     string
	scope   scope
	actions []string
	// writes marks what read-only mode never uses.
	writes bool
	// via lists the services through which alone a KMS key may be used.
	via []string
}

func lookUp(actions ...string) need { return need{sid: "LookUp", actions: actions} }

func send(actions ...string) need {
	return need{sid: "Send", scope: destinations, actions: actions, writes: true}
}

func moveTask(action string, writes bool) need {
	return need{sid: "MoveTasks", scope: deadLetterQueues, actions: []string{action}, writes: writes}
}

func useKeys(via ...string) need {
	return need{sid: "Encrypt", actions: []string{"kms:Decrypt", "kms:GenerateDataKey"}, via: via, writes: true}
}

// decryptsVia maps each action on something that a customer's key may encrypt to
// the service that then uses the key with the caller's rights.
var decryptsVia = map[string]string{
	"sqs:ReceiveMessage": "sqs", "sqs:CancelMessageMoveTask": "sqs", "s3:GetObject": "s3", "logs:FilterLogEvents": "logs",
	"scheduler:GetSchedule": "scheduler", "events:ListTargetsByRule": "events", "events:PutEvents": "events", "dynamodb:GetItem": "dynamodb",
}

// withDecrypt adds the right to the keys of what the needs read.
func withDecrypt(needs []need) []need {
	decrypt := need{sid: "Decrypt", actions: []string{"kms:Decrypt"}}
	for _, n := range needs {
		for _, action := range n.actions {
			if service, ok := decryptsVia[action]; ok {
				decrypt.via = append(decrypt.via, service)
			}
		}
	}
	if len(decrypt.via) == 0 {
		return needs
	}
	return append(needs, decrypt)
}

var (
	describeQueues = lookUp("sqs:GetQueueUrl", "sqs:GetQueueAttributes")
	findSources    = lookUp("sqs:ListDeadLetterSourceQueues")
	findConsumers  = lookUp("lambda:ListEventSourceMappings", "lambda:GetFunctionConfiguration")
	walkTopics     = lookUp("sns:ListTopics", "sns:ListSubscriptionsByTopic", "sns:GetSubscriptionAttributes")
	findFeeders    = lookUp("sns:ListSubscriptions", "sns:GetSubscriptionAttributes", "lambda:ListFunctions", "lambda:ListFunctionEventInvokeConfigs",
		"lambda:ListEventSourceMappings", "events:ListEventBuses", "events:ListRules", "events:ListTargetsByRule")
	readMetrics   = lookUp("cloudwatch:GetMetricData")
	readAlarms    = lookUp("cloudwatch:DescribeAlarms")
	readLogs      = need{sid: "ReadLogs", actions: []string{"logs:FilterLogEvents"}}
	queryLogs     = need{sid: "QueryLogs", actions: []string{"logs:StartQuery", "logs:GetQueryResults", "logs:StopQuery"}}
	findServices  = lookUp("ecs:ListClusters", "ecs:ListServices", "ecs:DescribeServices", "ecs:DescribeTaskDefinition")
	readEndpoints = lookUp("sns:GetTopicAttributes", "lambda:GetFunctionConfiguration", "lambda:GetPolicy", "kms:DescribeKey", "kms:GetKeyPolicy",
		"sns:GetEndpointAttributes", "sns:GetPlatformApplicationAttributes", "sns:CheckIfPhoneNumberIsOptedOut")
	readRoles = lookUp("iam:GetRole", "iam:ListRolePolicies", "iam:GetRolePolicy", "iam:ListAttachedRolePolicies", "iam:GetPolicy", "iam:GetPolicyVersion")

	receive      = need{sid: "ReadDeadLetters", scope: deadLetterQueues, actions: []string{"sqs:ReceiveMessage", "sqs:ChangeMessageVisibility"}}
	remove       = need{sid: "DeleteDeadLetters", scope: deadLetterQueues, actions: []string{"sqs:DeleteMessage"}, writes: true}
	listMoves    = moveTask("sqs:ListMessageMoveTasks", false)
	readObjects  = need{sid: "ReadArchives", scope: archiveObjects, actions: []string{"s3:GetObject"}}
	listArchives = need{sid: "ListArchives", scope: archiveBucket, actions: []string{"s3:ListBucket"}}
	writeArchive = []need{
		readObjects, useKeys("s3"),
		{sid: "WriteArchives", scope: archiveObjects, actions: []string{"s3:PutObject"}, writes: true},
		{sid: "RemoveOwnProbes", scope: archiveProbes, actions: []string{"s3:DeleteObject"}, writes: true},
	}
	readLedger  = need{sid: "Ledger", scope: ledgerTable, actions: []string{"dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Query"}}
	writeLedger = need{sid: "Ledger", scope: ledgerTable, actions: []string{"dynamodb:UpdateItem"}, writes: true}

	scanQueue = []need{describeQueues, lookUp("lambda:ListEventSourceMappings"), receive}
	// findErrors finds and reads the logs of where messages failed. An action does so to select by hint or error.
	findErrors = []need{
		findSources, findConsumers, findServices, readLogs, queryLogs,
		lookUp("sns:ListSubscriptionsByTopic", "sns:GetSubscriptionAttributes", "logs:DescribeLogGroups", "lambda:ListVersionsByFunction"),
	}
	act = slices.Concat(scanQueue, findErrors, writeArchive, []need{listMoves, readLedger, writeLedger})
	// findReturns finds where a destination's failures land, to watch for bounces.
	findReturns = lookUp("lambda:GetFunctionConfiguration", "lambda:ListFunctionEventInvokeConfigs")

	peek    = slices.Concat(scanQueue, findErrors, []need{readObjects, listArchives, readLedger})
	redrive = slices.Concat(act, []need{
		remove, listArchives, findSources, findReturns, readMetrics,
		lookUp("sns:ListSubscriptions", "sns:ListSubscriptionsByTopic", "sns:GetSubscriptionAttributes", "sns:GetTopicAttributes", "lambda:ListFunctions",
			"events:ListRules", "events:ListTargetsByRule", "events:DescribeEventBus", "scheduler:GetSchedule"),
		send("sqs:SendMessage", "sns:Publish", "lambda:InvokeFunction", "events:PutEvents"), useKeys("sqs", "sns"),
	})
	republish = slices.Concat(act, []need{remove, listArchives, walkTopics, findReturns, readMetrics, lookUp("sns:GetTopicAttributes"), send("sns:Publish"), useKeys("sns")})
	anyAction = slices.Concat(redrive, republish)
	// SQS runs a move task with the caller's own right to receive, delete and send.
	receiveForMove = need{sid: receive.sid, scope: deadLetterQueues, actions: []string{"sqs:ReceiveMessage"}, writes: true}
)

// commandNeeds lists the AWS calls of each command. A test holds it against those that they make.
var commandNeeds = map[string][]need{
	"list":      {lookUp("sqs:ListQueues", "sqs:GetQueueAttributes"), findFeeders, readMetrics, readAlarms},
	"peek":      peek,
	"plan":      peek,
	"try":       peek,
	"archive":   slices.Concat(act, []need{remove}),
	"redrive":   redrive,
	"republish": republish,
	"apply":     anyAction,
	"resume":    anyAction,
	// A canary or a watch reads the destination's dead-letter queue.
	"restore": slices.Concat(scanQueue, []need{listArchives, readObjects, readLogs, queryLogs, readMetrics, readLedger, writeLedger, send("sqs:SendMessage"), useKeys("sqs")}),
	"move start": {
		describeQueues, findSources, findFeeders, listMoves, readLedger,
		moveTask("sqs:StartMessageMoveTask", true), receiveForMove, remove, send("sqs:SendMessage"), useKeys("sqs"),
	},
	"move status": {describeQueues, listMoves},
	"move cancel": {describeQueues, listMoves, moveTask("sqs:CancelMessageMoveTask", true), receiveForMove, remove},
	"verify": slices.Concat(scanQueue, findErrors, []need{
		findReturns, listMoves, readMetrics, readLedger, writeLedger, lookUp("events:ListRules", "events:ListTargetsByRule"),
	}),
	"runs":   {readLedger},
	"report": {readObjects, readLedger},
	"find":   {readObjects, listArchives, readLedger},
	"doctor": {
		describeQueues, walkTopics, findSources, findFeeders, findConsumers, readEndpoints, readMetrics, readAlarms, readLogs, readRoles,
		lookUp("sqs:ListQueues", "lambda:GetFunctionConcurrency"),
	},
	"census":  {walkTopics},
	"explain": {describeQueues, walkTopics, readEndpoints},
	"probe":   {describeQueues, walkTopics, readEndpoints, readMetrics, readLogs, send("sns:Publish"), useKeys("sns")},
	"ledger create": {{sid: "CreateLedger", scope: ledgerTable, writes: true, actions: []string{
		"dynamodb:CreateTable", "dynamodb:DescribeTable", "dynamodb:DescribeTimeToLive", "dynamodb:UpdateTimeToLive", "dynamodb:GetItem",
	}}},
}
