package awsx

import (
	"context"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Now reads AWS's clock from a reply about the queue. Without a queue it asks STS, which needs no permission.
func (c *Clients) Now(ctx context.Context, queue string) (time.Time, error) {
	if queue != "" {
		q, err := c.Queue(ctx, queue)
		if err != nil {
			return time.Time{}, err
		}
		return withinSecond(q.At), nil
	}
	out, err := c.STS("").GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return time.Time{}, c.Fail(err, "sts:GetCallerIdentity", "")
	}
	if at, ok := awsmiddleware.GetServerTime(out.ResultMetadata); ok {
		return withinSecond(at), nil
	}
	return time.Now(), nil
}

// withinSecond keeps the precision of a local clock that agrees with a Date header, which has whole seconds.
func withinSecond(date time.Time) time.Time {
	return date.Add(min(max(time.Since(date), 0), time.Second))
}
