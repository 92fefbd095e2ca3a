package idempotency

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func openDynamo(context.Context, aws.Config, string) (store, error) {
	return nil, errors.New("the DynamoDB ledger is not built yet")
}
