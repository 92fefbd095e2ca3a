package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// input is standard input.
type input struct {
	reader   io.Reader
	terminal bool
	// claimed means that standard input carries data, so prompts cannot read from it.
	claimed bool
}

func newInput(r io.Reader) *input {
	if r == nil {
		r = strings.NewReader("")
	}
	return &input{reader: r, terminal: isTerminal(r)}
}

// open reads a file, or standard input for "-", which only one argument may name.
func (a *app) open(path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	if a.in.claimed {
		return nil, usagef("standard input (-) can be read only once")
	}
	a.in.claimed = true
	return io.NopCloser(a.in.reader), nil
}

// ask shows a prompt on stderr and returns the next line of input, trimmed.
func (a *app) ask(ctx context.Context, prompt string) (string, error) {
	return a.askFrom(ctx, a.in.reader, prompt)
}

func (a *app) askFrom(ctx context.Context, r io.Reader, prompt string) (string, error) {
	a.err.status()
	fmt.Fprint(a.err, prompt)
	type answer struct {
		line string
		err  error
	}
	answered := make(chan answer, 1)
	go func() {
		line, err := readLine(r)
		answered <- answer{strings.TrimSpace(line), err}
	}()
	select {
	case got := <-answered:
		if got.err != nil || !isTerminal(r) {
			a.err.linef("")
		}
		return got.line, got.err
	case <-ctx.Done():
		a.err.linef("")
		return "", ctx.Err()
	}
}

// readLine reads no further than the line's end, as the rest may be for the next prompt or the TUI.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		_, err := io.ReadFull(r, b)
		if (err == nil && b[0] == '\n') || (errors.Is(err, io.EOF) && len(line) > 0) {
			return string(line), nil
		}
		if err != nil {
			return "", err
		}
	}
}

// errCancelled is a person's "no".
var errCancelled = errors.New("cancelled: nothing was sent or deleted")

// requireYesOrTerminal refuses to go on when there is neither --yes nor a person to ask. Call it before any AWS call.
func (a *app) requireYesOrTerminal(yes bool) error {
	if yes || a.attended() {
		return nil
	}
	return usagef("there is no terminal to confirm on: pass --yes to go ahead")
}

// confirm has a person type a name. Anything else cancels.
func (a *app) confirm(ctx context.Context, warning, name string) error {
	typed, err := a.ask(ctx, fmt.Sprintf("%s Type %s to go ahead: ", warning, a.err.bold(name)))
	if err != nil || typed != name {
		return errCancelled
	}
	return nil
}
