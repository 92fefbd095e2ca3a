package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/internal/safe"
)

// grace is how long a handler has to end when it is told to, and its children to close its output.
const grace = time.Second

// command is a handler that runs in the shell, once for each message.
type command struct {
	line string
	// started means that the handler has run at least once, so later trouble is the message's.
	started atomic.Bool
}

func newCommand(ctx context.Context, line string) (*command, error) {
	c := &command{line: line}
	if complaint := checkSyntax(ctx, line); complaint != "" {
		return nil, c.cannotStart(complaint)
	}
	return c, nil
}

func (c *command) handle(ctx context.Context, input string) (reply, error) {
	var stdout, stderr output
	process := shell(ctx, c.line)
	process.Stdin, process.Stdout, process.Stderr, process.WaitDelay = strings.NewReader(input), &stdout, &stderr, grace
	err := process.Run()
	answer := reply{body: stdout.String(), log: stderr.String()}
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		killChildren(process)
		return answer, nil
	case process.Process == nil:
		return answer, c.cannotStart(err.Error())
	case exited && !c.started.Load():
		if complaint := c.startFailure(exit.ExitCode(), answer); complaint != "" {
			return answer, c.cannotStart(complaint)
		}
	}
	if c.started.Store(true); exited {
		answer.exit = exit.String()
	}
	return answer, nil
}

// missingProgram is how interpreters say that the script or class they were given is not there.
var missingProgram = regexp.MustCompile(`(?:can't open file|Cannot find module|No module named|Could not open input file:|cannot open|` +
	`No such file or directory --|Unable to access jarfile|Could not find or load main class) ['"]?([^'":\s]*:?[^'":\s]+).*`)

// startFailure returns the complaint of a shell or an interpreter that never reached the handler.
func (c *command) startFailure(exitCode int, answer reply) string {
	// A POSIX shell exits with 126 or 127 for a program that it cannot run.
	if exitCode == 126 || exitCode == 127 || strings.Contains(answer.log, "is not recognized as an internal or external command") {
		first, _, _ := strings.Cut(answer.log, "\n")
		return cmp.Or(first, fmt.Sprintf("exit status %d", exitCode))
	}
	if missing := missingProgram.FindStringSubmatch(answer.log + "\n" + answer.body); missing != nil {
		for word := range strings.FieldsSeq(c.line) {
			if filepath.Base(strings.Trim(word, `'"`)) == filepath.Base(missing[1]) {
				return missing[0]
			}
		}
	}
	return ""
}

func (c *command) cannotStart(complaint string) error {
	return fmt.Errorf("the handler `%.200s` cannot start: %.300s. Check the command and the current folder", safe.Line(c.line), safe.Line(strings.TrimSpace(complaint)))
}
