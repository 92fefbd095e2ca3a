package tui

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestAnErrorQueueIsSentToItsSourceWithEditedAttributes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.dead = a.CreateQueue("submit_error", sandbox.QueueOptions{})
		source := a.CreateQueue("submit", sandbox.QueueOptions{})
		a.dead.Seed(sandbox.Message{Body: `{"n":1}`, Attributes: sandbox.Text("MT-Reason", "fault", "MT-Fault-Message", "boom", "tenant", "a")})
		term := a.triage(t, setup{})
		term.press("f")
		term.see("ctrl+x drops them")
		term.send(`.MessageAttributes.tenant = "b"`)
		term.see("writes MessageAttributes into the body", "ctrl+t edits")
		term.press("ctrl+u ctrl+x ctrl+t")
		term.enter("tenant=b")
		term.see("- attribute MT-Reason", "+ attribute tenant (String): b")
		term.press("enter S")
		term.see("submit  likely where they failed")
		term.press("tab enter")
		term.skipCanary()
		term.seeNo("earlier failure")
		term.press("ctrl+y")
		if command, want := term.clipboard(), "--set-attr tenant=b --drop-attr 'MT-Fault-*' --drop-attr MT-Reason --to submit"; !strings.Contains(command, want) {
			t.Errorf("the command %s lacks %s", command, want)
		}
		term.enter(a.dead.Name)
		term.see("Done: 1 sent")
		arrived := source.Arrivals()
		if len(arrived) != 1 || arrived[0].Body != `{"n":1}` || arrived[0].Attributes["tenant"].StringValue != "b" ||
			!slices.Equal(slices.Collect(maps.Keys(arrived[0].Attributes)), []string{"tenant"}) {
			t.Errorf("arrived: %+v", arrived)
		}
	})
}

func TestTypedAttributeEdits(t *testing.T) {
	before := dlq.Edits{SetAttrs: map[string]string{"try:Number": "1"}, DropAttrs: []string{"old"}}
	for typed, want := range map[string]string{
		"a=b=c d":      "a=b=c d  try:Number=1  -old",
		"try=x":        "try=x  -old",
		"old=1":        "old=1  try:Number=1",
		"-try":         "-old  -try",
		"-old":         "try:Number=1  -old",
		"try":          "-old",
		"old":          "try:Number=1",
		"other":        "type NAME=VALUE",
		"":             "type NAME=VALUE",
		"-a=b":         "type NAME=VALUE",
		"a=":           "a has no value",
		"a:Number=one": `a:Number: "one" is not a number`,
		"-[":           `"[" is not one attribute's name`,
	} {
		edits, err := withAttributeEdit(before, typed)
		if got := describeAttributeEdits(edits); err == nil && got != want || err != nil && (!strings.HasPrefix(err.Error(), want) || !sameEdits(edits, before)) {
			t.Errorf("%q gives %q and %v, want %q", typed, got, err, want)
		}
		if got := describeAttributeEdits(before); got != "try:Number=1  -old" {
			t.Fatalf("%q changed the earlier edits to %q", typed, got)
		}
	}
}
