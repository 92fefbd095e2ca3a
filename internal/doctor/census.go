package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/filterpolicy"
	"github.com/undlq/undlq/internal/wiring"
)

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

// Census counts topics and subscriptions. Its text is AWS's: escape it for display.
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
func (d *Doctor) Census(ctx context.Context, topic string) (*Census, error) {
	d.wiring.Forget()
	arns, err := d.topicsNamed(ctx, topic)
	if err != nil {
		return nil, err
	}
	type walk struct {
		topic string
		rows  answer[[]wiring.Subscription]
	}
	var walks []*walk
	for _, arn := range arns {
		walks = append(walks, &walk{topic: arn})
	}
	each(walks, func(w *walk) { w.rows = answered(d.wiring.Subscriptions(ctx, w.topic)) })
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	census := &Census{Topics: len(arns), TopicARNs: arns, Protocols: map[string]int{}}
	for _, w := range walks {
		if err := w.rows.err; err != nil && (topic != "" || awsx.IsLoginError(err)) {
			return nil, err
		} else if err != nil {
			census.skip(w.topic, err)
		}
		for _, s := range w.rows.value {
			census.add(s)
		}
	}
	return census, nil
}

func (d *Doctor) topicsNamed(ctx context.Context, topic string) ([]string, error) {
	if topic == "" {
		arns, err := d.wiring.Topics(ctx, "")
		return slices.Sorted(slices.Values(arns)), err
	}
	arn, err := d.topicARN(ctx, topic)
	return []string{arn}, err
}

func (c *Census) skip(resource string, err error) string {
	reason := awsx.Unchecked(err)
	if awsx.IsNotFound(err) {
		reason = "deleted while the list was read"
	}
	c.Skipped = append(c.Skipped, Skipped{resource, reason})
	return reason
}

func (c *Census) add(s wiring.Subscription) {
	row := Row{Topic: s.TopicARN, Subscription: s.ARN, Protocol: s.Protocol, Endpoint: s.Endpoint, DLQ: s.DeadLetterARN}
	if s.Err != nil {
		row.Unchecked = c.skip(s.ARN, s.Err)
	}
	if filter := strings.TrimSpace(s.FilterPolicy); filter != "" && filter != "null" {
		if row.Filter = gjson.Get(filter, "@ugly").Raw; row.Filter == "{}" {
			row.Filter = ""
		}
	}
	known := s.Confirmed() && s.Err == nil
	for _, mark := range []struct {
		flag  Flag
		holds bool
	}{
		{FlagPending, s.Pending()},
		{FlagDeleted, s.Deleted()},
		{FlagNoFilter, known && row.Filter == ""},
		{FlagBodyScope, known && s.FilterScope == filterpolicy.ScopeBody},
		{FlagRaw, known && s.Raw},
		{FlagNoDLQ, known && s.DeadLetterARN == ""},
	} {
		if mark.holds {
			row.Flags = append(row.Flags, mark.flag)
		}
	}
	c.Subscriptions++
	c.Protocols[s.Protocol]++
	c.Rows = append(c.Rows, row)
	if len(row.Flags) > 0 {
		c.Flagged = append(c.Flagged, row)
	}
}
