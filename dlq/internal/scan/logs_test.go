package scan

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestPeekNamesThePracticeIncidentsCauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		incident := mustGet(demo.Start(demo.Options{}))(t)
		defer incident.Close()
		l := &lookout{T: t, Sandbox: incident.Sandbox, dead: incident.OrdersDLQ}
		l.start(t.TempDir())
		s := l.peek(dlqtype.PeekOptions{})
		right, evidenced := 0, 0
		for id, fact := range incident.Truth {
			if i, _ := s.Find(id); fact.Evidence != demo.NoEvidence {
				if evidenced++; s.Causes[s.Entry(i).Cause].Code == string(fact.Cause) {
					right++
				}
			}
		}
		if right != evidenced {
			t.Errorf("%d of %d are in the right cause", right, evidenced)
		}
		l.wantCauses(s,
			"159 logs ConnectTimeout: inventory.internal (<addr>) did not answer in <n> ms",
			"80 logs KeyError: 'amount'",
			"30 logs CustomerNotFound: no customer with ID <id>",
			"20 logs JSONDecodeError: Expecting value: line <n> column <n> (char <n>)",
			"11 shape "+s.Causes[len(s.Causes)-1].Title)
		if apart := s.Causes[1].Apart; !strings.HasPrefix(apart, "schemaVersion = 2: 100% here, 0% elsewhere") || !strings.Contains(apart, "no amount") {
			t.Errorf("set apart by %q", apart)
		}
		for _, cause := range s.Causes {
			if (cause.Deploy != nil) != (cause.Code == string(demo.SchemaChange)) {
				t.Errorf("%s has the deploy %+v", cause.Title, cause.Deploy)
			}
		}
		if s.Duplicates != 15 || l.Calls("logs:FilterLogEvents") > 3 {
			t.Errorf("%d duplicates, %d searches", s.Duplicates, l.Calls("logs:FilterLogEvents"))
		}

		// Archived messages keep the causes that the logs gave them.
		archived := l.peek(dlqtype.PeekOptions{Source: writeLines(t, s.Len(), func(i int) *dlqtype.Message { return mustGet(s.Message(i))(t) })})
		if !slices.EqualFunc(archived.Causes, s.Causes, func(a, b dlqtype.Cause) bool { return a.ID == b.ID && a.Count == b.Count }) {
			t.Errorf("from an archive: %+v", archived.Causes)
		}
		for _, queue := range []*sandbox.Queue{incident.BillingDLQ, incident.PaymentsDLQ} {
			if causes := l.peek(dlqtype.PeekOptions{Source: queue.Name}).Causes; len(causes) != 1 || causes[0].Evidence != dlqtype.EvidenceLogs {
				t.Errorf("%s: %+v", queue.Name, causes)
			}
		}
	})
}

func (l *lookout) logFailure(group, id, text string) {
	l.LogGroup(group).Put("s", time.Now(), "ERROR could not handle message "+id+": "+text)
}

func TestNamedLogGroupsAreRememberedAndTheirEvidenceKept(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		ids := l.bodies(3, `{"id":1}`)
		l.logFailure("/ecs/worker", ids[0], "disk is full")
		l.logFailure("/ecs/worker", ids[1], "disk is full")
		want := []string{"2 logs disk is full", "1 shape no error found: {id}"}
		l.wantCauses(l.peek(dlqtype.PeekOptions{Logs: []string{"/ecs/worker", "/ecs/typo"}}), want...)
		l.wantWarning("no such log group")
		s := l.peek(dlqtype.PeekOptions{})
		if l.wantCauses(s, want...); len(s.Logs) != 1 || s.Logs[0].Matched != 2 {
			t.Errorf("searched %+v", s.Logs)
		}

		l.ResetCalls()
		one := l.peek(dlqtype.PeekOptions{Select: dlqtype.Selection{Causes: []string{s.Causes[0].ID}}})
		l.wantCauses(one, want[0])
		l.wantCauses(l.keep(l.keep(s.regroup(t.Context(), ".id")).regroup(t.Context(), "")), want...)
		if lines := mustGet(one.LogLines(0))(t); len(lines) != 1 || !lines[0].Decisive || l.Calls("logs:FilterLogEvents") != 0 {
			t.Errorf("lines %+v after %d searches", lines, l.Calls("logs:FilterLogEvents"))
		}
	})
}

func TestDeniedLogsLeaveTheOtherEvidence(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.CreateFunction("worker", sandbox.FunctionOptions{LogGroup: "/custom"}).Map(l.source.ARN, sandbox.MappingOptions{})
		l.logFailure("/custom", l.bodies(1, "text")[0], "bad header")
		l.failing(2, "boom now")
		l.wantCauses(l.peek(dlqtype.PeekOptions{}), "2 attribute boom now", "1 logs bad header")
		l.Deny("logs:FilterLogEvents", "logs:StartQuery")
		l.wantCauses(l.peek(dlqtype.PeekOptions{}), "2 attribute boom now", "1 payload payload is not JSON")
		l.wantWarning("logs in /custom not fully checked (denied: logs:FilterLogEvents)")
	})
}

func TestRawSNSDeadLettersAreJoinedByTheirBodyAndSubscription(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		topic := l.CreateTopic("events", sandbox.TopicOptions{})
		l.dead.Grant(topic)
		topic.Subscribe(sandbox.SubscriptionOptions{Queue: l.source, Raw: true, DeadLetter: l.dead})
		l.dead.Seed(sandbox.Message{Body: `{"id":1}`})
		record := func(destination, code string) string {
			return fmt.Sprintf(`{"notification":{"messageMD5Sum":"%x","messageId":"x"},"delivery":{"destination":%q,"providerResponse":%q,"statusCode":403},"status":"FAILURE"}`,
				md5.Sum([]byte(`{"id":1}`)), destination, `{"ErrorCode":"`+code+`","ErrorMessage":"refused here"}`)
		}
		l.LogGroup("sns/us-east-1/123456789012/events/Failure").Put("s", time.Now(), record(l.source.ARN, "AccessDenied"), record("https://other.example", "Other"))
		l.wantCauses(l.peek(dlqtype.PeekOptions{}), "1 logs AccessDenied: refused here")
	})
}

func TestAFileIsJoinedToALogFileWithoutAWS(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		source := writeLines(t, 3, func(i int) *dlqtype.Message {
			m := &dlqtype.Message{ID: fmt.Sprint("msg-", i), Body: "{}"}
			if i == 2 {
				// Lambda's attribute has the text without the exception's name.
				m.MessageAttributes = sandbox.Text("ErrorMessage", "'amount'")
			}
			return m
		})
		log := filepath.Join(t.TempDir(), "app.log")
		mustGet(0, os.WriteFile(log, []byte("\ufeffERROR msg-0 KeyError: 'amount'\r\nERROR gave up on msg-1: KeyError: 'amount'\r\n"), 0o600))(t)
		l.wantCauses(l.peek(dlqtype.PeekOptions{Source: source, Logs: []string{log}}), "3 logs KeyError: 'amount'")
		_, err := Peek(t.Context(), l.ws, dlqtype.PeekOptions{Source: source, Logs: []string{"./missing.log"}})
		if err == nil || l.Calls() != 0 {
			t.Errorf("error %v after %d calls", err, l.Calls())
		}
	})
}
