package cli

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/demo"
)

func TestDemoDrainsEveryQueue(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var got struct{ Steps []walkthroughStep }
		newShell(t, aws.Config{}).run(exitOK, "demo", "--json").decode(&got)
		var list struct{ Queues []dlq.Queue }
		if err := json.Unmarshal(got.Steps[len(got.Steps)-1].Output, &list); err != nil || len(list.Queues) < 3 {
			t.Fatalf("the last step lists %+v (%v)", list, err)
		}
		for _, queue := range list.Queues {
			if queue.Depth() != 0 {
				t.Errorf("%s still has %d messages", queue.Name, queue.Depth())
			}
		}
		for _, step := range got.Steps {
			if bytes.Contains(step.Output, []byte(":null")) {
				t.Errorf("%s prints a null: %s", step.Command, step.Output)
			}
		}
	})
}

func TestRepublishNamesWhoGetsASecondCopy(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		incident, err := demo.Start(demo.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer incident.Close()
		newShell(t, incident.Config()).run(exitOK, "republish", "billing-sns-dlq", "--yes").
			says("analytics (sqs, on order-events): 12 messages", "orders (sqs, on order-events): 12 messages")
	})
}

func TestDemoStopsAtACanaryThatComesBack(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		got := newShell(t, aws.Config{}).run(exitIncomplete, "demo", "--broken-consumer").prints("$ undlq peek orders-dlq", "Not done: 10 sent", "stops here")
		if strings.Contains(got.stdout, "--dedupe-by") {
			t.Errorf("the demo went on after the canary:\n%s", got.stdout)
		}
	})
}
