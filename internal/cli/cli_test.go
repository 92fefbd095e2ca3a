package cli

import (
	"bytes"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestWrongUsageIsOneJSONObject(t *testing.T) {
	sh := newShell(t, aws.Config{})
	for _, args := range [][]string{
		{"--nonsense", "--json"},
		{"--json", "one", "two"},
		{"--json=true", "--profile", ""},
		{"--json", "--endpoint-url", "localhost:4566"},
	} {
		var got map[string]string
		sh.run(exitUsage, args...).says("--help").decode(&got)
		if len(got) != 1 || got["error"] == "" {
			t.Errorf("%q printed %v, want only an error", args, got)
		}
	}
}

func TestHelpIsOneJSONObjectToo(t *testing.T) {
	var got struct{ Text string }
	newShell(t, aws.Config{}).run(exitOK, "--help", "--json").prints("--read-only").decode(&got)
}

func TestTheHelpOfTryListsTheHandlersFlags(t *testing.T) {
	newShell(t, aws.Config{}).run(exitOK, "try", "--help").prints("Handler:", "--as FORM", "--timeout DURATION", "--parallel N")
}

func TestJSONHasNoNullArraysAndNoControls(t *testing.T) {
	type inner struct {
		IDs []string `json:"ids"`
	}
	var out bytes.Buffer
	a := newApp(Options{Out: &out, Err: &out})
	a.flags.json = true
	err := a.emit(struct {
		inner
		List   []*inner         `json:"list"`
		ByName map[string]inner `json:"by_name"`
		Counts map[string]int   `json:"counts"`
		Text   string           `json:"text"`
	}{List: []*inner{{}}, ByName: map[string]inner{"a": {}}, Text: "<é\u009b\x7f\u202e\x1b>"}, nil)
	want := `{"ids":[],"list":[{"ids":[]}],"by_name":{"a":{"ids":[]}},"counts":{},"text":"<é\u009b\u007f\u202e\u001b>"}` + "\n"
	if err != nil || out.String() != want {
		t.Errorf("got %s (%v)\nwant %s", &out, err, want)
	}
}
