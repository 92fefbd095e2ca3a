package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/undlq/undlq/tui/internal/ui"
)

// action is a key binding with its help. The footer and the help dialog are made from these alone.
type action struct {
	keys []string
	// label is its word in the footer. Without one it is only in the help.
	label string
	help  string
	// disabled says why it cannot be used now.
	disabled string
	// general marks the keys that all screens share.
	general bool
	run     func()
	// mover is what the mouse wheel moves while the action is offered.
	mover ui.Mover
}

// on binds keys, given with spaces between them.
func on(keys, label, help string, run func()) action {
	return action{keys: strings.Fields(keys), label: label, help: help, run: run}
}

// unless disables the action if the condition holds. An earlier reason is kept.
func (a action) unless(condition bool, why string) action {
	if condition && a.disabled == "" {
		a.disabled = why
	}
	return a
}

// allUnless is unless for several actions. Its reason outranks their own.
func allUnless(condition bool, why string, actions ...action) []action {
	for i := range actions {
		if condition {
			actions[i].disabled = why
		}
	}
	return actions
}

// unlabelled keeps actions out of the footer.
func unlabelled(actions []action) []action {
	for i := range actions {
		actions[i].label = ""
	}
	return actions
}

func general(actions ...action) []action {
	for i := range actions {
		actions[i].general = true
	}
	return actions
}

func movement(m ui.Mover) []action {
	return general(
		on("down j", "", "down", func() { m.Move(1) }).wheels(m),
		on("up k", "", "up", func() { m.Move(-1) }),
		on("pgdown ctrl+d", "", "a page down", func() { m.Move(m.Page()) }),
		on("pgup ctrl+u", "", "a page up", func() { m.Move(-m.Page()) }),
		on("g home", "", "to the top", func() { m.Move(-ui.Far) }),
		on("G end", "", "to the bottom", func() { m.Move(ui.Far) }),
	)
}

// tabKeys step through n tabs.
func tabKeys(label string, current, n int, choose func(int)) []action {
	return []action{
		on("] tab right", label, "next tab", func() { choose((current + 1) % n) }),
		on("[ shift+tab left", "", "previous tab", func() { choose((current + n - 1) % n) }),
	}
}

// actions are all the keys that work now: the focused screen's, then those that it has not taken.
func (a *app) actions() []action {
	actions := a.focus().actions()
	if a.dialog != nil {
		actions = append(actions, on("esc", "cancel", "close this", func() { a.show(nil) }))
	} else {
		if len(a.stack) > 1 {
			actions = append(actions, general(on("esc", "back", "back", a.back))...)
		}
		actions = slices.Concat(actions, a.statusKey(), a.returnKey())
		actions = append(actions, general(
			a.openKey(), a.mouseKey(),
			on("? f1", "", "this help", func() { a.show(newHelp(a)) }),
			on("!", "", "warnings: what could not be checked", func() { a.push(newWarnings(a)) }).
				unless(len(a.warnings) == 0, "There are no warnings."),
			on("q", "", "quit", a.askQuit),
		)...)
	}
	actions = append(actions, general(on("ctrl+c", "", "quit at once; a run stops cleanly", a.quit))...)

	input := a.focus().input()
	var taken []string
	for i := range actions {
		actions[i].keys = slices.DeleteFunc(actions[i].keys, func(key string) bool {
			return slices.Contains(taken, key) || input != nil && edits(key, input)
		})
		taken = append(taken, actions[i].keys...)
	}
	return slices.DeleteFunc(actions, func(a action) bool { return len(a.keys) == 0 })
}

// edits reports whether a key belongs to a focused input. Nothing starts with
// a question mark, so that still opens the help until something is typed.
func edits(key string, input *ui.Input) bool {
	switch key {
	case "?":
		return input.Value() != ""
	case "space", "delete", "left", "right", "home", "end", "ctrl+a", "ctrl+d", "ctrl+u":
		return true
	}
	return len(key) == 1
}

func (a *app) press(msg tea.KeyPressMsg) {
	key := msg.String()
	if a.tooSmall() {
		// A window too small to show a confirmation must not accept one.
		if key == "q" || key == "ctrl+c" {
			a.quit()
		}
		return
	}
	a.notice = notice{}
	for _, action := range a.actions() {
		if !slices.Contains(action.keys, key) {
			continue
		}
		if action.disabled != "" {
			a.say(ui.Warn, action.disabled)
		} else {
			action.run()
		}
		return
	}
	if input := a.focus().input(); input != nil {
		input.Update(msg)
	}
}

var keyNames = strings.NewReplacer("pgdown", "pgdn", "pgup", "pgup", "down", "↓", "up", "↑", "left", "←", "right", "→")

// footer shows the first usable actions that fit, and always the way back and to the help.
func footer(actions []action, width int) ui.Line {
	var hints, always []ui.Line
	for _, action := range actions {
		hint := ui.Cat(ui.Key.S(keyNames.Replace(action.keys[0])), ui.Dim.S(" "+action.label))
		switch {
		case slices.Contains(action.keys, "f1"):
			always = append(always, ui.Cat(ui.Key.S(action.keys[0]), ui.Dim.S(" help")))
		case action.label == "" || action.disabled != "":
		case action.keys[0] == "esc":
			always = append(always, hint)
		default:
			hints = append(hints, hint)
		}
	}
	right := ui.Join(ui.Gap(2), always...)
	var left ui.Line
	for _, hint := range hints {
		longer := ui.Join(ui.Gap(2), left, hint)
		if longer.Width()+right.Width()+2 > width {
			break
		}
		left = longer
	}
	return ui.Spread(left, right, width)
}
