package safe_test

import (
	"testing"

	"github.com/undlq/undlq/internal/safe"
)

func TestEscaping(t *testing.T) {
	for _, c := range []struct {
		name     string
		escape   func(string) string
		in, want string
	}{
		{"plain", safe.Line, "注文 é \uFFFD", "注文 é \uFFFD"},
		{"C0", safe.Line, "a\x1b[2J\n\t\r", `a\x1b[2J\n\t\r`},
		{"C1", safe.Line, "a\u009b2J", `a\x9b2J`},
		{"bad byte", safe.Line, "a\x9b", `a\x9b`},
		{"bidi", safe.Line, "a\u202eb", `a\u202eb`},
		{"layout", safe.Text, "a\n\tb\a", "a\n    b\\x07"},
		{"word", safe.Shell, "arn:aws:sqs:us-east-1:1:q", "arn:aws:sqs:us-east-1:1:q"},
		{"empty word", safe.Shell, "", "''"},
		{"quote", safe.Shell, "it's $(x)", `'it'\''s $(x)'`},
		{"control word", safe.Shell, "a\x1b'", `$'a\033\047'`},
		{"password", safe.Endpoint, "https://ops:p@ss@example.com/in", "https://ops:****@example.com/in"},
		{"token", safe.Endpoint, "https://tok@example.com:8/a@b?key=1&b=2", "https://****@example.com:8/a@b?key=****&b=****"},
		{"email", safe.Endpoint, "ops@example.com", "ops@example.com"},
	} {
		if got := c.escape(c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
