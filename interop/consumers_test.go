//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/uuid"

	"github.com/undlq/undlq/internal/awsx"
)

// A consumerStyle is one of the consumers in testdata/consumers.cjs.
type consumerStyle struct {
	name string
	// outage fails every order, as Powertools reports errors only if a whole batch fails.
	outage bool
	// unexplainable means that the log ties no error to a message.
	unexplainable bool
}

var consumerStyles = []consumerStyle{
	{name: "sqs-consumer/message-id"},
	{name: "sqs-consumer/one-at-a-time"},
	{name: "sqs-consumer/quoted-body"},
	{name: "sqs-consumer/winston-order-id"},
	{name: "sqs-consumer/pino-correlation-id"},
	{name: "sqs-consumer/interleaved", unexplainable: true},
	{name: "powertools/order-id"},
	{name: "powertools/whole-batch", outage: true},
	{name: "middy/partial-batch"},
	{name: "middy/uncaught"},
}

const (
	ordersPerStyle = 30
	receives       = 2
)

type score struct{ dead, right, wrong int }

func TestPeekExplainsRealConsumers(t *testing.T) {
	var mu sync.Mutex
	var total score
	t.Cleanup(func() {
		t.Logf("where the log can explain: %d of %d right", total.right, total.dead)
		if total.right*100 < total.dead*95 {
			t.Error("that is under 95%")
		}
	})
	for seed, style := range consumerStyles {
		t.Run(style.name, func(t *testing.T) {
			t.Parallel()
			got := onMoto(t).scoreConsumer(style, uint64(seed))
			t.Logf("%d dead letters: %d right, %d wrong", got.dead, got.right, got.wrong)
			if !style.unexplainable {
				mu.Lock()
				defer mu.Unlock()
				total.dead, total.right = total.dead+got.dead, total.right+got.right
			}
		})
	}
}

func (w *world) scoreConsumer(style consumerStyle, seed uint64) (got score) {
	t := w.t
	dead := w.createQueue("orders-dlq", nil)
	source := w.createQueue("orders", map[string]string{
		"VisibilityTimeout": "2", "RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, dead.ARN, receives),
	})
	faults := w.sendFaultyOrders(source, style.outage, seed)
	group := w.runConsumer(style.name, source, ordersPerStyle+(receives-1)*len(faults))
	// A message is dead-lettered by the receive after its last.
	for deadline := time.Now().Add(time.Minute); must(w.Refresh(t.Context(), dead))(t).Visible < len(faults) && time.Now().Before(deadline); {
		must(w.SQS("").ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &source.URL, MaxNumberOfMessages: 10, WaitTimeSeconds: 1}))(t)
	}

	var snapshot struct {
		Causes []struct {
			Title, Evidence string
			IDs             []string `json:"message_ids"`
		}
	}
	w.undlq(0, "peek", dead.Name, "--logs", group, "--json").decode(&snapshot)
	for _, cause := range snapshot.Causes {
		for _, id := range cause.IDs {
			switch got.dead++; {
			case faults[id] == "":
				t.Fatalf("the healthy message %s was dead-lettered", id)
			case cause.Evidence != "logs":
			case strings.Contains(cause.Title, faults[id]):
				got.right++
			default:
				got.wrong++
				t.Errorf("%s failed with %q, and is shown under %q", id, faults[id], cause.Title)
			}
		}
	}
	if got.dead != len(faults) {
		t.Errorf("%d of %d dead letters were scanned", got.dead, len(faults))
	}
	return got
}

// sendFaultyOrders returns words of the error that each faulty order will meet, by message ID. Customers and totals repeat.
func (w *world) sendFaultyOrders(queue *awsx.Queue, outage bool, seed uint64) map[string]string {
	chance, faults := rand.New(rand.NewPCG(seed, 1)), map[string]string{}
	for first := 0; first < ordersPerStyle; first += 10 {
		input, errs := &sqs.SendMessageBatchInput{QueueUrl: &queue.URL}, map[string]string{}
		for i := first; i < first+10; i++ {
			entry, warehouse, sku, address := strconv.Itoa(i), "wh-south", "NEW", `{"postcode":"10115"}`
			kinds := 5
			if outage {
				kinds = 3
			}
			switch chance.IntN(kinds) {
			case 0:
				warehouse, errs[entry] = "wh-north", "connect ETIMEDOUT"
			case 1:
				sku, errs[entry] = "OLD", "no stock of"
			case 2:
				address, errs[entry] = "null", "Cannot read properties of null"
			}
			body := fmt.Sprintf(`{"orderId":"ord-%d","customerId":"cus-%d","total":%d,"warehouse":%q,"sku":"%s-%d","address":%s}`,
				48100+i, 7300+chance.IntN(8), 20+chance.IntN(15), warehouse, sku, 410+chance.IntN(3), address)
			input.Entries = append(input.Entries, types.SendMessageBatchRequestEntry{Id: &entry, MessageBody: &body,
				MessageAttributes: map[string]types.MessageAttributeValue{"correlationId": {DataType: new("String"), StringValue: new(uuid.NewString())}}})
		}
		for _, sent := range must(w.SQS("").SendMessageBatch(w.t.Context(), input))(w.t).Successful {
			if text := errs[*sent.Id]; text != "" {
				faults[*sent.MessageId] = text
			}
		}
	}
	return faults
}

// runConsumer returns the log group that holds what the consumer wrote.
func (w *world) runConsumer(style string, queue *awsx.Queue, deliveries int) (group string) {
	t, out := w.t, filepath.Join(w.dir, "events.json")
	w.env = append(w.env, "NODE_PATH="+os.Getenv("NODE_PATH"), "NODE_NO_WARNINGS=1")
	w.exec(0, "node", must(filepath.Abs("testdata/consumers.cjs"))(t), style, queue.URL, strconv.Itoa(deliveries), out)
	var events []logtypes.InputLogEvent
	must(0, json.Unmarshal(must(os.ReadFile(out))(t), &events))(t)
	group = "/app/" + unique("worker")
	client, stream := w.Logs(""), "worker/1"
	must(client.CreateLogGroup(t.Context(), &cloudwatchlogs.CreateLogGroupInput{LogGroupName: &group}))(t)
	must(client.CreateLogStream(t.Context(), &cloudwatchlogs.CreateLogStreamInput{LogGroupName: &group, LogStreamName: &stream}))(t)
	must(client.PutLogEvents(t.Context(), &cloudwatchlogs.PutLogEventsInput{LogGroupName: &group, LogStreamName: &stream, LogEvents: events}))(t)
	return group
}
