package sandbox

import (
	"encoding/json"
	"testing"
)

func TestStringsAreEncodedAsJSON(t *testing.T) {
	for _, text := range []string{"", "plain", `"`, `\`, `a"b\\c"`, "\"line\n\ttwo\"", "\"é\" <😀>\u2028", "~\x7f"} {
		var got [2]string
		encoded := append(appendString([]byte(`["first",`), text), ']')
		if err := json.Unmarshal(encoded, &got); err != nil || got != [2]string{"first", text} {
			t.Errorf("%q became %s: %v", text, encoded, err)
		}
	}
}
