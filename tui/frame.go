package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/tui/internal/ui"
)

const (
	minWidth, minHeight = 60, 16
	// From wideWidth on, panels stand side by side.
	wideWidth = 120
	// frameRows are the header's two and the footer's two.
	frameRows  = 4
	noticeTime = 8 * time.Second
)

// notice answers a key press. It replaces the guide until the next key press.
type notice struct {
	text  ui.Line
	until time.Time
}

func (a *app) say(tone ui.Tone, text string) {
	a.notice = notice{text: tone.S(text), until: time.Now().Add(noticeTime)}
}

func (a *app) tooSmall() bool { return a.width < minWidth || a.height < minHeight }

func (a *app) frame() []ui.Line {
	if a.tooSmall() {
		return ui.Centre(slices.Concat(
			ui.Warn.Wrap("The window is too small", a.width),
			[]ui.Line{ui.Dim.F("%d×%d, needs %d×%d", a.width, a.height, minWidth, minHeight)},
		), a.width, a.height)
	}
	inner := a.width - 2
	status := []ui.Line{a.focus().guide()}
	if time.Now().Before(a.notice.until) {
		status = a.notice.text.Wrap(inner)
		status = status[:min(len(status), 4)]
	}
	height := a.height - frameRows
	body := ui.Block(a.top().draw(a.width, height), a.width, height)
	if a.dialog != nil {
		body = ui.Overlay(body, a.dialog.draw(a.width, height))
	}
	// A long notice covers the body's last rows, so that nothing moves.
	lines := slices.Concat([]ui.Line{a.header(), a.breadcrumb()}, body[:height+1-len(status)])
	for _, line := range append(status, footer(a.actions(), inner)) {
		lines = append(lines, ui.Cat(ui.Gap(1), line.Fit(inner), ui.Gap(1)))
	}
	return lines
}

func (a *app) header() ui.Line {
	var modes []ui.Line
	if a.options.Practice {
		modes = append(modes, ui.Violet.S("practice"))
	}
	if a.engine.NoSave(a.queueOnScreen()) {
		modes = append(modes, ui.Strong.S("no-save"))
	}
	if a.readOnly() {
		modes = append(modes, ui.WarnBadge.S(" READ-ONLY "))
	} else {
		modes = append(modes, ui.Dim.S("read-write "))
	}
	mode := ui.Dots(modes...)
	name := ui.Cat(ui.Badge.S(" undlq "), ui.Gap(1))
	where := ui.Dots(ui.Plain.S(cmp.Or(a.identity.Account, "account ?")), ui.Plain.S(cmp.Or(a.identity.Region, "no region")))
	// A long profile name gives way to the account and the region.
	room := a.width - name.Width() - where.Width() - mode.Width() - 4
	left := ui.Cat(name, ui.Dots(ui.Strong.S(cmp.Or(a.identity.Profile, "default")).Clip(room), where))
	if withRole := ui.Dots(left, ui.Dim.S(principal(a.identity.ARN))); withRole.Width()+mode.Width() < a.width {
		left = withRole
	}
	return ui.Spread(left, mode, a.width)
}

// readOnly also holds when the config file protects the queue on screen.
func (a *app) readOnly() bool { return a.engine.ReadOnly(a.queueOnScreen()) }

// queueOnScreen is empty if no screen is about one source.
func (a *app) queueOnScreen() string {
	for _, s := range slices.Backward(a.stack) {
		if s, ok := s.(interface{ queue() string }); ok {
			return s.queue()
		}
	}
	return ""
}

// principal shortens a caller's ARN to "role/oncall" or "user/name".
func principal(arn string) string {
	resource := awsx.ParseARN(arn).Resource
	if session, ok := strings.CutPrefix(resource, "assumed-role/"); ok {
		role, _, _ := strings.Cut(session, "/")
		return "role/" + role
	}
	return resource
}

func (a *app) breadcrumb() ui.Line {
	asides := []ui.Line{a.awayStatus()}
	if n := len(a.warnings); n > 0 {
		asides = append(asides, ui.Cat(ui.Key.S("!"), ui.Warn.S(" "+phrase.Count(n, "warning"))))
	}
	right := ui.Dots(append(asides, ui.Dim.S(a.options.Incident))...)
	crumbs := make([]ui.Line, len(a.stack))
	for i, s := range a.stack {
		crumbs[i] = ui.Dim.S(s.title()).Clip(a.width / 3)
	}
	crumbs[len(crumbs)-1] = ui.Strong.S(a.top().title())
	return ui.Cat(ui.Gap(1), ui.Spread(ui.Join(ui.Faint.S(" › "), crumbs...), right, a.width-2), ui.Gap(1))
}
