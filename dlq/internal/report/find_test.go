package report

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
)

// wantFound takes the start of "ID: summary" for each message.
func (h *writtenHistory) wantFound(text string, want ...string) *dlqtype.Found {
	h.t.Helper()
	found, err := Find(h.t.Context(), h.Workspace, text)
	if h.check(err); len(found.Messages) != len(want) {
		h.t.Fatalf("find %q = %+v, want %q", text, found, want)
	}
	for i, trail := range found.Messages {
		if got := trail.ID + ": " + trail.Summary; !strings.HasPrefix(got, want[i]) {
			h.t.Errorf("find %q gives %q, want %q", text, got, want[i])
		}
	}
	return found
}

// archived writes messages m-0, m-1… with these bodies, and a run that archived all but the last.
func (h *writtenHistory) archived(bodies ...string) (segment string) {
	place, err := archive.Open(h.t.Context(), archive.Options{Place: h.t.TempDir()})
	h.check(err)
	messages, lines := make([]*dlqtype.Message, len(bodies)), make([]history.Line, len(bodies)-1)
	for i, body := range bodies {
		messages[i] = &dlqtype.Message{ID: fmt.Sprintf("m-%d", i), Body: body, Meta: archive.Meta{Queue: ordersDLQ, Run: "20261225-030100", Who: "a teammate"}}
	}
	messages[len(lines)].MessageAttributes = map[string]dlqtype.Attribute{"tenant": {DataType: "String", StringValue: "acme"}}
	segment, err = place.Write(h.t.Context(), messages)
	h.check(err)
	for i := range lines {
		lines[i] = history.Line{ID: messages[i].ID, Outcome: dlqtype.Archived, Segment: segment}
	}
	h.add(nil, lines...)
	return segment
}

func TestFindSearchesTheArchivesThatHistoryNames(t *testing.T) {
	h := newWrittenHistory(t)
	envelope := `{"Type":"Notification","MessageId":"sns-77","TopicArn":"arn:aws:sns:us-east-1:123456789012:t","Message":"{\"orderId\":\"ord-2\"}"}`
	segment := h.archived(`{"orderId":"ord-10"}`, `{"orderId":"ord-1"}`, envelope, `{"orderId":"ord-11"}`)

	if found := h.wantFound("ord-1", "m-1: archived in "+segment); found.Messages[0].Match != "payload" || len(found.Messages[0].Events) != 1 {
		t.Errorf("found = %+v", found)
	}
	h.wantFound("rd-10", "m-0: archived")
	h.wantFound(`"orderId":"ord-2"`, "m-2: archived")
	h.wantFound("sns-77", "m-2: archived")
	h.wantFound(" ACME\n", "m-3: written to the archive")
	if found := h.wantFound("ord-3"); found.Archives != 1 || len(found.Unchecked) > 0 {
		t.Errorf("found = %+v", found)
	}

	h.check(os.Truncate(segment, 30))
	if found := h.wantFound("m-1", "m-1: archived"); found.Archives != 0 || len(found.Unchecked) != 1 || !strings.Contains(found.Unchecked[0], segment) {
		t.Errorf("a damaged archive went unmentioned: %+v", found)
	}
	if _, err := Find(t.Context(), h.Workspace, " "); !errors.As(err, new(*dlqtype.UsageError)) {
		t.Errorf("finding nothing gives %v", err)
	}
}

func TestFindSaysWhenItListsOnlySome(t *testing.T) {
	h := newWrittenHistory(t)
	h.archived(strings.Split(strings.Repeat("common,", maxTrails)+"common", ",")...)
	if found, err := Find(t.Context(), h.Workspace, "common"); err != nil || len(found.Messages) != maxTrails || !found.More {
		t.Errorf("found %d, more: %v, %v", len(found.Messages), found.More, err)
	}
}

func TestFindFollowsAMessageThroughItsLaps(t *testing.T) {
	h := newWrittenHistory(t)
	h.add(nil, history.Line{ID: "first", Outcome: dlqtype.Sent, To: "orders", NewID: "second"}, history.Line{ID: "other", Outcome: dlqtype.Sent, NewID: "another"})
	h.add(nil, history.Line{ID: "second", Outcome: dlqtype.Sent, To: "orders", NewID: "third", Fixed: true})
	h.add(nil, history.Line{ID: "third", Outcome: dlqtype.InDoubt, To: "orders"})
	h.wantFound("first",
		"first: sent to orders as second; it came back as second",
		"second: fixed and sent to orders as third; it came back as third",
		"third: in doubt, as a send to orders may or may not have arrived")
	if found := h.wantFound("ord-1"); len(found.Unchecked) != 1 {
		t.Errorf("nothing says that these messages' text was not kept: %+v", found)
	}
}
