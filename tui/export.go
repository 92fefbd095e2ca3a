package tui

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/undlq/undlq/tui/internal/ui"
)

// clipboardLimit keeps the base64 form under 100,000 bytes, past which terminals drop an OSC 52 in silence.
const clipboardLimit = 72 << 10

// copyText copies over OSC 52, which works through SSH. What is too long for that is offered as a file.
func (a *app) copyText(what, text, fileName string) {
	if len(text) > clipboardLimit {
		a.saveText(fmt.Sprintf("At %s, the %s is too long for the clipboard. Save it instead.", ui.Bytes(len(text)), what), text, fileName, nil)
		return
	}
	a.do(tea.SetClipboard(text))
	a.say(ui.Good, "Copied the "+what+" to the clipboard, if your terminal allows it.")
}

// saveText asks for a file name and writes the text there. Saved, if not nil, gets the full path.
func (a *app) saveText(about, text, fileName string, saved func(path string)) {
	a.ask(question{heading: "Save to a file", about: about, value: fileName, paths: true, accept: func(name string) error {
		if name == "" {
			return errors.New("type a file name")
		}
		a.writeFile(name, text, os.O_EXCL, saved)
		return nil
	}})
}

func (a *app) writeFile(name, text string, mode int, saved func(path string)) {
	a.work.run(func() {
		path, err := writePrivate(name, text, mode)
		a.work.post(func() {
			switch {
			case errors.Is(err, fs.ErrExist):
				a.confirm("Replace the file?", paragraph(path+" exists."), "Replace it",
					func() { a.writeFile(name, text, os.O_TRUNC, saved) })
			case err != nil:
				a.saveText(fmt.Sprintf("Not saved: %v. Try another place.", err), text, name, saved)
			default:
				a.say(ui.Good, "Saved "+path)
				if saved != nil {
					saved(path)
				}
			}
		})
	})
}

func writePrivate(name, text string, mode int) (path string, err error) {
	if path, err = filepath.Abs(expandHome(name)); err != nil {
		return name, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return path, err
	}
	_, err = file.WriteString(text)
	return path, errors.Join(err, file.Close())
}

// expandHome does for a typed path what a shell would have done.
func expandHome(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return name
}

// fileStem makes text from a message or a source safe to offer as part of a file's name.
func fileStem(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, text[:min(len(text), 80)])
}
