package dest

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

const maxInvokeBytes = 6 << 20

func (r *Router) describeFunction(ctx context.Context, d *Destination) error {
	d.MaxBatch, d.MaxBatchBytes = 1, maxInvokeBytes
	d.maxBytes, d.limit = maxInvokeBytes, "Lambda's limit"
	function, err := r.target.Function(ctx, d.Name)
	d.invokeARN, d.Name = function.Invocable(d.Name), strings.TrimSuffix(d.Name, wiring.Latest)
	return r.checkExists(err, d)
}

// invoke waits for the function, as an asynchronous invocation would report only that it was queued.
func (d *Destination) invoke(ctx context.Context, delivery *Delivery) Receipt {
	out, err := d.Clients.Lambda(d.region).Invoke(ctx, &lambda.InvokeInput{
		FunctionName: &d.invokeARN, InvocationType: types.InvocationTypeRequestResponse, Payload: []byte(delivery.Body),
	}, func(o *lambda.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return d.callFailed(1, err, "lambda:InvokeFunction")[0]
	}
	var receipt Receipt
	receipt.NewID, _ = awsmiddleware.GetRequestIDMetadata(out.ResultMetadata)
	failure := ""
	if kind := aws.ToString(out.FunctionError); kind != "" {
		said := gjson.GetManyBytes(out.Payload, "errorType", "errorMessage")
		failure = cmp.Or(strings.Trim(said[0].String()+": "+said[1].String(), ": "), kind)
	} else if delivery.asBatch && gjson.GetBytes(out.Payload, "batchItemFailures.#").Int() > 0 {
		failure = "the function listed the message in batchItemFailures"
	}
	if failure != "" {
		receipt.Err = fmt.Errorf("the function %s failed: %.300s", awsx.Name(d.Name), failure)
		receipt.Fate, receipt.Handled = awsx.Rejected, true
	}
	return receipt
}
