package doctor

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/trend"
	"github.com/undlq/undlq/internal/wiring"
)

// facts is all that the checks may know. Resources are keyed by ARN.
type facts struct {
	// target is the ARN that was asked about, or empty for the whole region.
	target          string
	region, account string
	cliFlags        []string

	queues    map[string]*queue
	topics    map[string]*topic
	functions map[string]*function
	keys      map[string]*key
	roles     map[string]*role
	rules     answer[[]wiring.Target]
	// takenNames are the region's queue names, which a fix must not use for a new queue.
	takenNames map[string]bool

	metrics    map[measure]trend.Series
	metricsErr error
	alarms     map[string]answer[trend.Alarms] // by region
	// gaps are the parts of the wiring that could not be followed.
	gaps []Finding
}

// answer is what one call returned. A check that needs a failed answer is unchecked.
type answer[T any] struct {
	value T
	err   error
}

func answered[T any](value T, err error) answer[T] { return answer[T]{value, err} }

type measure struct{ resource, name string }

func (f *facts) series(resource, name string) trend.Series { return f.metrics[measure{resource, name}] }

type queue struct {
	arn string
	// Queue is nil if err says why.
	*awsx.Queue
	err error
	// examined means that the queue checks run on it; others are read only as endpoints.
	examined bool
	// deadLetters means that something is known to dead-letter into it.
	deadLetters bool
	// roleErr is why it is not known whether other queues dead-letter into it.
	roleErr    error
	subscribed bool
	mappings   answer[[]wiring.Mapping]
	readAt     time.Time
	// later is a second sample, taken where CloudWatch has nothing to say.
	later      *awsx.Queue
	laterAfter time.Duration
}

func (q *queue) keyID() string { return q.Attributes["KmsMasterKeyId"] }

type topic struct {
	arn        string
	attributes answer[map[string]string]
	// err is why the subscriptions could not be listed.
	err           error
	subscriptions []*subscription
	failures      answer[[]LogRecord]
}

func (t *topic) name() string  { return awsx.Name(t.arn) }
func (t *topic) keyID() string { return t.attributes.value["KmsMasterKeyId"] }

type subscription struct {
	wiring.Subscription
	topic *topic
	// offPath marks a subscription that merely shares a topic with the queue that was asked about.
	offPath bool
	// refusal says why a push endpoint or a phone number takes nothing, if that is so.
	refusal answer[refusal]
}

type refusal int

const (
	endpointDisabled refusal = iota + 1
	applicationDisabled
	optedOut
)

// id also tells pending subscriptions apart, which have no ARN.
func (s *subscription) id() string { return s.TopicARN + " " + s.Protocol + " " + s.Endpoint }

func (s *subscription) name() string { return awsx.Name(s.Endpoint) }

// resource is the subscription's ARN if it has one, else its topic's.
func (s *subscription) resource() string {
	if awsx.ParseARN(s.ARN).Service == "" {
		return s.TopicARN
	}
	return s.ARN
}

type function struct {
	arn    string
	config answer[wiring.Function]
	// policy is read only for a function that is subscribed to a topic.
	subscribed bool
	policy     answer[string]
	// reserved is nil without a reserved concurrency.
	reserved answer[*int32]
	// deadLetterARNs receive its failed asynchronous invocations.
	deadLetterARNs []string
}

type key struct {
	arn string
	err error
	// managed means that AWS owns its policy, which no other service can be added to.
	managed bool
	state   string
	policy  answer[string]
}

type role struct {
	err         error
	trust       string
	permissions answer[[]string]
}

// inOrder makes every report come out the same.
func inOrder[T any](byARN map[string]*T) []*T {
	var values []*T
	for _, arn := range slices.Sorted(maps.Keys(byARN)) {
		values = append(values, byARN[arn])
	}
	return values
}

// sourcesOf lists the known queues that dead-letter into q.
func (f *facts) sourcesOf(q *queue) (sources []*queue) {
	for _, other := range f.queues {
		if other.err == nil && other.DeadLetterARN == q.arn {
			sources = append(sources, other)
		}
	}
	slices.SortFunc(sources, func(a, b *queue) int { return strings.Compare(a.arn, b.arn) })
	return sources
}

// gone reports a resource that is known not to exist. Another account answers
// "not found" to a caller that it does not trust, so that proves nothing.
func (f *facts) gone(arn string, err error) bool {
	return awsx.IsNotFound(err) && accountOf(arn) == f.account
}

func accountOf(arn string) string { return awsx.ParseARN(arn).AccountID }
func regionOf(arn string) string  { return awsx.ParseARN(arn).Region }

// sibling is the ARN of another resource in the same account and region.
func sibling(of, service, resource string) string {
	arn := awsx.ParseARN(of)
	arn.Service, arn.Resource = service, resource
	return arn.String()
}

// keyARN completes the key ID or alias of a queue or topic.
func keyARN(owner, keyID string) string {
	switch {
	case keyID == "" || strings.HasPrefix(keyID, "arn:"):
		return keyID
	case strings.HasPrefix(keyID, "alias/"):
		return sibling(owner, "kms", keyID)
	}
	return sibling(owner, "kms", "key/"+keyID)
}
