package cli

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestAListIsWrittenAsItIsRead(t *testing.T) {
	type head struct {
		Causes []string `json:"causes"`
	}
	element := json.RawMessage(`{"Body":"` + strings.Repeat("x", 100<<10) + `"}`)
	for _, terminal := range []bool{false, true} {
		var streamed, whole bytes.Buffer
		printing := func(out *bytes.Buffer) *app {
			a := newApp(Options{Out: out, Err: new(bytes.Buffer)})
			a.flags.json, a.out.terminal = true, terminal
			return a
		}
		if err := printing(&streamed).emitWithList(head{}, "messages", func(yield func(json.RawMessage, error) bool) {
			if yield(element, nil); streamed.Len() == 0 {
				t.Error("the first element was held back")
			}
			yield(element, nil)
		}); err != nil {
			t.Fatal(err)
		}
		if err := printing(&whole).emit(map[string]any{"causes": []string{}, "messages": []json.RawMessage{element, element}}, nil); err != nil {
			t.Fatal(err)
		}
		if short := strings.NewReplacer("x", ""); streamed.String() != whole.String() {
			t.Errorf("got %s, want %s", short.Replace(streamed.String()), short.Replace(whole.String()))
		}
	}
}
