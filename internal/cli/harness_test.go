package cli

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// shell runs command lines in this process, against one AWS and one state folder.
type shell struct {
	t       *testing.T
	options Options
}

// newShell takes a sandbox's configuration.
func newShell(t *testing.T, config aws.Config) shell {
	return shell{t: t, options: Options{AWS: &config, StateDir: t.TempDir()}}
}

// piping gives the next command this standard input.
func (s shell) piping(text string) shell {
	s.options.In = strings.NewReader(text)
	return s
}

// typing puts a person at the terminal, who types these lines.
func (s shell) typing(lines ...string) shell {
	s.options.Attended = true
	return s.piping(strings.Join(lines, "\n") + "\n")
}

// ran is a finished command.
type ran struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

// run fails the test unless the command exits with this code.
func (s shell) run(code int, args ...string) ran {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	s.options.Out, s.options.Err = &stdout, &stderr
	got := Run(s.t.Context(), args, s.options)
	if got != code {
		s.t.Fatalf("undlq %q exited %d, want %d\nstdout:\n%s\nstderr:\n%s", args, got, code, &stdout, &stderr)
	}
	return ran{t: s.t, args: args, code: got, stdout: stdout.String(), stderr: stderr.String()}
}

// decode reads stdout, which must be exactly one JSON object.
func (r ran) decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), into); err != nil || !strings.HasPrefix(r.stdout, "{") {
		r.t.Fatalf("undlq %q did not print one JSON object (%v):\n%s", r.args, err, r.stdout)
	}
}

// prints checks stdout for each part.
func (r ran) prints(parts ...string) ran {
	r.t.Helper()
	return r.has("stdout", r.stdout, parts)
}

// says checks stderr for each part.
func (r ran) says(parts ...string) ran {
	r.t.Helper()
	return r.has("stderr", r.stderr, parts)
}

func (r ran) has(name, text string, parts []string) ran {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("undlq %q: %s lacks %q:\n%s", r.args, name, part, text)
		}
	}
	return r
}
