// Package doctor says what is wrong with the queues and topics around a
// dead-letter queue. It gathers facts once, then runs each check as a pure
// function of them. It receives nothing, and only Probe changes anything.
package doctor

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

// Doctor is safe for concurrent use. Each call reads AWS afresh.
type Doctor struct {
	clients *awsx.Clients
}

// New calls nothing.
func New(config aws.Config) *Doctor { return &Doctor{clients: awsx.New(config)} }

var errSoon = errors.New("not built yet")

// Diagnose checks a queue or topic, given by name, URL or ARN, and all that is
// wired to it. An empty target means the whole region.
func (d *Doctor) Diagnose(ctx context.Context, target string) (*Report, error) { return nil, errSoon }

// DrawPath draws Path as a tree, with each break marked.
func (r *Report) DrawPath() []PathLine { return nil }

// Flag marks a subscription that deserves a look.
type Flag string

// The flags of a census.
const (
	FlagPending   Flag = "pending"
	FlagDeleted   Flag = "deleted"
	FlagNoFilter  Flag = "no_filter"
	FlagBodyScope Flag = "body_scope"
	FlagRaw       Flag = "raw"
	FlagNoDLQ     Flag = "no_dlq"
)

// Census counts topics and subscriptions.
type Census struct {
	Topics        int            `json:"topics"`
	Subscriptions int            `json:"subscriptions"`
	Protocols     map[string]int `json:"protocols"`
	Flagged       []Row          `json:"flagged"`
	// Skipped names what could not be read.
	Skipped []Skipped `json:"skipped"`
	// TopicARNs lists every topic, those without subscriptions too.
	TopicARNs []string `json:"-"`
	// Rows lists every subscription, flagged or not, by topic.
	Rows []Row `json:"rows,omitempty"`
}

// Row is one subscription. Secrets in its endpoint are masked.
type Row struct {
	Topic string `json:"topic"`
	// Subscription is its ARN, or PendingConfirmation, or Deleted.
	Subscription string `json:"subscription"`
	Protocol     string `json:"protocol"`
	Endpoint     string `json:"endpoint"`
	Flags        []Flag `json:"flags"`
	Filter       string `json:"filter,omitempty"`
	DLQ          string `json:"dlq,omitempty"`
	// Unchecked says why its attributes are unknown, if they are.
	Unchecked string `json:"unchecked,omitempty"`
}

// Skipped is a topic or subscription that was denied, or vanished during the walk.
type Skipped struct {
	Resource string `json:"resource"`
	Reason   string `json:"reason"`
}

// Census walks the subscriptions of one topic, given by name or ARN, or of every topic if topic is empty.
func (d *Doctor) Census(ctx context.Context, topic string) (*Census, error) { return nil, errSoon }

// Message is what a publisher would send.
type Message struct {
	Body       string
	Subject    string
	Attributes map[string]message.Attribute
	// GroupID is needed only to probe a FIFO topic.
	GroupID string
}

// FromDeadLetter is the message that was published: the contents of the SNS
// envelope, if there is one, and its topic; else the body and attributes as they are.
func FromDeadLetter(m *message.Message) (published Message, topicARN string) {
	return Message{Body: m.Body, Attributes: m.MessageAttributes}, ""
}

// Verdict is what would become of a message at one subscription.
type Verdict string

// The verdicts.
const (
	Delivered Verdict = "delivered"
	Filtered  Verdict = "filtered"
	Blocked   Verdict = "blocked"
	Unknown   Verdict = "unknown"
)

// Explanation says who would get a message.
type Explanation struct {
	Topic         string     `json:"topic"`
	Subscriptions []Delivery `json:"subscriptions"`
}

// Delivery is the verdict for one subscription. Its text is safe to print.
type Delivery struct {
	Subscription string  `json:"subscription"`
	Protocol     string  `json:"protocol"`
	Endpoint     string  `json:"endpoint"`
	Verdict      Verdict `json:"verdict"`
	Reason       string  `json:"reason"`
	// Fix holds shell commands that would lift a block.
	Fix []string `json:"fix,omitempty"`
}

// Explain says what each subscription of a topic would do with a message. It publishes nothing.
func (d *Doctor) Explain(ctx context.Context, topic string, m Message) (*Explanation, error) {
	return nil, errSoon
}
