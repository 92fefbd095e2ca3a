package tui

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// draft is a payload in a private temporary folder, for the user's editor.
type draft struct{ folder, path, text string }

// Close removes the folder, with whatever backups the editor left there.
func (d *draft) Close() error { return os.RemoveAll(d.folder) }

func newDraft(payload string) (*draft, error) {
	folder, err := os.MkdirTemp("", "undlq-edit-")
	if err != nil {
		return nil, err
	}
	d := &draft{folder: folder, path: filepath.Join(folder, "payload.txt"), text: payload}
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(payload), "", "  ") == nil {
		d.path, d.text = filepath.Join(folder, "payload.json"), indented.String()+"\n"
	}
	if err := os.WriteFile(d.path, []byte(d.text), 0o600); err != nil {
		_ = d.Close() // The write's error is the one to report.
		return nil, err
	}
	return d, nil
}

// result is the payload as edited, without the layout that was added for the editor or by it.
func (d *draft) result(original string) (string, error) {
	data, err := os.ReadFile(d.path)
	if err != nil || string(data) == d.text {
		return original, err
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var compact bytes.Buffer
	if json.Compact(&compact, data) == nil {
		return compact.String(), nil
	}
	if strings.HasSuffix(original, "\n") {
		return string(data), nil
	}
	return strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r"), nil
}

// editorCommand runs the user's editor through a shell, as git does, so that it may have arguments.
func editorCommand(path string) *exec.Cmd {
	editor := cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")))
	if runtime.GOOS == "windows" {
		words := strings.Fields(cmp.Or(editor, "notepad"))
		return exec.Command(words[0], append(words[1:], path)...)
	}
	return exec.Command("sh", "-c", cmp.Or(editor, "vi")+` "$1"`, "sh", path)
}

// edit opens a message's payload, as its mark would send it, in the editor.
func (m *messages) edit(l *loadedMessage) {
	a, payload, current := m.app, l.reading.Payload, m.sheet.sendOf(l.number)
	attempt(&m.editing, &m.page, "Not edited", func(ctx context.Context) (*draft, error) {
		if current.edits.Fix != "" {
			if preview := dlq.PreviewFix(ctx, current.edits.Fix, l.message); preview.Error == "" {
				payload = preview.After
			}
		}
		return newDraft(payload)
	}, func(d *draft) {
		// The draft goes with the screen, if the program ends while the editor is open.
		m.draft = d
		editor := editorCommand(d.path)
		if _, isFile := a.options.Input.(*os.File); a.options.Input != nil && !isFile {
			// Waiting for a process waits for such an input to end too, which it never does.
			editor.Stdin = strings.NewReader("")
		}
		a.do(tea.ExecProcess(editor, func(err error) tea.Msg {
			a.work.post(func() { m.review(l, d, payload, err) })
			return nil
		}))
	})
}

// review shows what the editor changed, and marks the message if the user agrees.
func (m *messages) review(l *loadedMessage, d *draft, before string, editorErr error) {
	var fix string
	attempt(&m.editing, &m.page, "Not edited", func(ctx context.Context) (dlq.FixPreview, error) {
		defer m.app.work.discard(d)
		if editorErr != nil {
			return dlq.FixPreview{}, fmt.Errorf("the editor failed (%w); set VISUAL or EDITOR to one that works", editorErr)
		}
		after, err := d.result(before)
		switch {
		case err != nil:
			return dlq.FixPreview{}, err
		case after == before:
			return dlq.FixPreview{}, errors.New("the payload was not changed")
		}
		fix = dlq.ReplaceWith(after)
		preview := dlq.PreviewFix(ctx, fix, l.message)
		if preview.Error != "" {
			return preview, errors.New(preview.Error)
		}
		return preview, nil
	}, func(preview dlq.FixPreview) {
		broken := l.reading.JSON && !json.Valid([]byte(preview.After))
		m.app.confirm("Use this edit?", func(s *sheet) {
			if broken {
				s.wrap(ui.Bad.S("The payload is no longer valid JSON."))
			}
			for _, line := range present.Fix(preview, 10) {
				s.wrap(styled(line))
			}
			s.wrap(signatureWarning(preview))
		}, "Mark it", func() {
			current := m.sheet.sendOf(l.number)
			edits := current.edits
			edits.Fix = fix
			m.sheet.markMessage(l.number, current.withEdits(edits, true))
		})
	})
}
