package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// forgetKey says what the scan has left on the disk, and offers to remove it.
func (t *triage) forgetKey() action {
	return on("K", "", "see what is kept on this machine, and remove it", func() {
		snapshot := t.sheet.snapshot
		t.app.confirm("Remove the saved scans?", func(s *sheet) {
			s.wrap(ui.Plain.S(present.Kept(snapshot.Kept)))
			s.gap()
			s.wrap(ui.Plain.S("Removing them closes " + t.title() + " and drops your marks. The messages themselves, archives and past runs stay."))
		}, "Remove", func() { t.forget(snapshot.Source) })
	}).unless(t.sheet == nil || t.sheet.snapshot.Kept.Folder == "", "This scan is not saved.").unless(t.busy(), "Wait until all is read.")
}

func (t *triage) forget(source string) {
	a, engine := t.app, t.app.engine
	attempt(&t.forgetting, &t.page, "Not removed", func(context.Context) (*dlq.Forgotten, error) { return engine.Forget(source) }, func(forgotten *dlq.Forgotten) {
		a.popTo(slices.Index(a.stack, screen(t)))
		a.say(ui.Good, strings.Join(present.Forgotten(forgotten), " "))
	})
}
