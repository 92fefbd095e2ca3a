package sandbox

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

// DynamoDB here has what the ledger uses: hash keys, strings and whole numbers.
// As on AWS, expired items linger, and a read that is not consistent can be stale.
func init() {
	register("dynamodb", service{
		protocol:  jsonProtocol{},
		throttled: &Error{Code: "ProvisionedThroughputExceededException"},
	})
	handle("dynamodb", "CreateTable", (*Sandbox).createTable)
	handleOn("dynamodb", "DescribeTable", (*Sandbox).tableOf, (*dynamoTable).describeTable)
	handleOn("dynamodb", "DescribeTimeToLive", (*Sandbox).tableOf, (*dynamoTable).describeTimeToLive)
	handleOn("dynamodb", "UpdateTimeToLive", (*Sandbox).tableOf, (*dynamoTable).updateTimeToLive)
	handleOn("dynamodb", "GetItem", (*Sandbox).tableOf, (*dynamoTable).getItem)
	handle("dynamodb", "BatchGetItem", (*Sandbox).batchGetItem)
	handle("dynamodb", "UpdateItem", (*Sandbox).updateItem)
	handleOn("dynamodb", "Query", (*Sandbox).tableOf, (*dynamoTable).queryIndex)
}

type dynamoValue struct {
	S string `json:",omitempty"`
	N string `json:",omitempty"`
}

// dynamoItem is replaced whole, never changed, so that replies can share it.
type dynamoItem map[string]dynamoValue

type dynamoKeySchema []struct{ AttributeName, KeyType string }

type dynamoIndex struct {
	IndexName string
	KeySchema dynamoKeySchema
}

type dynamoLayout struct {
	TableName              string
	TableStatus            string
	KeySchema              dynamoKeySchema
	AttributeDefinitions   []struct{ AttributeName, AttributeType string }
	GlobalSecondaryIndexes []dynamoIndex `json:",omitempty"`
}

type dynamoTable struct {
	sb           *Sandbox
	layout       dynamoLayout
	ttl          string
	items, stale map[string]dynamoItem
}

// dynamoRequest has the fields of all calls on one table.
type dynamoRequest struct {
	TableName, IndexName    string
	Key                     dynamoItem
	ConsistentRead          bool
	TimeToLiveSpecification struct{ AttributeName string }

	UpdateExpression, ConditionExpression, KeyConditionExpression string
	ExpressionAttributeNames                                      map[string]string
	ExpressionAttributeValues                                     dynamoItem
	ReturnValuesOnConditionCheckFailure                           string
	ExclusiveStartKey                                             dynamoItem
}

func tableARN(c *call, name string) string { return c.arn("dynamodb", "table/"+path.Base(name)) }

func (in *dynamoRequest) describe(_ *Sandbox, c *call) {
	if c.Resource = tableARN(c, in.TableName); in.IndexName != "" {
		c.Resource += "/index/" + in.IndexName
	}
}

func (in *dynamoLayout) describe(_ *Sandbox, c *call) { c.Resource = tableARN(c, in.TableName) }

func dynamoInvalid(format string, args ...any) *Error {
	return errorf(400, "ValidationException", format, args...)
}

func (sb *Sandbox) tableOf(c *call) (*dynamoTable, error) {
	arn, _, _ := strings.Cut(c.Resource, "/index/")
	if table := sb.tables[arn]; table != nil {
		return table, nil
	}
	return nil, errNoTable
}

var errNoTable = errorf(400, "ResourceNotFoundException", "Requested resource not found")

func (sb *Sandbox) createTable(c *call, in *dynamoLayout) (map[string]dynamoLayout, error) {
	if sb.tables[c.Resource] != nil {
		return nil, errorf(400, "ResourceInUseException", "Table already exists: %s", in.TableName)
	}
	if len(in.KeySchema) != 1 {
		return nil, dynamoInvalid("The sandbox has only tables with a hash key alone")
	}
	in.TableStatus = "CREATING"
	sb.tables[c.Resource] = &dynamoTable{sb: sb, layout: *in, items: map[string]dynamoItem{}, stale: map[string]dynamoItem{}}
	return map[string]dynamoLayout{"TableDescription": *in}, nil
}

// describeTable shows a new table as being created, once.
func (t *dynamoTable) describeTable(_ *call, in *dynamoRequest) (map[string]dynamoLayout, error) {
	layout := t.layout
	t.layout.TableStatus = "ACTIVE"
	return map[string]dynamoLayout{"Table": layout}, nil
}

func (t *dynamoTable) describeTimeToLive(_ *call, in *dynamoRequest) (map[string]map[string]string, error) {
	ttl := map[string]string{"TimeToLiveStatus": "DISABLED"}
	if t.ttl != "" {
		ttl = map[string]string{"TimeToLiveStatus": "ENABLED", "AttributeName": t.ttl}
	}
	return map[string]map[string]string{"TimeToLiveDescription": ttl}, nil
}

func (t *dynamoTable) updateTimeToLive(_ *call, in *dynamoRequest) (out struct{}, err error) {
	switch {
	case t.layout.TableStatus != "ACTIVE":
		return out, errorf(400, "ResourceInUseException", "The table is being created")
	case t.ttl != "":
		return out, dynamoInvalid("TimeToLive is already enabled")
	}
	t.ttl = in.TimeToLiveSpecification.AttributeName
	return out, nil
}

func (t *dynamoTable) keyName() string { return t.layout.KeySchema[0].AttributeName }

func (t *dynamoTable) read(key dynamoItem, consistent bool) (dynamoItem, error) {
	id := key[t.keyName()].S
	switch {
	case id == "" || len(key) != 1:
		return nil, dynamoInvalid("The provided key element does not match the schema")
	case consistent:
		return t.items[id], nil
	}
	return t.stale[id], nil
}

type dynamoItemReply struct {
	Type string     `json:"__type,omitempty"`
	Item dynamoItem `json:",omitempty"`
}

func (t *dynamoTable) getItem(_ *call, in *dynamoRequest) (out dynamoItemReply, err error) {
	out.Item, err = t.read(in.Key, in.ConsistentRead)
	return out, err
}

type dynamoKeys struct {
	Keys           []dynamoItem
	ConsistentRead bool
}

type batchGetInput struct{ RequestItems map[string]dynamoKeys }

func (in *batchGetInput) describe(_ *Sandbox, c *call) {
	for name := range in.RequestItems {
		c.Resource = tableARN(c, name)
	}
}

type batchGetOutput struct {
	Responses       map[string][]dynamoItem
	UnprocessedKeys map[string]dynamoKeys
}

// batchGetItem leaves the keys past Conditions.PageSize unprocessed.
func (sb *Sandbox) batchGetItem(c *call, in *batchGetInput) (batchGetOutput, error) {
	out := batchGetOutput{map[string][]dynamoItem{}, map[string]dynamoKeys{}}
	for name, wanted := range in.RequestItems {
		table := sb.tables[tableARN(c, name)]
		if table == nil {
			return out, errNoTable
		}
		distinct := map[dynamoValue]bool{}
		for _, key := range wanted.Keys {
			distinct[key[table.keyName()]] = true
		}
		if n := len(wanted.Keys); n == 0 || n > 100 || len(distinct) < n {
			return out, dynamoInvalid("BatchGetItem takes 1 to 100 keys, each once")
		}
		now, _, _ := page(sb, wanted.Keys, "", len(wanted.Keys)) // The first page needs no token.
		if rest := wanted.Keys[len(now):]; len(rest) > 0 {
			out.UnprocessedKeys[name] = dynamoKeys{rest, wanted.ConsistentRead}
		}
		for _, key := range slices.Backward(now) {
			found, err := table.read(key, wanted.ConsistentRead)
			if err != nil {
				return out, err
			}
			if found != nil {
				out.Responses[name] = append(out.Responses[name], found)
			}
		}
	}
	return out, nil
}

func (sb *Sandbox) updateItem(c *call, in *dynamoRequest) (*reply, error) {
	const contentType = "application/x-amz-json-1.0"
	table, err := sb.tableOf(c)
	if err != nil {
		return nil, err
	}
	old, err := table.read(in.Key, true)
	if err != nil {
		return nil, err
	}
	next := maps.Clone(in.Key)
	maps.Copy(next, old)
	reader := newExpressionReader(in)
	holds := reader.condition(in.ConditionExpression, old)
	reader.update(in.UpdateExpression, next)
	if err := reader.finish(); err != nil {
		return nil, err
	}
	if !holds {
		refusal := dynamoItemReply{Type: "com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException"}
		if in.ReturnValuesOnConditionCheckFailure == "ALL_OLD" {
			refusal.Item = old
		}
		body, err := json.Marshal(refusal)
		return newReply(http.StatusBadRequest, contentType, body), err
	}
	id := in.Key[table.keyName()].S
	table.stale[id], table.items[id] = old, next
	return newReply(http.StatusOK, contentType, []byte("{}")), nil
}

type dynamoPage struct {
	Items            []dynamoItem
	LastEvaluatedKey dynamoItem `json:",omitempty"`
}

func (t *dynamoTable) queryIndex(_ *call, in *dynamoRequest) (out dynamoPage, err error) {
	if in.ConsistentRead || !slices.ContainsFunc(t.layout.GlobalSecondaryIndexes, func(i dynamoIndex) bool { return i.IndexName == in.IndexName }) {
		return out, dynamoInvalid("The table does not have the specified index, or cannot read it consistently: %s", in.IndexName)
	}
	reader := newExpressionReader(in)
	reader.condition(in.KeyConditionExpression, nil)
	if err := reader.finish(); err != nil {
		return out, err
	}
	for _, id := range slices.Sorted(maps.Keys(t.items)) {
		if id <= in.ExclusiveStartKey[t.keyName()].S || !reader.condition(in.KeyConditionExpression, t.items[id]) {
			continue
		}
		key := dynamoItem{t.keyName(): {S: id}}
		if out.Items = append(out.Items, key); len(out.Items) == t.sb.conditions.PageSize {
			out.LastEvaluatedKey = key
			break
		}
	}
	return out, nil
}
