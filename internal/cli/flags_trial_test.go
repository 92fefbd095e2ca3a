package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// route is one kind of source with one kind of destination.
type route struct{ source, action, destination string }

func routes() (all []route) {
	for _, source := range []string{"queue", "archive", "file"} {
		for _, destination := range []string{"home", "queue", "function", "bus", "webhook"} {
			all = append(all, route{source, "redrive", destination})
		}
		all = append(all, route{source, "republish", "topic"})
	}
	return append(all, route{"queue", "archive", "bucket"}, route{"archive", "restore", "home"}, route{"archive", "restore", "queue"})
}

// trial is six dead letters of three orders on one route, and a command to be run on them.
type trial struct {
	shell
	route
	sb           *sandbox.Sandbox
	orders, dead *sandbox.Queue
	vault        *sandbox.Bucket
	hook         *webhook
	ids          []string
	// from and to are the source and the destination, as the command names them.
	from, to string
	// arrivals lists what has reached the destination.
	arrivals func() []string

	// The rest is how the command ended.
	code   int
	stderr string
	result dlq.Result
	took   time.Duration
}

// webhook listens outside the fake clock, and keeps no connection open, which would stop that clock.
type webhook struct {
	url     string
	mu      sync.Mutex
	bodies  []string
	failing bool
}

func newWebhook(t *testing.T) *webhook {
	hook := &webhook{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hook.mu.Lock()
		defer hook.mu.Unlock()
		if w.Header().Set("Connection", "close"); hook.failing {
			w.WriteHeader(http.StatusInternalServerError)
		} else {
			hook.bodies = append(hook.bodies, string(body))
		}
	}))
	t.Cleanup(server.Close)
	hook.url = server.URL
	return hook
}

func (h *webhook) fail(failing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failing = failing
}

func (h *webhook) received() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.bodies)
}

func texts[T any](items []T) (lines []string) {
	for _, item := range items {
		lines = append(lines, fmt.Sprintf("%s", any(item)))
	}
	return lines
}

func inTrial(t *testing.T, r route, suffix string, test func(*trial)) {
	var hook *webhook
	if r.destination == "webhook" {
		hook = newWebhook(t)
	}
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		x := &trial{shell: newShell(t, sb.Config()), route: r, sb: sb, vault: sb.CreateBucket("vault"), hook: hook}
		x.orders, x.dead = sb.CreatePair("orders" + suffix)
		x.seed()
		x.store()
		x.aim(suffix)
		test(x)
	})
}

func (x *trial) seed() {
	topic := x.sb.CreateTopic("placed", sandbox.TopicOptions{})
	options := sandbox.SubscriptionOptions{Queue: x.orders}
	if x.hook != nil {
		options = sandbox.SubscriptionOptions{Protocol: "http", Endpoint: x.hook.url, DeadLetter: x.dead}
	}
	subscription := topic.Subscribe(options)
	x.ids = x.dead.SeedN(6, func(i int) sandbox.Message {
		event := fmt.Sprintf(`{"source":"shop","detail-type":"Placed","detail":{"n":%d,"order":%d}}`, i, i/2)
		m := subscription.Queued(sandbox.Notification{Body: event}, time.Now().Add(time.Duration(i-6)*time.Hour))
		if m.SentAt = time.Now().Add(time.Duration(i-6) * time.Hour); x.hook == nil {
			m.SourceARN = x.orders.ARN
		}
		return m
	})
}

// store moves the dead letters to the kind of source that the route has.
func (x *trial) store() {
	switch x.from = x.dead.Name; x.source {
	case "archive":
		x.from = "s3://vault/source"
		x.run(exitOK, "archive", x.dead.Name, "--to", x.from, "--yes")
	case "file":
		var messages []map[string]any
		for _, m := range x.dead.Messages() {
			attributes := map[string]string{"SentTimestamp": fmt.Sprint(m.SentAt.UnixMilli()), "DeadLetterQueueSourceArn": m.SourceARN}
			if m.Sequence != "" {
				attributes["MessageGroupId"], attributes["SequenceNumber"] = m.Group, m.Sequence
			}
			messages = append(messages, map[string]any{"MessageId": m.ID, "Body": m.Body, "Attributes": attributes, "MessageAttributes": m.Attributes})
		}
		data, _ := json.Marshal(map[string]any{"Messages": messages})
		x.from = x.write("received.json", string(data))
	}
}

func (x *trial) write(name, text string) string {
	path := filepath.Join(x.options.StateDir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		x.t.Fatal(err)
	}
	return path
}

func (x *trial) aim(suffix string) {
	queue := x.orders
	x.arrivals = func() []string { return nil }
	switch x.destination {
	case "queue":
		queue = x.sb.CreateQueue("staging"+suffix, sandbox.QueueOptions{})
		x.to = queue.Name
	case "function":
		function := x.sb.CreateFunction("worker", sandbox.FunctionOptions{})
		x.to, x.arrivals = function.ARN, func() []string { return texts(function.Invocations()) }
		return
	case "bus":
		bus := x.sb.Bus("shop")
		x.to, x.arrivals = bus.ARN, func() []string { return texts(bus.Events()) }
		return
	case "topic":
		topic := x.sb.CreateTopic("again", sandbox.TopicOptions{})
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: x.sb.CreateQueue("subscriber", sandbox.QueueOptions{})})
		x.to, x.arrivals = topic.ARN, func() []string { return texts(topic.Published()) }
		return
	case "webhook":
		x.arrivals = x.hook.received
		return
	case "bucket":
		x.to = "s3://vault/out"
		x.arrivals = func() []string {
			if len(x.vault.Keys()) == 0 {
				return nil
			}
			return strings.Split(strings.TrimSpace(x.run(exitOK, "peek", x.to, "--messages").stdout), "\n")
		}
		return
	}
	if x.action == "restore" && x.destination == "home" {
		queue = x.dead
	}
	before := len(queue.Arrivals())
	x.arrivals = func() []string { return texts(queue.Arrivals()[before:]) }
}

// option is a flag and its value. That of a switch is "true".
type option struct{ name, value string }

func (x *trial) withHook(options []option) []option {
	if x.hook == nil || slices.ContainsFunc(options, func(o option) bool { return o.name == "post-to" }) {
		return options
	}
	return append(options, option{"post-to", x.hook.url})
}

// byFlags runs the route's own command.
func (x *trial) byFlags(options ...option) {
	args := []string{x.action, x.from}
	if x.to != "" {
		args = append(args, "--to", x.to)
	}
	x.execute(args, x.withHook(options))
}

// byApply runs a plan file of the route, with the options as flags.
func (x *trial) byApply(options ...option) {
	x.execute([]string{"apply", x.write("plan.yaml", x.planText(nil))}, x.withHook(options))
}

// byKeys runs a plan file that holds the options.
func (x *trial) byKeys(options ...option) {
	x.execute([]string{"apply", x.write("plan.yaml", x.planText(x.withHook(options)))}, nil)
}

// planKey spells a flag as a plan file does.
func planKey(flag string) string {
	if flag == "id" || flag == "cause" {
		return flag + "s"
	}
	return strings.ReplaceAll(flag, "-", "_")
}

func (x *trial) planText(options []option) string {
	rule := "rules:\n  - select: all\n    action: " + x.action + "\n"
	if x.to != "" {
		rule += "    to: " + x.to + "\n"
	}
	text := "version: 1\nsource: " + x.from + "\n"
	for _, o := range options {
		switch line := fmt.Sprintf("%s: '%s'", planKey(o.name), o.value); {
		case o.name == "fix":
			rule += "    " + line + "\n"
		case slices.Contains(selectionFlagNames, o.name):
			text += "only: {" + line + "}\n"
		default:
			text += line + "\n"
		}
	}
	return text + rule
}

func (x *trial) execute(args []string, options []option) {
	for _, o := range options {
		args = append(args, "--"+o.name+"="+o.value)
	}
	var stdout, stderr bytes.Buffer
	surroundings := x.options
	surroundings.Out, surroundings.Err = &stdout, &stderr
	began := time.Now()
	x.code = Run(x.t.Context(), append(args, "--yes", "--json"), surroundings)
	x.took, x.stderr, x.result = time.Since(began), stderr.String(), dlq.Result{}
	if err := json.Unmarshal(stdout.Bytes(), &x.result); err != nil {
		x.t.Fatalf("undlq %q: %v\n%s", args, err, &stdout)
	}
}

func (x *trial) delivered(n int) bool { return x.code == exitOK && len(x.arrivals()) == n }

func (x *trial) allHold(text string) bool {
	return x.delivered(6) && !slices.ContainsFunc(x.arrivals(), func(arrival string) bool { return !strings.Contains(arrival, text) })
}

func (x *trial) says(text string) bool {
	return strings.Contains(strings.Join(strings.Fields(x.stderr), " "), text)
}

// refused means with these words, and before anything was sent.
func (x *trial) refused(words string) bool {
	return (x.code == exitError || x.code == exitUsage) && x.says(words) && len(x.arrivals()) == 0 && x.result.Run == ""
}

func (x *trial) wrote(prefix string) bool {
	return slices.ContainsFunc(x.vault.Keys(), func(key string) bool { return strings.HasPrefix(key, prefix) })
}
