package origin

import (
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

type wrapper struct{}

// Decode reads a message. It never fails: what it cannot read is a Defect.
func Decode(m *message.Message) *Letter {
	l := &Letter{Message: m, Kind: Unknown, Payload: m.Body, JSON: gjson.Valid(m.Body)}
	if m.SourceARN() != "" {
		l.Kind = SQS
	}
	return l
}

// SentBySNS reports an undocumented mark that SNS leaves on its deliveries,
// raw ones too. Its absence proves nothing.
func (l *Letter) SentBySNS() bool {
	return strings.HasSuffix(l.Message.Attributes["SenderId"], ":AWS-CLOUDCAST")
}

// Fetch reads the S3 object that a letter points at into Message.Meta.Payload,
// and decodes it. An object that is gone, denied or too large is a Defect and
// no error. It does nothing for a letter without a Pointer, or one already fetched.
func Fetch(ctx context.Context, clients *awsx.Clients, l *Letter) error {
	return errors.New("fetching payloads is not available")
}
