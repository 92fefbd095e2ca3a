//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/undlq/undlq/internal/awsx"
)

// sweep is a queue pair, and the plan that `plan --standing` writes for it, with a second in place of ten minutes.
type sweep struct {
	*world
	moto          func() (string, error)
	source, dead  *awsx.Queue
	plan, archive string
}

func newSweep(t *testing.T) *sweep {
	moto := atomicMoto(t)
	s := &sweep{world: newWorld(t, moto), moto: moto}
	s.source, s.dead = s.createPair("swept")
	ledger, bucket := "dynamodb://"+unique("ledger"), unique("swept")
	must(s.S3("").CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket}))(t)
	s.undlq(0, "ledger", "create", ledger)
	s.plan, s.archive = filepath.Join(s.dir, "sweep.yaml"), "s3://"+bucket+"/swept"
	text := s.undlq(0, "plan", s.dead.Name, "--standing", "--ledger", ledger, "--archive-to", s.archive).stdout
	must(0, os.WriteFile(s.plan, []byte(strings.Replace(text, "until: 10m", "until: 1s", 1)), 0o600))(t)
	return s
}

func (s *sweep) produce(body, failure string) {
	s.send(s.source, sqs.SendMessageInput{MessageBody: &body, MessageAttributes: map[string]types.MessageAttributeValue{
		"ErrorMessage": {DataType: aws.String("String"), StringValue: &failure},
	}})
}

// failAll receives what the source holds and deletes nothing, until moto has dead-lettered it all. It returns the bodies.
func (s *sweep) failAll() (bodies []string) {
	for must(s.Refresh(s.t.Context(), s.source))(s.t).Depth() > 0 {
		input := &sqs.ReceiveMessageInput{QueueUrl: &s.source.URL, MaxNumberOfMessages: 10, VisibilityTimeout: 1}
		for _, m := range must(s.SQS("").ReceiveMessage(s.t.Context(), input))(s.t).Messages {
			bodies = append(bodies, *m.Body)
		}
		time.Sleep(200 * time.Millisecond)
	}
	time.Sleep(time.Second) // The plan's age.
	return slices.Sorted(slices.Values(bodies))
}

func (s *sweep) archived() (bodies []string) {
	for line := range strings.Lines(s.undlq(0, "peek", s.archive, "--messages").stdout) {
		var m struct{ Body string }
		must(0, json.Unmarshal([]byte(line), &m))(s.t)
		bodies = append(bodies, m.Body)
	}
	return slices.Sorted(slices.Values(bodies))
}

func TestFiveTicksOnFreshMachinesRetryThriceAndThenArchive(t *testing.T) {
	s := newSweep(t)
	transient := []string{`{"order":1}`, `{"order":2}`, `{"order":3}`}
	for _, body := range transient {
		s.produce(body, "ConnectTimeout: no answer")
	}
	s.produce(`{"order":4}`, "KeyError: 'amount'")
	s.produce(`{"order":5}`, "the order was declined")
	s.failAll()

	for tick, want := range []map[string]int{{"sent": 3, "archived": 1}, {"sent": 3}, {"sent": 3}, {"archived": 3}, {}} {
		var result ledgerResult
		newWorld(t, s.moto).undlq(0, "apply", s.plan, "--yes", "--json").decode(&result)
		maps.DeleteFunc(result.Outcomes, func(_ string, n int) bool { return n == 0 })
		if retried := s.failAll(); !maps.Equal(result.Outcomes, want) || !slices.Equal(retried, transient[:want["sent"]]) {
			t.Fatalf("tick %d: %v, want %v; the consumer got %q", tick+1, result.Outcomes, want, retried)
		}
	}
	if got := s.archived(); !slices.Equal(got, append(transient, `{"order":4}`)) {
		t.Errorf("archived: %q", got)
	}
	s.wantDepth(s.dead, 1)
}

func TestOverlappingTicksDoubleNothing(t *testing.T) {
	s := newSweep(t)
	var want []string
	for i := range 30 {
		want = append(want, fmt.Sprintf(`{"order":"%02d"}`, i))
		s.produce(want[i], "ConnectTimeout: no answer")
	}
	s.failAll()

	var ticks []*exec.Cmd
	for range 3 {
		machine := newWorld(t, s.moto)
		tick := exec.CommandContext(t.Context(), must(binary())(t), "apply", s.plan, "--yes", "--rate", "10", "--visibility", "10s")
		tick.Dir, tick.Env, tick.Stderr = machine.dir, machine.env, new(strings.Builder)
		must(0, tick.Start())(t)
		ticks = append(ticks, tick)
		time.Sleep(700 * time.Millisecond)
	}
	for _, tick := range ticks {
		// A tick says 3 if another still held some of the messages that it had selected.
		if err := tick.Wait(); err != nil && tick.ProcessState.ExitCode() != 3 {
			t.Errorf("%v\n%s", err, tick.Stderr)
		}
	}
	newWorld(t, s.moto).undlq(0, "apply", s.plan, "--yes")
	var got []string
	for _, m := range s.drain(s.source) {
		got = append(got, *m.Body)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("arrived: %q", got)
	}
	s.wantDepth(s.dead, 0)
}
