package idempotency

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"
)

const (
	// The attributes of an item, and the index that lists items by tag.
	keyAttribute     = "id"
	formatAttribute  = "format"
	versionAttribute = "version"
	dataAttribute    = "data"
	tagAttribute     = "tag"
	expiresAttribute = "expires"
	tagIndex         = "by-tag"

	// tagShards spreads a queue's rows over the index, where one key takes only 1,000 writes a second.
	tagShards = 8
	// writerSlots is how many signatures of its latest writes an item keeps.
	writerSlots = 8

	maxKeysPerRead = 100
	callsAtOnce    = 32
	// dynamoTimeout bounds a read or a write with all its retries.
	dynamoTimeout = 30 * time.Second
)

type item = map[string]types.AttributeValue

func openDynamo(ctx context.Context, config aws.Config, name string) (store, error) {
	table, err := newDynamoTable(config, name)
	if err != nil {
		return nil, err
	}
	if err := table.checkFormat(ctx); err != nil {
		return nil, err
	}
	return table, nil
}

// uncancelled ignores its parent's cancellation, as a run that is being stopped must still settle its claims.
func uncancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), dynamoTimeout)
}

func (t *dynamoTable) get(ctx context.Context, keys []rowKey) ([]row, error) {
	distinct := make(map[rowKey]row, len(keys))
	for _, key := range keys {
		distinct[key] = row{}
	}
	batches := slices.Collect(slices.Chunk(slices.Collect(maps.Keys(distinct)), maxKeysPerRead))
	found, err := readAll(len(batches), func(i int) ([]row, error) { return t.readBatch(ctx, batches[i]) })
	if err != nil {
		return nil, err
	}
	for _, r := range found {
		distinct[r.key] = r
	}
	rows := make([]row, len(keys))
	for i, key := range keys {
		rows[i] = distinct[key]
	}
	return rows, nil
}

// readAll joins the results of n reads, several of which run at once.
func readAll[T any](n int, read func(i int) ([]T, error)) ([]T, error) {
	found := make([][]T, n)
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i := range found {
		group.Go(func() (err error) {
			found[i], err = read(i)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

// readBatch leaves out expired items, which DynamoDB keeps for days before it drops them.
func (t *dynamoTable) readBatch(ctx context.Context, keys []rowKey) ([]row, error) {
	ctx, cancel := uncancelled(ctx)
	defer cancel()
	wanted := make([]item, len(keys))
	for i, key := range keys {
		wanted[i] = itemKey(key)
	}
	var rows []row
	for attempt := 1; ; attempt++ {
		out, err := t.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{t.name: {Keys: wanted, ConsistentRead: new(true)}},
		})
		if err != nil {
			return nil, t.fail(err, "dynamodb:BatchGetItem")
		}
		// A table that was named by its ARN may come back under its name.
		for _, stored := range slices.Concat(slices.Collect(maps.Values(out.Responses))...) {
			r, err := t.rowOf(stored)
			if err != nil {
				return nil, err
			}
			if r.expires.IsZero() || r.expires.Unix() >= time.Now().Unix() {
				rows = append(rows, r)
			}
		}
		wanted = nil
		for _, rest := range out.UnprocessedKeys {
			wanted = append(wanted, rest.Keys...)
		}
		if len(wanted) == 0 {
			return rows, nil
		}
		// A reply always brings some of the keys, so the pause stays short.
		time.Sleep(backoff(min(attempt, 3)))
	}
}

func (t *dynamoTable) put(ctx context.Context, rows []row) ([]bool, error) {
	written := make([]bool, len(rows))
	seen := make(map[rowKey]bool, len(rows))
	group, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	group.SetLimit(callsAtOnce)
	for i, r := range rows {
		if seen[r.key] || failed.Err() != nil {
			continue
		}
		seen[r.key] = true
		group.Go(func() (err error) {
			written[i], err = t.write(ctx, r)
			return err
		})
	}
	return written, group.Wait()
}

// write stores a random signature with the new version. If a reply is lost, the SDK's retry fails
// its condition, and the signature shows whether the first try succeeded.
func (t *dynamoTable) write(ctx context.Context, r row) (bool, error) {
	ctx, cancel := uncancelled(ctx)
	defer cancel()
	slot, signature := "writer"+strconv.FormatInt((r.version+1)%writerSlots, 10), rand.Text()[:13]
	_, err := t.client.UpdateItem(ctx, t.conditionalUpdate(r, slot, signature))
	refusal, refused := errors.AsType[*types.ConditionalCheckFailedException](err)
	if !refused {
		return err == nil, t.fail(err, "dynamodb:UpdateItem")
	}
	current := refusal.Item
	if current == nil {
		// Either the item is gone, or this store does not return the one that blocked the write.
		if current, err = t.readItem(ctx, itemKey(r.key)); err != nil {
			return false, err
		}
	}
	return textOf(current[slot]) == signature, nil
}

func (t *dynamoTable) conditionalUpdate(r row, slot, signature string) *dynamodb.UpdateItemInput {
	set, remove := "SET #format = :format, #version = :next, #data = :data, #writer = :writer", ""
	values := item{
		":format": numberValue(formatVersion), ":next": numberValue(r.version + 1), ":now": numberValue(time.Now().Unix()),
		":data": textValue(string(r.data)), ":writer": textValue(signature),
	}
	optional := func(name string, present bool, value types.AttributeValue) {
		switch {
		case present:
			set, values[":"+name] = set+", #"+name+" = :"+name, value
		case remove == "":
			remove = " REMOVE #" + name
		default:
			remove += ", #" + name
		}
	}
	optional("tag", r.tag != 0, shardValue(r.tag, int(r.key[0])%tagShards))
	optional("expires", !r.expires.IsZero(), numberValue(r.expires.Unix()))

	condition := "attribute_not_exists(#version) OR #expires < :now"
	if r.version != 0 {
		condition = "#version = :version AND (attribute_not_exists(#expires) OR #expires >= :now)"
		values[":version"] = numberValue(r.version)
	}
	return &dynamodb.UpdateItemInput{
		TableName: &t.name, Key: itemKey(r.key), UpdateExpression: new(set + remove), ConditionExpression: &condition,
		ExpressionAttributeNames: map[string]string{
			"#format": formatAttribute, "#version": versionAttribute, "#data": dataAttribute,
			"#tag": tagAttribute, "#expires": expiresAttribute, "#writer": slot,
		},
		ExpressionAttributeValues:           values,
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	}
}

// tagged reads an index, which can lag behind the table by a moment. No claim depends on it.
func (t *dynamoTable) tagged(ctx context.Context, tag int64) ([]rowKey, error) {
	return readAll(tagShards, func(shard int) ([]rowKey, error) { return t.queryShard(ctx, shardValue(tag, shard)) })
}

func (t *dynamoTable) queryShard(ctx context.Context, shard types.AttributeValue) (keys []rowKey, err error) {
	pages := dynamodb.NewQueryPaginator(t.client, &dynamodb.QueryInput{
		TableName: &t.name, IndexName: new(tagIndex), KeyConditionExpression: new("#tag = :tag"),
		ExpressionAttributeNames: map[string]string{"#tag": tagAttribute}, ExpressionAttributeValues: item{":tag": shard},
	})
	for pages.HasMorePages() {
		pageCtx, cancel := uncancelled(ctx)
		page, err := pages.NextPage(pageCtx)
		cancel()
		if err != nil {
			return nil, t.fail(err, "dynamodb:Query")
		}
		for _, stored := range page.Items {
			if key, ok := rowKeyOf(stored); ok {
				keys = append(keys, key)
			}
		}
	}
	return keys, nil
}

// prune leaves the work to the table's TTL.
func (t *dynamoTable) prune(context.Context) error { return nil }

func (t *dynamoTable) close() error { return nil }

func (t *dynamoTable) rowOf(stored item) (row, error) {
	if numberOf(stored[formatAttribute]) > formatVersion {
		return row{}, t.newer()
	}
	key, ok := rowKeyOf(stored)
	r := row{key: key, version: numberOf(stored[versionAttribute]), data: []byte(textOf(stored[dataAttribute]))}
	if !ok || r.version < 1 {
		return row{}, fmt.Errorf("the ledger dynamodb://%s is damaged: item %q has no version; restore the table from a backup",
			t.name, textOf(stored[keyAttribute]))
	}
	if seconds := numberOf(stored[expiresAttribute]); seconds != 0 {
		r.expires = time.Unix(seconds, 0)
	}
	return r, nil
}

func itemKey(key rowKey) item { return item{keyAttribute: textValue(hex.EncodeToString(key[:]))} }

func rowKeyOf(stored item) (rowKey, bool) {
	key, err := hex.DecodeString(textOf(stored[keyAttribute]))
	if err != nil || len(key) != len(rowKey{}) {
		return rowKey{}, false
	}
	return rowKey(key), true
}

func shardValue(tag int64, shard int) types.AttributeValue {
	return textValue(fmt.Sprintf("%x-%d", tag, shard))
}

func textValue(text string) types.AttributeValue { return &types.AttributeValueMemberS{Value: text} }

func numberValue(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func textOf(value types.AttributeValue) string {
	if text, ok := value.(*types.AttributeValueMemberS); ok {
		return text.Value
	}
	return ""
}

func numberOf(value types.AttributeValue) int64 {
	number, ok := value.(*types.AttributeValueMemberN)
	if !ok {
		return 0
	}
	n, _ := strconv.ParseInt(number.Value, 10, 64) // What is not a whole number reads as absent.
	return n
}
