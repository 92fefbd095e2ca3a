//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// atomicMoto lets one DynamoDB call through at a time. moto checks a condition
// and then writes without a lock, so two rivals can both win, as they cannot on AWS.
func atomicMoto(t *testing.T) func() (string, error) {
	var turn sync.Mutex
	moto := httputil.NewSingleHostReverseProxy(must(url.Parse(must(motoURL())(t)))(t))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Amz-Target"), "DynamoDB") {
			turn.Lock()
			defer turn.Unlock()
		}
		moto.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return func() (string, error) { return server.URL, nil }
}

// The suite needs the ledger's private store, so it lives in that package.
func TestLedgerConformsOnMoto(t *testing.T) {
	suite := exec.CommandContext(t.Context(), "go", "test", "-tags", "interop", "-count", "1", "-v", "-run", "^TestDynamoConformsOnMoto$", "../idempotency")
	suite.Env = append(os.Environ(), "UNDLQ_MOTO_URL="+must(atomicMoto(t)())(t))
	if out, err := suite.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestDynamoConformsOnMoto ") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestTwoMachinesWithOneTableDoubleNothing(t *testing.T) {
	// SQS itself mostly keeps two readers of a queue apart. Only the ledger keeps apart one who reads a copy.
	for _, otherReads := range []string{"queue", "copy"} {
		t.Run(otherReads, func(t *testing.T) { drainWithTwoMachines(t, otherReads) })
	}
}

func drainWithTwoMachines(t *testing.T, otherReads string) {
	const messages = 30
	moto := atomicMoto(t)
	one, other := newWorld(t, moto), newWorld(t, moto)
	source, dead := one.createPair("shared")
	var want []string
	for i := range messages {
		want = append(want, fmt.Sprintf("order %02d", i))
		one.send(dead, sqs.SendMessageInput{MessageBody: &want[i]})
	}
	ledger, places := "dynamodb://"+unique("ledger"), map[string]string{"queue": dead.Name, "copy": one.dir + "/copy"}
	if out := one.undlq(1, "redrive", dead.Name, "--ledger", ledger, "--yes"); !strings.Contains(out.stderr, "undlq ledger create") {
		t.Errorf("without the table: %s", out.stderr)
	}
	one.undlq(0, "ledger", "create", ledger)
	one.undlq(0, "archive", dead.Name, "--to", places["copy"], "--keep", "--ledger", ledger, "--yes")

	flags := []string{"--to", source.Name, "--ledger", ledger, "--rate", "10", "--visibility", "10s", "--yes", "--json"}
	results := redriveTogether(t, map[*world]string{one: dead.Name, other: places[otherReads]}, flags)
	// Either may have ended while the other still had a message claimed.
	var rest, replay ledgerResult
	one.undlq(0, append([]string{"redrive", dead.Name}, flags...)...).decode(&rest)
	newWorld(t, moto).undlq(0, append([]string{"redrive", places["copy"]}, flags...)...).decode(&replay)

	var got []string
	for _, m := range one.drain(source) {
		got = append(got, *m.Body)
	}
	sent := results[0].Outcomes["sent"] + results[1].Outcomes["sent"] + rest.Outcomes["sent"]
	if slices.Sort(got); !slices.Equal(got, want) || sent != messages || replay.Outcomes["already_sent"] != messages {
		t.Errorf("%d reported sent, and a third machine says %v; arrived: %q", sent, replay.Outcomes, got)
	}
	one.wantDepth(dead, 0)
	t.Logf("the two machines sent %d and %d", results[0].Outcomes["sent"], results[1].Outcomes["sent"])
}

type ledgerResult struct {
	Error    string
	Outcomes map[string]int
}

func redriveTogether(t *testing.T, sources map[*world]string, flags []string) (results []ledgerResult) {
	t.Helper()
	outputs := map[*exec.Cmd]*strings.Builder{}
	for w, source := range sources {
		command := exec.CommandContext(t.Context(), must(binary())(t), append([]string{"redrive", source}, flags...)...)
		outputs[command] = new(strings.Builder)
		command.Dir, command.Env, command.Stdout = w.dir, w.env, outputs[command]
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
	}
	for command, stdout := range outputs {
		_ = command.Wait() // The result says how it ended.
		var result ledgerResult
		if err := json.Unmarshal([]byte(stdout.String()), &result); err != nil || result.Error != "" || result.Outcomes["in_doubt"]+result.Outcomes["failed"] > 0 {
			t.Fatalf("%q: %v\n%s", command.Args, err, stdout)
		}
		results = append(results, result)
	}
	return results
}
