//go:build interop

package interop

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/undlq/undlq/dlq"
)

// nodeHandler is a Lambda handler that throws on one kind of order, and reports another as a batch item failure.
const nodeHandler = `exports.handler = async (event) => {
  const batchItemFailures = [];
  for (const record of event.Records) {
    const order = JSON.parse(record.body);
    console.log("charging", order.amount.toFixed(2));
    if (order.customer === "gone") {
      console.error(new RangeError("no customer for order " + order.id));
      batchItemFailures.push({ itemIdentifier: record.messageId });
    }
  }
  return { batchItemFailures };
};
`

// nodeLocal is the script that docs/try.md gives.
const nodeLocal = `const event = JSON.parse(require("fs").readFileSync(0, "utf8"));
Promise.resolve(require("./index.js").handler(event, {})).then((reply) => console.log(JSON.stringify(reply)));
`

// nodeServer replies as Lambda's runtime emulator does: an exception has status 200, and no header marks it.
const nodeServer = `require("http").createServer(async (request, response) => {
  const event = await require("stream/consumers").json(request);
  const reply = await require("./index.js").handler(event, {})
    .catch((e) => ({ errorType: e.name, errorMessage: e.message, trace: e.stack.split("\n") }));
  response.end(JSON.stringify(reply));
}).listen(%s, "127.0.0.1");
`

// try returns the trial's counts by title, and the ID of the cause that passed.
func (w *world) try(exit int, args ...string) (counts map[string]int, passed string) {
	w.t.Helper()
	var trial struct {
		Passed, Failed int
		Causes         []dlq.Cause
	}
	w.undlq(exit, append([]string{"try", "--json"}, args...)...).decode(&trial)
	counts = map[string]int{"passed": trial.Passed, "failed": trial.Failed}
	for _, cause := range trial.Causes {
		if cause.Code == dlq.CodePassed {
			passed = cause.ID
		} else {
			counts[cause.Title] = cause.Count
		}
	}
	return counts, passed
}

func TestTryWithANodeHandler(t *testing.T) {
	w := onMoto(t)
	for name, script := range map[string]string{"index.js": nodeHandler, "local.js": nodeLocal} {
		must(0, os.WriteFile(filepath.Join(w.dir, name), []byte(script), 0o600))(t)
	}
	source, dead := w.createPair("tried")
	for i := range 9 {
		fields := []string{`"amount":5`, `"total":7`, `"amount":9,"customer":"gone"`}[i%3]
		w.send(dead, sqs.SendMessageInput{MessageBody: new(fmt.Sprintf(`{"id":%d,%s}`, 1000+i, fields))})
	}
	const (
		thrown = "TypeError: Cannot read properties of undefined (reading 'toFixed')"
		logged = "RangeError: no customer for order <n>"
		listed = "the handler listed the message in batchItemFailures"
		fix    = ".amount //= .total"
	)
	if got, _ := w.try(3, dead.Name, "--exec", "node local.js"); !maps.Equal(got, map[string]int{"passed": 3, "failed": 6, thrown: 3, logged: 3}) {
		t.Errorf("--exec: %v", got)
	}
	url := must(serve(func(port string) *exec.Cmd {
		server := exec.Command("node", "-e", fmt.Sprintf(nodeServer, port))
		server.Dir = w.dir
		return server
	}))(t)
	if got, _ := w.try(3, dead.Name, "--url", url, "--parallel", "3"); !maps.Equal(got, map[string]int{"passed": 3, "failed": 6, thrown: 3, listed: 3}) {
		t.Errorf("--url: %v", got)
	}
	if out := w.undlq(1, "try", dead.Name, "--exec", "node missing.js"); !strings.Contains(out.stderr, "cannot start") {
		t.Errorf("a missing script: %s", out.stderr)
	}
	got, passed := w.try(3, dead.Name, "--exec", "node local.js", "--fix", fix)
	if !maps.Equal(got, map[string]int{"passed": 6, "failed": 3, logged: 3}) {
		t.Errorf("--fix: %v", got)
	}
	w.wantDepth(dead, 9)
	w.wantDepth(source, 0)

	w.wantOutcomes(dlq.Outcomes{Sent: 6}, "redrive", dead.Name, "--cause", passed, "--fix", fix, "--to", source.Name, "--set-attr", "replay:Number=1")
	for body, attributes := range contentOf(w.drain(source)) {
		if replay := attributes["replay"]; !strings.Contains(body, "amount") || strings.Contains(body, "gone") || replay.DataType != "Number" || replay.StringValue != "1" {
			t.Errorf("%s arrived with %v", body, attributes)
		}
	}
	w.wantDepth(dead, 3)
}
