package released

import (
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/tui"
)

// Functions and variables.

var _ = is[error](&tui.ErrIncomplete)
var _ = is[error](&tui.ErrInterrupted)
var _ func(context.Context, tui.Options) error = tui.Run

// Fields.

func _(v *tui.Options) {
	all(is[*dlq.Engine](&v.Engine), is[aws.Config](&v.AWS), is[string](&v.Profile, &v.Incident, &v.Source),
		is[dlq.Plan](&v.Defaults), is[[]string](&v.Logs, &v.Profiles),
		is[func(ctx context.Context, profile string, region string) (*dlq.Engine, aws.Config, error)](&v.Connect),
		is[<-chan string](&v.Warnings), is[bool](&v.Practice), is[io.Reader](&v.Input), is[io.Writer](&v.Output))
}
