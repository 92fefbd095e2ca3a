package tui

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
	"github.com/undlq/undlq/tui/internal/ui"
)

// listSettings keeps the settings that apply to the proposal, or until there is one to any redrive.
// It also keeps those that are set or that an error names, so that they can be mended.
func (p *planScreen) listSettings() {
	proposal := cmp.Or(p.proposal, &dlq.Proposal{Plan: p.plan, Exact: true})
	if p.proposal == nil {
		proposal.Plan.Source, proposal.Plan.Rules = p.source, []dlq.Rule{{Action: dlq.Redrive}}
	}
	needsMending := func(s setting.Setting) bool {
		return p.job.err != nil && (s.Get(&p.plan) != "" || strings.Contains(p.job.err.Error(), s.Label))
	}
	var cursor string
	if len(p.offered) > 0 {
		cursor = p.offered[p.settings.Cursor()].Key
	}
	p.offered = slices.DeleteFunc(slices.Clone(setting.All), func(s setting.Setting) bool {
		return s.Label == "" || p.resumes != "" && !s.Resumable || !s.Applies(proposal) && !needsMending(s)
	})
	p.settings.SetLen(len(p.offered))
	p.settings.Select(slices.IndexFunc(p.offered, func(s setting.Setting) bool { return p.inSettings && s.Key == cursor }))
	p.inSettings = p.inSettings && len(p.offered) > 0
}

func (p *planScreen) tick() {
	if p.job.err != nil {
		p.listSettings()
	}
}

// settingsExits make two slips harmless: one esc too many after a change, which has closed the panel
// already, and typing the name while the panel is open. Either would run the name's letters as hotkeys.
func (p *planScreen) settingsExits() []action {
	switch first, _ := utf8.DecodeRuneInString(p.confirmation.name); {
	case p.inSettings && p.blocker() == "":
		return []action{on(string(first), "", "start typing the name, to confirm", func() {
			p.inSettings = false
			p.confirmation.field.Set(string(first))
		})}
	case !p.inSettings && p.justChanged && !p.app.engine.ReadOnly(p.source):
		return []action{on("esc", "back", "stay on the plan", func() {
			p.justChanged = false
			p.app.say(ui.Plain, "The setting is changed. Press esc again to leave the plan.")
		})}
	}
	return nil
}

func (p *planScreen) askSetting() {
	s := p.offered[p.settings.Cursor()]
	q := question{heading: s.Label, about: aboutSetting(s), paths: s.Kind == setting.Place}
	switch s.Kind {
	case setting.Toggle:
		q.choices = []string{"no", "yes"}
	case setting.Choice:
		if q.choices = s.Words; !slices.Contains(s.Words, s.Default) {
			q.choices = append([]string{s.Default}, s.Words...)
		}
	case setting.JQ:
		q.value, q.placeholder = cmp.Or(s.Get(&p.plan), "."), s.Default
	default:
		q.value, q.placeholder = s.Get(&p.plan), s.Default
	}
	q.accept = func(text string) (err error) {
		switch {
		case q.choices != nil && !slices.Contains(q.choices, text):
			err = errors.New("choose one from the list")
		case s.Kind == setting.Toggle:
			text = strconv.FormatBool(text == "yes")
		case s.Kind == setting.Choice && !slices.Contains(s.Words, text):
			text = ""
		case s.Kind == setting.Place:
			text = expandHome(text)
		case s.Kind == setting.JQ && text != "":
			err = checkJQ(text)
		}
		if err == nil {
			err = s.Set(&p.plan, text)
		}
		if err != nil {
			return err
		}
		edit := func(plan *dlq.Plan) { _ = s.Set(plan, text) } // The text was accepted above.
		if p.edits, p.inSettings = append(p.edits, edit), false; p.sheet != nil {
			p.sheet.edits = append(p.sheet.edits, edit)
		}
		p.justChanged = true
		p.prepare()
		return nil
	}
	p.app.ask(q)
}

func aboutSetting(s setting.Setting) string {
	return strings.ToUpper(s.About()[:1]) + s.About()[1:] + "."
}

func (p *planScreen) drawSettings(width, height int) []ui.Line {
	plan := p.plan
	if p.proposal != nil {
		plan = p.proposal.Plan // It has the config file's defaults filled in.
	}
	plan.Canary = cmp.Or(plan.Canary, dlq.NoCanary)
	labels := 0
	for _, s := range p.offered {
		labels = max(labels, len(s.Label))
	}
	w, h := ui.Inside(width, height)
	p.settings.NoCursor = !p.inSettings
	body := p.settings.Draw([]ui.Column{{Width: labels}, {Width: 10, Grow: 1}}, func(i int) []ui.Line {
		s := p.offered[i]
		value, unset := safe.Endpoint(s.Get(&plan)), cmp.Or(s.Default, "none")
		if s.Kind == setting.Toggle {
			value, unset = unlessZero(value, "yes"), "no"
		}
		if value == "" {
			return []ui.Line{ui.Dim.S(s.Label), ui.Dim.S(unset)}
		}
		return []ui.Line{ui.Dim.S(s.Label), ui.Plain.S(value)}
	}, w, h)
	panel := ui.Panel{Title: ui.Title.S("Settings"), Foot: p.settings.Position(), Focused: p.inSettings}
	if !p.inSettings {
		panel.Title, panel.Aside = ui.Strong.S("Settings"), tip("{tab}")
	}
	return panel.Draw(body, width, height)
}

func unlessZero[T comparable](value T, text string) string {
	var zero T
	if value == zero {
		return ""
	}
	return text
}
