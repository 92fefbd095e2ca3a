package ui

import (
	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
)

// Input is one line of text being edited, with the usual readline keys.
type Input struct {
	editor      textinput.Model
	placeholder string
	// Changed, if set, is called after each edit.
	Changed func()
}

// NewInput returns an input with the cursor after its value.
func NewInput(value, placeholder string) *Input {
	editor := textinput.New()
	editor.SetVirtualCursor(false)
	// That key runs a clipboard program. The terminal's own paste works everywhere.
	editor.KeyMap.Paste.SetEnabled(false)
	editor.Focus()
	editor.SetValue(value)
	return &Input{editor: editor, placeholder: placeholder}
}

// Value is the text.
func (in *Input) Value() string { return in.editor.Value() }

// Set replaces the text.
func (in *Input) Set(value string) {
	in.edit(func() {
		in.editor.SetValue(value)
		in.editor.CursorEnd()
	})
}

// Update takes a key press or a paste.
func (in *Input) Update(msg tea.Msg) {
	in.edit(func() { in.editor, _ = in.editor.Update(msg) })
}

func (in *Input) edit(change func()) {
	before := in.Value()
	change()
	if in.Changed != nil && in.Value() != before {
		in.Changed()
	}
}

// Draw shows the part of the text that has the cursor.
func (in *Input) Draw(width int) Line {
	text, at := []rune(in.Value()), in.editor.Position()
	if len(text) == 0 {
		return Cat(Caret.S(" "), Dim.S(in.placeholder)).Clip(width)
	}
	text = append(text, ' ')
	caret := Caret.S(string(text[at]))
	before := Plain.S(string(text[max(at-width, 0):at]))
	if excess := before.Width() + caret.Width() + 1 - width; excess > 0 {
		_, before = before.split(excess + 2)
		before = Cat(Dim.S("…"), before)
	}
	return Cat(before, caret, Plain.S(string(text[at+1:]))).Clip(width)
}
