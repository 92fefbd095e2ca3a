package tui

import (
	"context"
	"fmt"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/pause"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

const (
	repairSamples = 20
	// sampleBytes cuts the number of samples when they are large.
	sampleBytes = 4 << 20
	// instantBytes is the most that is previewed at every key. A preview of more
	// cannot be cancelled quickly, so it waits for a pause in the typing.
	instantBytes = 128 << 10
)

// repair previews a jq fix on real messages as it is typed, along with any attribute edits.
type repair struct {
	page
	target target
	field  *ui.Input
	// attributes has no Fix.
	attributes dlq.Edits

	reading job
	samples []*dlq.Message
	guess   string
	// faults are the patterns of the samples' fault attributes.
	faults []string

	previewing job
	previews   []samplePreview
	// invalid is why the text does not compile. The last good previews stay on screen meanwhile.
	invalid error
	sample  int
	diff    ui.Pager
	// accepting means that enter came before the preview, as it does after a paste.
	accepting bool
}

// samplePreview is what the edits do to one sample.
type samplePreview struct {
	dlq.FixPreview
	document *ui.Document
}

func newRepair(a *app, sheet *worksheet, t target) *repair {
	r := &repair{page: a.newPage(), target: t, field: ui.NewInput("", "")}
	if t.current != nil {
		r.attributes = dlq.Edits{SetAttrs: t.current.edits.SetAttrs, DropAttrs: t.current.edits.DropAttrs}
	}
	if t.current != nil && !t.current.edited {
		r.field.Set(t.current.edits.Fix)
	}
	r.field.Changed = r.preview
	numbers := t.samples()
	r.reading.start(&r.page, func(context.Context) func() {
		samples, err := readSamples(sheet.snapshot, numbers)
		var guess string
		if len(samples) > 0 {
			guess = guessFix(sheet, numbers[0])
		}
		faults := faultAttributes(samples)
		return func() {
			r.samples, r.guess, r.faults, r.reading.err = samples, guess, faults, err
			r.preview()
		}
	})
	return r
}

// readSamples samples evenly across the messages, as an unusual message is seldom among the first.
func readSamples(snapshot *dlq.Snapshot, numbers []int) ([]*dlq.Message, error) {
	var samples []*dlq.Message
	for wanted := min(len(numbers), repairSamples); len(samples) < wanted && totalSize(samples) < sampleBytes; {
		sample, err := snapshot.Message(numbers[len(samples)*len(numbers)/wanted])
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

func totalSize(messages []*dlq.Message) (bytes int) {
	for _, message := range messages {
		bytes += len(message.Body) + len(message.Meta.Payload)
	}
	return bytes
}

// fix is what is typed, or else the payload edited by hand, which only a typed fix replaces.
func (r *repair) fix() string {
	if r.keepsHandEdit() {
		return r.target.current.edits.Fix
	}
	return strings.TrimSpace(r.field.Value())
}

func (r *repair) keepsHandEdit() bool {
	return r.target.current != nil && r.target.current.edited && strings.TrimSpace(r.field.Value()) == ""
}

func (r *repair) edits() dlq.Edits {
	edits := r.attributes
	edits.Fix = r.fix()
	return edits
}

func (r *repair) hasEdits() bool { return !sameEdits(r.edits(), dlq.Edits{}) }

func (r *repair) preview() {
	edits, samples := r.edits(), r.samples
	r.previewing.stop()
	r.accepting = r.accepting && len(r.previews) == 0
	if r.invalid = nil; edits.Fix != "" {
		r.invalid = checkJQ(edits.Fix)
	}
	if r.invalid != nil && len(r.previews) > 0 {
		return
	} else if r.invalid != nil {
		edits.Fix = ""
	}
	load(&r.previewing, &r.page, func(ctx context.Context) ([]samplePreview, error) {
		if totalSize(samples) > instantBytes {
			if err := pause.For(ctx, debounce); err != nil {
				return nil, err
			}
		}
		previews := make([]samplePreview, len(samples))
		for i, sample := range samples {
			if previews[i] = previewSample(ctx, edits, sample); ctx.Err() != nil {
				break
			}
		}
		return previews, ctx.Err()
	}, func(previews []samplePreview) {
		r.previews = previews
		r.switchTo(r.sample)
		if r.accepting && !r.reading.running {
			r.accept()
		}
	})
}

func previewSample(ctx context.Context, edits dlq.Edits, sample *dlq.Message) samplePreview {
	t := samplePreview{FixPreview: dlq.PreviewEdits(ctx, edits, sample), document: new(ui.Document)}
	if t.Error != "" {
		t.document.Add(ui.Bad, "✗ "+t.Error+"\n\n")
	}
	if !t.Changed {
		t.document.AddPayload(t.Before)
		return t
	}
	for _, line := range t.Diff {
		t.document.Add(tones[present.DiffTone(line)], line+"\n")
	}
	return t
}

func (r *repair) switchTo(sample int) {
	if len(r.previews) > 0 {
		r.sample = (sample + len(r.previews)) % len(r.previews)
		r.diff.Show(r.previews[r.sample].document)
	}
}

func (r *repair) tally() (changed, failed int) {
	for _, t := range r.previews {
		if t.Error != "" {
			failed++
		} else if t.Changed {
			changed++
		}
	}
	return changed, failed
}

func (r *repair) accept() {
	r.accepting = r.previewing.running || r.reading.running
	switch _, failed := r.tally(); {
	case r.accepting || r.invalid != nil || r.app.top() != screen(r):
	case failed > 0 && failed == len(r.previews):
		r.app.say(ui.Bad, "This fix fails on every sample.")
	default:
		r.app.pop()
		r.target.set(r.target.current.withEdits(r.edits(), r.keepsHandEdit()))
	}
}

func (r *repair) title() string    { return "Repair" }
func (r *repair) input() *ui.Input { return r.field }

func (r *repair) actions() []action {
	hadEdits := r.target.current != nil && !sameEdits(r.target.current.edits, dlq.Edits{})
	return []action{
		on("enter", "use this fix", "mark the messages to be fixed and sent", r.accept).
			unless(!r.hasEdits() && !hadEdits, "Type a jq expression first, or edit an attribute with ctrl+t.").unless(r.invalid != nil, "The expression is not valid jq yet."),
		on("tab", "guess", "fill in a guess, from how these payloads differ from the others", func() { r.field.Set(r.guess) }).
			unless(r.guess == "", "No renamed field stands out in these payloads."),
		on("down", "next sample", "the next sample", func() { r.switchTo(r.sample + 1) }),
		on("up", "", "the previous sample", func() { r.switchTo(r.sample - 1) }),
		on("ctrl+t", "attrs", "set or drop a message attribute", r.askAttribute).unless(r.reading.running, "The samples are still being read."),
		r.faultsKey(),
		on("pgdown", "scroll", "scroll the diff down", func() { r.diff.Move(r.diff.Page()) }).wheels(&r.diff),
		on("pgup", "", "scroll the diff up", func() { r.diff.Move(-r.diff.Page()) }),
	}
}

func (r *repair) guide() ui.Line {
	switch {
	case r.invalid != nil:
		return tip("This is not valid jq yet. The diff follows as soon as it is.")
	case r.writesAttributes():
		return tip("In a fix, . is the payload. {ctrl+t} edits the message's attributes.")
	case r.guess == "" && len(r.keptFaults()) > 0:
		return tip("Fault attributes would hide the cause of the next failure. {ctrl+x} drops them.")
	case r.hasEdits():
		return tip("{enter} marks them to be fixed and sent. The originals are archived first.")
	case r.guess != "":
		return tip("Type a fix, or {tab} fills in the guess. The diff follows as you type.")
	}
	return tip("Type a jq expression that gives the new payload. The diff follows as you type.")
}

func (r *repair) draw(width, height int) []ui.Line {
	w, _ := ui.Inside(width, height)
	s := sheet{width: w}
	s.hang(ui.Key.S("› "), r.field.Draw(2*w))
	if editsAttributes(r.attributes) {
		s.field("Attrs", ui.Info.S(describeAttributeEdits(r.attributes)).Clip(2*(w-labelWidth)-10))
	}
	top := len(s.lines) + 4
	s.wrap(r.status())
	editor := ui.Panel{Title: ui.Title.S("Fix " + r.target.name), Aside: ui.Dim.S("jq"), Focused: true}.Draw(s.lines, width, top)

	h := height - top - 2
	panel := ui.Panel{Title: ui.Strong.S("Sample")}
	if len(r.previews) == 0 {
		return append(editor, panel.Draw(waiting(&r.reading, "reading samples", "There is no message to try the fix on.", w, h), width, height-top)...)
	}
	body := r.diff.Draw(w, h)
	panel.Title = ui.Strong.F("Sample %d of %d", r.sample+1, len(r.previews))
	panel.Aside, panel.Foot = ui.Dim.S(shortID(r.previews[r.sample].MessageID)), r.diff.Position()
	return append(editor, panel.Draw(body, width, height-top)...)
}

func (r *repair) status() ui.Line {
	switch {
	case r.invalid != nil:
		return ui.Warn.S(r.invalid.Error())
	case !r.hasEdits() && r.guess != "":
		return ui.Cat(ui.Dim.S("A guess: "), ui.Info.S(r.guess))
	case !r.hasEdits():
		return ui.Dim.S("For example: .amount = .total.value | del(.total)")
	case len(r.previews) == 0:
		return nil
	}
	changed, failed := r.tally()
	tone := ui.Good
	if changed < len(r.previews) {
		tone = ui.Warn
	}
	parts := []ui.Line{tone.F("changes %d of %s", changed, phrase.Count(len(r.previews), "sample"))}
	if failed > 0 {
		parts = append(parts, ui.Bad.S(fmt.Sprintf("fails on %d, which would not be sent", failed)))
	}
	if r.writesAttributes() {
		parts = append(parts, ui.Warn.S("writes MessageAttributes into the body"))
	}
	preview := r.previews[r.sample].FixPreview
	return ui.Dots(append(parts, styled(present.Drops(preview)), signatureWarning(preview))...)
}

func signatureWarning(preview dlq.FixPreview) ui.Line {
	return ui.Warn.S(unlessZero(preview.BreaksSignature, "the SNS signature will no longer verify"))
}
