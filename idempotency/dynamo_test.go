package idempotency

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/undlq/undlq/internal/sandbox"
)

func sandboxTable(t *testing.T) (*sandbox.Sandbox, Options) {
	t.Helper()
	sb := sandbox.New()
	t.Cleanup(sb.Close)
	_, err := dynamodb.NewFromConfig(sb.Config()).CreateTable(t.Context(), tableLayout("ledger"))
	noError(t, err)
	return sb, Options{Place: "dynamodb://ledger", AWS: sb.Config()}
}

func wantErrorWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want one with %q", err, part)
		}
	}
}

func TestDynamoConforms(t *testing.T) {
	conform(t, func(t *testing.T) Options {
		_, options := sandboxTable(t)
		return options
	})
}

func TestDynamoConformsOnABadNetwork(t *testing.T) {
	faults := []*sandbox.Fault{{LoseReply: true}, nil, nil, {Err: sandbox.ErrThrottled}, nil, {ErrAfter: sandbox.ErrInternal}, nil, nil, {LoseRequest: true}, nil, nil}
	for _, run := range []func(*testing.T, *Ledger, *Ledger){
		writeNeedsVersion, readsKeepOrder, tagsFollowWrites, expiredRowsAreGone, rivalsLoseNoUpdate, oneOwnerWinsEachClaim, claimsAreShared,
	} {
		synctest.Test(t, func(t *testing.T) {
			sb, options := sandboxTable(t)
			sb.SetConditions(sandbox.Conditions{PageSize: 3, Latency: 10 * time.Millisecond})
			sb.Hook(func(c sandbox.Call) *sandbox.Fault { return faults[c.N%len(faults)] })
			run(t, openForTest(t, options), openForTest(t, options))
		})
	}
}

func TestDynamoRetryKnowsItsOwnWriteFromARivals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb, options := sandboxTable(t)
		own, rival := openForTest(t, options), openForTest(t, options)

		sb.FailNext("dynamodb:UpdateItem", 1, sandbox.Fault{LoseReply: true, Then: func() {
			wantPut(t, rival, testRow("overtaken", 1, "rival"), true)
			wantPut(t, rival, testRow("overtaken", 2, "rival"), true)
		}})
		wantPut(t, own, testRow("overtaken", 0, "own"), true)
		wantRow(t, own, "overtaken", 3, "rival")

		sb.FailNext("dynamodb:UpdateItem", 1, sandbox.Fault{Err: sandbox.ErrInternal, Then: func() {
			wantPut(t, rival, testRow("beaten", 0, "the same bytes"), true)
		}})
		wantPut(t, own, testRow("beaten", 0, "the same bytes"), false)
	})
}

func TestDynamoRowsExpireByTheClockUnlessLasting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, options := sandboxTable(t)
		ledger := openForTest(t, options)
		for _, name := range []string{"brief", "lasting"} {
			r := testRow(name, 0, name)
			r.expires = time.Now().Add(time.Hour)
			wantPut(t, ledger, r, true)
		}
		wantPut(t, ledger, testRow("lasting", 1, "lasting"), true)
		time.Sleep(time.Hour)
		wantRow(t, ledger, "brief", 1, "brief")
		wantPut(t, ledger, testRow("brief", 0, "too soon"), false)
		time.Sleep(time.Second)
		wantRow(t, ledger, "brief", 0, "")
		wantPut(t, ledger, testRow("brief", 0, "anew"), true)
		wantRow(t, ledger, "lasting", 2, "lasting")
	})
}

func TestDynamoFailuresNameTheCallAndTheWayOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb, options := sandboxTable(t)
		_, err := Open(t.Context(), Options{Place: "dynamodb://absent", AWS: sb.Config()})
		wantErrorWith(t, err, "absent", "us-east-1", "undlq ledger create dynamodb://absent")
		for _, rowID := range []string{"dynamodb://", "dynamodb://a", "dynamodb://a/b c"} {
			_, err = Open(t.Context(), Options{Place: rowID, AWS: sb.Config()})
			wantErrorWith(t, err, "is not a DynamoDB table")
		}

		ledger := openForTest(t, options)
		allow := sb.Deny("dynamodb:UpdateItem")
		_, err = ledger.Join(t.Context(), OwnerOptions{Run: "run"})
		wantErrorWith(t, err, "Ask for dynamodb:UpdateItem")
		allow()

		sb.Fail("dynamodb:BatchGetItem", sandbox.Fault{Delay: time.Hour})
		start := time.Now()
		_, err = ledger.Lookup(t.Context(), []Query{{}})
		if wantErrorWith(t, err, "dynamodb:BatchGetItem"); time.Since(start) > dynamoTimeout {
			t.Errorf("a read that hangs took %s", time.Since(start))
		}
	})
}

func TestDynamoRefusesANewerFormat(t *testing.T) {
	sb, options := sandboxTable(t)
	markNewer := func(key item) {
		_, err := dynamodb.NewFromConfig(sb.Config()).UpdateItem(t.Context(), &dynamodb.UpdateItemInput{
			TableName: new("ledger"), Key: key, UpdateExpression: new("SET #f = :f"),
			ExpressionAttributeNames: map[string]string{"#f": "format"}, ExpressionAttributeValues: item{":f": numberValue(formatVersion + 1)},
		})
		noError(t, err)
	}
	ledger := openForTest(t, options)
	markNewer(itemKey(keyOf("k")))
	_, err := ledger.store.get(t.Context(), []rowKey{keyOf("k")})
	wantErrorWith(t, err, "newer release")

	markNewer(item{"id": textValue("format")})
	_, err = Open(t.Context(), options)
	wantErrorWith(t, err, "newer release")
}

func TestCreateTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		options := TableOptions{AWS: sb.Config(), Table: "dynamodb://ledger"}

		allow := sb.Deny("dynamodb:UpdateTimeToLive")
		_, err := CreateTable(t.Context(), options)
		wantErrorWith(t, err, "dynamodb:UpdateTimeToLive")
		allow()
		for range 2 {
			if created, err := CreateTable(t.Context(), options); created || err != nil {
				t.Fatalf("CreateTable on a ledger = %v, %v", created, err)
			}
		}
		client := dynamodb.NewFromConfig(sb.Config())
		ttl, err := client.DescribeTimeToLive(t.Context(), &dynamodb.DescribeTimeToLiveInput{TableName: new("ledger")})
		if noError(t, err); *ttl.TimeToLiveDescription.AttributeName != "expires" {
			t.Errorf("TTL = %+v", ttl.TimeToLiveDescription)
		}

		other := tableLayout("orders")
		other.GlobalSecondaryIndexes = nil
		_, err = client.CreateTable(t.Context(), other)
		noError(t, err)
		sb.ResetCalls()
		_, err = CreateTable(t.Context(), TableOptions{AWS: sb.Config(), Table: "orders"})
		if wantErrorWith(t, err, "is not a ledger"); sb.Calls("dynamodb:UpdateTimeToLive") > 0 {
			t.Error("a TTL was set on someone else's table")
		}
	})
}

func TestATableARNGivesItsRegion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		ireland := sb.Config()
		ireland.Region = "eu-west-1"
		if created, err := CreateTable(t.Context(), TableOptions{AWS: ireland, Table: "ledger"}); !created || err != nil {
			t.Fatalf("CreateTable = %v, %v", created, err)
		}
		afar := openForTest(t, Options{Place: "dynamodb://arn:aws:dynamodb:eu-west-1:123456789012:table/ledger", AWS: sb.Config()})
		wantPut(t, afar, testRow("k", 0, "x"), true)
		wantRow(t, openForTest(t, Options{Place: "dynamodb://ledger", AWS: ireland}), "k", 1, "x")
	})
}
