//go:build interop

package interop

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

func TestPeekJoinsCloudWatchLogs(t *testing.T) {
	w := onMoto(t)
	dead, group := w.createQueue("logged-dlq", nil), "/ecs/"+unique("worker")
	var events []types.InputLogEvent
	log := func(format string, args ...any) {
		events = append(events, types.InputLogEvent{Timestamp: aws.Int64(time.Now().UnixMilli()), Message: aws.String(fmt.Sprintf(format, args...))})
	}
	for i := range 12 {
		id := w.send(dead, sqs.SendMessageInput{MessageBody: aws.String(fmt.Sprintf(`{"n":%d}`, i))})
		switch i % 3 {
		case 0:
			log("ERROR could not handle message %s: ConnectTimeout: no answer in %d ms", id, 800+i)
		case 1:
			log(`{"level":"INFO","request_id":"r-%d","message":"received %s"}`, i, id)
			log(`{"level":"ERROR","request_id":"r-%d","error":"ValueError: an earlier one"}`, i)
			log(`{"level":"ERROR","request_id":"r-%d","exception":"Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'amount'"}`, i)
		default:
			log("ERROR request_id=other-%d KeyError: 'unrelated'", i)
		}
	}
	client := w.Logs("")
	must(client.CreateLogGroup(t.Context(), &cloudwatchlogs.CreateLogGroupInput{LogGroupName: &group}))(t)
	must(client.CreateLogStream(t.Context(), &cloudwatchlogs.CreateLogStreamInput{LogGroupName: &group, LogStreamName: aws.String("s")}))(t)
	must(client.PutLogEvents(t.Context(), &cloudwatchlogs.PutLogEventsInput{LogGroupName: &group, LogStreamName: aws.String("s"), LogEvents: events}))(t)

	want := map[string]int{"logs ConnectTimeout: no answer in <n> ms": 4, "logs KeyError: 'amount'": 4, "shape no error found: {n}": 4}
	// The second scan has to remember the group.
	for _, flags := range [][]string{{"--logs", group}, nil} {
		var snapshot struct {
			Causes []struct {
				Title, Evidence string
				Count           int
			}
		}
		w.undlq(0, append([]string{"peek", dead.Name, "--json"}, flags...)...).decode(&snapshot)
		got := map[string]int{}
		for _, cause := range snapshot.Causes {
			got[cause.Evidence+" "+cause.Title] = cause.Count
		}
		if !maps.Equal(got, want) {
			t.Errorf("with %q: %v", flags, got)
		}
	}
	w.wantDepth(dead, 12)
}
