package released

import (
	"context"
	"iter"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/archive"
)

// Functions and variables.

var _ = is[error](&archive.ErrEmpty)
var _ func(*archive.Message) ([]byte, error) = archive.Marshal
var _ func(context.Context, archive.Options) (*archive.Archive, error) = archive.Open
var _ func([]byte) (*archive.Message, error) = archive.Unmarshal

// Methods.

var _ interface {
	Messages(context.Context) iter.Seq2[*archive.Message, error]
	Place() string
	Probe(context.Context) error
	Write(context.Context, []*archive.Message) (string, error)
} = new(archive.Archive)

var _ interface{ IsBinary() bool } = archive.Attribute{}

var _ interface {
	GroupID() string
	Ordered() bool
	SentAt() time.Time
	Sequence() string
	Size() int
	SourceARN() string
	TraceHeader() string
} = new(archive.Message)

// Fields.

func _(v *archive.Attribute) {
	all(is[string](&v.DataType, &v.StringValue), is[[]byte](&v.BinaryValue))
}

func _(v *archive.Message) {
	all(is[string](&v.ID, &v.Body), is[map[string]string](&v.Attributes), is[map[string]archive.Attribute](&v.MessageAttributes),
		is[archive.Meta](&v.Meta))
}

func _(v *archive.Meta) {
	all(is[int](&v.Version), is[string](&v.Queue, &v.Origin, &v.Cause, &v.CauseTitle, &v.Run, &v.Incident, &v.Reason, &v.Who),
		is[time.Time](&v.When), is[bool](&v.Kept), is[[]byte](&v.Payload))
}

func _(v *archive.Options) { all(is[aws.Config](&v.AWS), is[string](&v.Place)) }
