package scan

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/sandbox"
)

func writeLog(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "app.log")
	mustGet(0, os.WriteFile(path, []byte(text), 0o600))(t)
	return path
}

func writeBodies(t *testing.T, bodies ...string) string {
	return writeLines(t, len(bodies), func(i int) *dlqtype.Message { return &dlqtype.Message{ID: fmt.Sprint("msg-", i), Body: bodies[i]} })
}

func TestWhenNothingJoinsTheAdviceNamesAKeyThatDoes(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		options := dlqtype.PeekOptions{
			Source: writeBodies(t, `{"orderId":41}`, `{"orderId":42}`),
			Logs:   []string{writeLog(t, "ERROR order 41: no stock\nERROR order 42: no stock\nERROR order 43: disk full\n")},
		}
		s := l.peek(options)
		l.wantCauses(s, "2 shape no error found: {orderId}")
		if got := fmt.Sprint(s.Advice, s.UntiedErrors); got != "[The logs have 3 error lines; none names a message. Try --join .orderId] [{no stock 2} {disk full 1}]" {
			t.Error(got)
		}
		options.Join = []string{".orderId"}
		s = l.peek(options)
		l.wantCauses(s, "2 logs no stock")
		if again := l.keep(s.regroup(t.Context(), "")); s.Causes[0].JoinedOn != ".orderId" || again.Causes[0].JoinedOn != ".orderId" || len(s.UntiedErrors)+len(s.Advice) > 0 {
			t.Errorf("%+v", s.Snapshot)
		}
		options.Join = []string{".order_id"}
		l.peek(options)
		l.wantWarning("--join .order_id gives no string or number")
		for _, bad := range []dlqtype.PeekOptions{{Source: options.Source, Join: []string{".orderId"}}, {Source: options.Source, Logs: options.Logs, Join: []string{"{"}}} {
			if _, err := Peek(t.Context(), l.ws, bad); err == nil || !strings.Contains(err.Error(), "--join") {
				t.Errorf("%+v: %v", bad, err)
			}
		}
	})
}

func TestAValueThatAnUnselectedMessageHasTooJoinsNothing(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.wantCauses(l.peek(dlqtype.PeekOptions{
			Source: writeBodies(t, `{"orderId":"ord-1001","step":1}`, `{"orderId":"ord-1001","step":2}`),
			Logs:   []string{writeLog(t, "ERROR ord-1001: no stock\n")}, Select: dlqtype.Selection{Where: []string{".step == 1"}},
		}), "1 shape no error found: {orderId, step}")
	})
}

func TestALoggedErrorOutranksOneFromAnEarlierDeath(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		l.CreateFunction("worker", sandbox.FunctionOptions{LogGroup: "/worker"}).Map(l.source.ARN, sandbox.MappingOptions{})
		l.LogGroup("/worker").Put("s", time.Now(), "ERROR order ord-1002: KeyError: 'old'")
		time.Sleep(5 * time.Minute)
		for _, order := range []string{"ord-1001", "ord-1002"} {
			l.dead.Seed(sandbox.Message{Body: `{"orderId":"` + order + `"}`, SourceARN: l.source.ARN, Attributes: sandbox.Text("ErrorMessage", "ledger timed out")})
		}
		l.LogGroup("/worker").Put("s", time.Now(), "ERROR order ord-1001: KeyError: 'currency'")
		s := l.peek(dlqtype.PeekOptions{})
		l.wantCauses(s, "1 logs KeyError: 'currency'", "1 attribute ledger timed out")
		if s.Causes[0].Sample.Error != "KeyError: 'currency'" {
			t.Errorf("the sample's error is %q", s.Causes[0].Sample.Error)
		}
		archived := writeLines(t, s.Len(), func(i int) *dlqtype.Message { return mustGet(s.Message(i))(t) })
		l.wantCauses(l.peek(dlqtype.PeekOptions{Source: archived}), "1 record KeyError: 'currency'", "1 attribute ledger timed out")
	})
}

func TestALogReaderGivesPeeksCausesForLinesAfterItBegan(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		bodies := []string{`{"orderId":"ord-1001"}`, `{"orderId":"ord-1002"}`, `{"orderId":"ord-1003"}`}
		before := "ERROR ord-1001 KeyError: 'a'\nERROR ord-1002 KeyError: 'a'\nERROR ord-1003 KeyError: 'a'\n"
		log := writeLog(t, before)
		s := l.peek(dlqtype.PeekOptions{Source: writeBodies(t, bodies...), Logs: []string{log}})
		reader := mustGet(NewLogReader(t.Context(), l.ws, nil, []string{log, "/worker"}, nil))(t)
		l.LogGroup("/worker").Put("s", time.Now(), "ERROR ord-1003 KeyError: 'a'")
		time.Sleep(time.Second)
		mustGet(0, reader.Begin(t.Context(), time.Now()))(t)
		mustGet(0, os.WriteFile(log, []byte(before+"ERROR new-0 KeyError: 'a'\n"), 0o600))(t)
		l.LogGroup("/worker").Put("s", time.Now(), "INFO processed ord-1002")

		var letters []*origin.Letter
		for i, body := range bodies {
			letters = append(letters, origin.Decode(&dlqtype.Message{ID: fmt.Sprint("new-", i), Body: body}))
		}
		logged, _, err := reader.Read(t.Context(), letters)
		if err != nil || !logged[0].Failed || logged[0].Error != "KeyError: 'a'" || !logged[1].Succeeded || logged[1].Failed || logged[2].Mentioned {
			t.Fatalf("%+v, %v", logged, err)
		}
		mustGet(0, s.ReadLogged(t.Context(), reader, letters))(t)
		with, _ := s.CauseOf(letters[0])
		if alone, _ := s.CauseOfError(logged[0]); with != s.Causes[0].ID || alone != with {
			t.Errorf("causes %s and %s, want %s", with, alone, s.Causes[0].ID)
		}
	})
}

func TestABussFailureRecordIsNeverHintedForARedrive(t *testing.T) {
	onLookout(t, func(t *testing.T, l *lookout) {
		s := l.peek(dlqtype.PeekOptions{Source: writeBodies(t, `{"busArn":"arn:aws:events:us-east-1:123456789012:event-busv2/shop/a",`+
			`"subscriberArn":"arn:aws:events:us-east-1:123456789012:subscriber/billing/a","targetArn":"arn:aws:sqs:us-east-1:123456789012:bills",`+
			`"errorCode":"THROTTLING","errorMessage":"rate exceeded","failedMessages":[{"eventId":"e-1"}]}`)})
		if cause := s.Causes[0]; cause.Hint != dlqtype.HintPoison || !strings.Contains(cause.HintReason, "replay the events") {
			t.Errorf("%+v", cause)
		}
	})
}
