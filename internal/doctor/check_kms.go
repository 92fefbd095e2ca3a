package doctor

import (
	"fmt"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor/policy"
)

// keyState finds a key that nobody can use, whatever its policy says.
func keyState(f *facts, ownerARN, owner, keyID string) []Finding {
	k := f.keys[keyARN(ownerARN, keyID)]
	if k == nil {
		return nil
	}
	finding := Finding{Severity: Error, Resource: ownerARN, blame: culprit, Evidence: []string{"KmsMasterKeyId is " + keyID}}
	if keyID = k.arn; accountOf(k.arn) == f.account {
		keyID = awsx.Name(k.arn)
	}
	enable := f.aws(k.arn, "kms", "enable-key", "--key-id", keyID)
	var state string
	switch {
	case f.gone(k.arn, k.err):
		state, finding.Advice = "does not exist", "Set KmsMasterKeyId to another key. What the old one encrypted cannot be read again."
	case k.err != nil:
		return one(unchecked(ownerARN, "the key of "+owner, k.err))
	case k.state == "Disabled":
		state, finding.Fix = "is disabled", []string{enable}
	case k.state == "PendingDeletion":
		state, finding.Fix = "is about to be deleted", []string{f.aws(k.arn, "kms", "cancel-key-deletion", "--key-id", keyID), enable}
	case k.managed, k.state == "Enabled", k.state == "Updating":
		return nil
	default:
		state = "is in the state " + k.state
	}
	finding.Summary = fmt.Sprintf("No message gets through %s: its KMS key %s.", owner, state)
	return one(finding)
}

func queueKeyState(f *facts, q *queue) []Finding { return keyState(f, q.arn, q.Name, q.keyID()) }

func topicKeyState(f *facts, t *topic) []Finding {
	if t.attributes.err != nil {
		return one(unchecked(t.arn, "the key of the topic "+t.name(), t.attributes.err))
	}
	return keyState(f, t.arn, "the topic "+t.name(), t.keyID())
}

func requireKey(f *facts, k *key, service, source, bindTo string, refused Finding) []Finding {
	if k.policy.err != nil {
		finding := unchecked(refused.Resource, "the policy of the key "+k.arn, k.policy.err)
		finding.link = refused.link
		return one(finding)
	}
	use := serviceGrant(service, source, bindTo, k.arn, "kms:GenerateDataKey*", "kms:Decrypt")
	use.statement.Resource = policy.List{"*"} // In a key's policy this means that key.
	return require(f.keyPolicyOwner(k), use, "the key", refused)
}

// snsKey finds what keeps SNS from encrypting for a queue. The summary of refused says what follows from that.
func snsKey(f *facts, s *subscription, q *queue, refused Finding) []Finding {
	k := f.keys[keyARN(q.arn, q.keyID())]
	if k == nil {
		return nil
	}
	findings := queueKeyState(f, q)
	for i := range findings {
		findings[i].link = refused.link
	}
	refused.Severity, refused.Resource, refused.Evidence = Error, q.arn, []string{"KmsMasterKeyId is " + q.keyID()}
	switch {
	case k.err != nil:
		return findings
	case k.managed:
		refused.Summary += ": it is encrypted with the AWS-managed key alias/aws/sqs, which SNS cannot use."
		refused.Advice = "The fix changes to SQS's own encryption. A key of your own that grants SNS works too."
		refused.Fix = []string{f.aws(q.arn, "sqs", "set-queue-attributes", "--queue-url", q.URL,
			"--attributes", jsonText(map[string]string{"KmsMasterKeyId": "", "SqsManagedSseEnabled": "true"}))}
		return one(refused)
	}
	refused.Summary += ": the policy of its KMS key does not let SNS use the key."
	return append(findings, requireKey(f, k, snsService, s.TopicARN, policy.SourceAccount, refused)...)
}

func endpointKey(f *facts, s *subscription) []Finding {
	q := f.endpointQueue(s)
	if q == nil {
		return nil
	}
	return snsKey(f, s, q, Finding{blame: culprit, Summary: fmt.Sprintf("%s gets nothing from the topic %s", q.Name, s.topic.name())})
}

func subscriptionDLQKey(f *facts, s *subscription) []Finding {
	q := f.queues[s.DeadLetterARN]
	if q == nil || q.err != nil {
		return nil
	}
	return snsKey(f, s, q, Finding{link: toDLQ, Summary: fmt.Sprintf("Failed deliveries from the topic %s cannot reach %s", s.topic.name(), q.Name)})
}
