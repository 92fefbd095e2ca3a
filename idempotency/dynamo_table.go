package idempotency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/safe"
)

const (
	// formatKey names the item in which a later release marks a table that this one must not use.
	formatKey = "format"
	// dynamoAttempts is high because every call can be repeated, and a failed one stops a run.
	dynamoAttempts = 10
	creationWait   = 5 * time.Minute
)

// TableOptions say which DynamoDB table to create.
type TableOptions struct {
	AWS aws.Config
	// Table is a name or an ARN, with or without "dynamodb://" before it.
	Table string
}

// CreateTable makes the table for a shared ledger, billed on demand and with a
// TTL, and waits until it can be used. For a table that is there already it
// checks the layout, turns the TTL on if need be, and returns false.
func CreateTable(ctx context.Context, options TableOptions) (created bool, err error) {
	table, err := newDynamoTable(options.AWS, strings.TrimPrefix(options.Table, "dynamodb://"))
	if err != nil {
		return false, err
	}
	_, err = table.client.CreateTable(ctx, tableLayout(table.name))
	if _, exists := errors.AsType[*types.ResourceInUseException](err); err != nil && !exists {
		return false, table.callError(err, "dynamodb:CreateTable")
	}
	created = err == nil
	description, err := table.awaitActive(ctx)
	if err != nil {
		return created, err
	}
	if !hasLayout(description) {
		return created, fmt.Errorf("the table %s exists, but is not a ledger: that has the string key %q and an index %q on %q; choose another name",
			table.name, keyAttribute, tagIndex, tagAttribute)
	}
	if err := table.checkFormat(ctx); err != nil {
		return created, err
	}
	return created, table.enableTTL(ctx)
}

func hashKey(attribute string) []types.KeySchemaElement {
	return []types.KeySchemaElement{{AttributeName: &attribute, KeyType: types.KeyTypeHash}}
}

func tableLayout(name string) *dynamodb.CreateTableInput {
	return &dynamodb.CreateTableInput{
		TableName: &name, BillingMode: types.BillingModePayPerRequest, KeySchema: hashKey(keyAttribute),
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: new(keyAttribute), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: new(tagAttribute), AttributeType: types.ScalarAttributeTypeS},
		},
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{{
			IndexName: new(tagIndex), KeySchema: hashKey(tagAttribute),
			Projection: &types.Projection{ProjectionType: types.ProjectionTypeKeysOnly},
		}},
	}
}

func hasLayout(table *types.TableDescription) bool {
	keyedBy := func(schema []types.KeySchemaElement, attribute string) bool {
		return len(schema) == 1 && aws.ToString(schema[0].AttributeName) == attribute &&
			slices.ContainsFunc(table.AttributeDefinitions, func(d types.AttributeDefinition) bool {
				return aws.ToString(d.AttributeName) == attribute && d.AttributeType == types.ScalarAttributeTypeS
			})
	}
	return keyedBy(table.KeySchema, keyAttribute) &&
		slices.ContainsFunc(table.GlobalSecondaryIndexes, func(index types.GlobalSecondaryIndexDescription) bool {
			return aws.ToString(index.IndexName) == tagIndex && keyedBy(index.KeySchema, tagAttribute)
		})
}

// dynamoTable is a store that keeps each row as one item, written only on condition of its version.
type dynamoTable struct {
	client       *dynamodb.Client
	name, region string
}

var tableName = regexp.MustCompile(`^(arn:[a-z-]+:dynamodb:[a-z0-9-]+:\d{12}:table/)?[A-Za-z0-9_.-]{3,255}$`)

func newDynamoTable(config aws.Config, name string) (*dynamoTable, error) {
	if !tableName.MatchString(name) {
		return nil, fmt.Errorf("%q is not a DynamoDB table: give dynamodb://TABLE, with a table's ARN or a name of 3 to 255 letters, digits, and _ . -", name)
	}
	region := cmp.Or(awsx.ParseARN(name).Region, config.Region)
	client := dynamodb.NewFromConfig(awsx.Bounded(config), func(o *dynamodb.Options) {
		o.Region, o.RetryMaxAttempts = region, dynamoAttempts
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts, r.RateLimiter = dynamoAttempts, ratelimit.None
			r.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
		})
	})
	return &dynamoTable{client: client, name: name, region: region}, nil
}

// backoff doubles from about 25 ms to about 1.6 s.
func backoff(attempt int) time.Duration {
	pause := 25 * time.Millisecond << min(max(attempt-1, 0), 6)
	return pause/2 + rand.N(pause)
}

func (t *dynamoTable) awaitActive(ctx context.Context) (*types.TableDescription, error) {
	for deadline := time.Now().Add(creationWait); time.Now().Before(deadline); {
		out, err := t.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &t.name})
		// A table that was just created can be unknown for a moment.
		if err != nil && !awsx.IsNotFound(err) {
			return nil, t.callError(err, "dynamodb:DescribeTable")
		}
		if err == nil && out.Table != nil && out.Table.TableStatus != types.TableStatusCreating {
			return out.Table, nil
		}
		if err := pause.For(ctx, time.Second); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the table %s is still not ready after %s; run the same command again to finish setting it up", t.name, creationWait)
}

func (t *dynamoTable) enableTTL(ctx context.Context) error {
	out, err := t.client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &t.name})
	if err != nil {
		return t.callError(err, "dynamodb:DescribeTimeToLive")
	}
	on := []types.TimeToLiveStatus{types.TimeToLiveStatusEnabled, types.TimeToLiveStatusEnabling}
	if ttl := out.TimeToLiveDescription; ttl != nil && slices.Contains(on, ttl.TimeToLiveStatus) {
		if attribute := aws.ToString(ttl.AttributeName); attribute != expiresAttribute {
			return fmt.Errorf("the table %s expires items by %q, where a ledger needs %q; choose another name", t.name, attribute, expiresAttribute)
		}
		return nil
	}
	_, err = t.client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName: &t.name, TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: new(expiresAttribute), Enabled: new(true)},
	})
	return t.callError(err, "dynamodb:UpdateTimeToLive")
}

// checkFormat also shows that the table is there, and has the ledger's key.
func (t *dynamoTable) checkFormat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, dynamoTimeout)
	defer cancel()
	marker, err := t.readItem(ctx, item{keyAttribute: textValue(formatKey)})
	if err == nil && numberOf(marker[formatAttribute]) > formatVersion {
		return t.newer()
	}
	return err
}

func (t *dynamoTable) readItem(ctx context.Context, key item) (item, error) {
	out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: key, ConsistentRead: new(true)})
	if err != nil {
		return nil, t.fail(err, "dynamodb:GetItem")
	}
	return out.Item, nil
}

func (t *dynamoTable) newer() error {
	return fmt.Errorf("the ledger dynamodb://%s cannot be used: %w", t.name, errNewer)
}

func (t *dynamoTable) callError(err error, permission string) error {
	if err == nil {
		return nil
	}
	return &awsx.CallError{Permission: permission, Resource: t.name, Region: t.region, Err: err}
}

// fail is callError for a table that should be a ledger already.
func (t *dynamoTable) fail(err error, permission string) error {
	err = t.callError(err, permission)
	if awsx.IsNotFound(err) || awsx.Code(err) == "ValidationException" {
		return fmt.Errorf("%w. `undlq ledger create %s` makes a ledger's table, or checks one", err, safe.Shell("dynamodb://"+t.name))
	}
	return err
}
