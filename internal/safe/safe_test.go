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
		{"path token", safe.Endpoint, "https://example.com/services/T01/aB3dE5fG7hI9jK1lM3nO?v=1", "https://example.com/services/T01/****?v=****"},
		{"path UUID", safe.Endpoint, "https://example.com/2bcfbf39-05c3-41de-beaa-fcfcc21c8f55/in", "https://example.com/****/in"},
		{"lone query", safe.Endpoint, "https://example.com/in?abcdefghijklmnopqrst", "https://example.com/in?****"},
		{"words", safe.Endpoint, "https://example.com/v2/orderNotificationHandler", "https://example.com/v2/orderNotificationHandler"},
		{"queue", safe.Endpoint, "https://example.com/123456789012/Stack-OrdersDLQ1A2B3C4D", "https://example.com/123456789012/Stack-OrdersDLQ1A2B3C4D"},
		{"archive", safe.Endpoint, "s3://vault/INC-20260102-0304", "s3://vault/INC-20260102-0304"},
		{"email", safe.Endpoint, "ops@example.com", "ops@example.com"},
	} {
		if got := c.escape(c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
