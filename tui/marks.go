package tui

import (
	"cmp"
	"slices"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/tui/internal/ui"
)

// mark is what the user wants done with some messages. Those marked together
// share one, and become one rule. A mark is never changed once made.
type mark struct {
	action dlq.Action
	to     string
	edits  dlq.Edits
	// edited means that the fix is one message's payload, edited by hand.
	edited bool
}

func (m *mark) acts() bool { return m != nil && m.action != dlq.Leave }

func (m *mark) sends() bool { return m.acts() && m.action != dlq.Archive }

func (m *mark) label() ui.Line {
	if m == nil {
		return nil
	}
	text := string(m.action)
	if m.edited {
		text = "edit, " + text
	} else if m.edits.Fix != "" {
		text = "fix, " + text
	} else if editsAttributes(m.edits) {
		text = "attr, " + text
	}
	if m.to != "" {
		text += " → " + shortName(m.to)
	}
	return tones[present.ActionTone(m.action)].S(text)
}

func (m *mark) rule(name string, selection dlq.Selection) dlq.Rule {
	return dlq.Rule{Name: name, Select: selection, Action: m.action, To: m.to, Fix: m.edits.Fix, SetAttrs: m.edits.SetAttrs, DropAttrs: m.edits.DropAttrs}
}

// worksheet is a snapshot with the user's marks. A message's own mark outranks its cause's.
type worksheet struct {
	snapshot *dlq.Snapshot
	// byCause and byMessage are indexed as the snapshot's causes and messages are.
	byCause, byMessage []*mark
	// own counts, for each cause, the messages with a mark of their own, and ownActive those of them that act.
	own, ownActive []int
	// unseen covers what the scan could not read.
	unseen *mark
	// edits are the changes to the plan's settings. They last as long as the marks.
	edits []func(*dlq.Plan)
	// tried is set if the snapshot is a trial's. A send from it starts with this mark's edits.
	tried *mark

	// The rest is fixed: the messages' numbers, all and by cause and FIFO group, and each one's cause.
	all     []int
	members [][]int
	groups  map[string][]int
	causeOf []int
}

// newWorksheet takes time in proportion to the snapshot, so call it in the background.
func newWorksheet(snapshot *dlq.Snapshot) *worksheet {
	causes, messages := len(snapshot.Causes), snapshot.Len()
	w := &worksheet{
		snapshot: snapshot, byCause: make([]*mark, causes), byMessage: make([]*mark, messages),
		own: make([]int, causes), ownActive: make([]int, causes),
		all: make([]int, messages), members: make([][]int, causes), groups: map[string][]int{}, causeOf: make([]int, messages),
	}
	for i := range messages {
		entry := snapshot.Entry(i)
		w.all[i], w.causeOf[i] = i, entry.Cause
		w.members[entry.Cause] = append(w.members[entry.Cause], i)
		if len(snapshot.Groups) > 0 {
			w.groups[entry.Group] = append(w.groups[entry.Group], i)
		}
	}
	return w
}

// Close closes the snapshot.
func (w *worksheet) Close() error { return w.snapshot.Close() }

// cloneMarks copies the marks, for a background job to read.
func (w *worksheet) cloneMarks() *worksheet {
	if w == nil {
		return nil
	}
	c := *w
	c.byCause, c.byMessage = slices.Clone(w.byCause), slices.Clone(w.byMessage)
	return &c
}

// inherit takes over the marks of the causes and messages that are still there, and counts those that are not.
func (w *worksheet) inherit(old *worksheet) (lost int) {
	if old == nil {
		return 0
	}
	indexes := make(map[string]int, len(w.byCause))
	for i := range w.snapshot.Causes {
		indexes[w.snapshot.Causes[i].ID] = i
	}
	for i, m := range old.byCause {
		if at, ok := indexes[old.snapshot.Causes[i].ID]; ok {
			w.byCause[at] = m
		} else if m != nil {
			lost++
		}
	}
	for i, m := range old.byMessage {
		if m == nil {
			continue
		}
		if at, ok := w.snapshot.Find(old.snapshot.Entry(i).ID); ok {
			w.markMessage(at, m)
		} else {
			lost++
		}
	}
	if w.hasUnseen() {
		w.unseen = old.unseen
	}
	if w.hasWork() {
		w.edits = slices.Clip(old.edits)
	}
	return lost
}

func (w *worksheet) hasMarks() bool {
	return w != nil && (w.unseen != nil || slices.ContainsFunc(w.byCause, func(m *mark) bool { return m != nil }) ||
		slices.ContainsFunc(w.own, func(n int) bool { return n > 0 }))
}

// hasUnseen reports whether the queue may hold messages that the scan did not see.
// A trial's marks never reach beyond the messages that it tried.
func (w *worksheet) hasUnseen() bool {
	return w.tried == nil && !w.snapshot.Stored && !w.snapshot.Complete && w.snapshot.Len() > 0
}

func (w *worksheet) markMessage(i int, m *mark) {
	cause := w.causeOf[i]
	count := func(m *mark, step int) {
		if m != nil {
			w.own[cause] += step
		}
		if m.acts() {
			w.ownActive[cause] += step
		}
	}
	count(w.byMessage[i], -1)
	count(m, 1)
	w.byMessage[i] = m
}

func (w *worksheet) unmark() {
	clear(w.byCause)
	clear(w.byMessage)
	clear(w.own)
	clear(w.ownActive)
	w.unseen, w.edits = nil, nil
}

// markOf is the mark that applies to a message.
func (w *worksheet) markOf(i int) *mark { return cmp.Or(w.byMessage[i], w.byCause[w.causeOf[i]]) }

// sendOf is the mark whose edits a send of the message starts with. It is never nil.
func (w *worksheet) sendOf(i int) *mark {
	if m := w.markOf(i); m.sends() {
		return m
	}
	return cmp.Or(w.tried, &mark{action: dlq.Redrive})
}

// marked counts the scanned messages that the marks would act on.
func (w *worksheet) marked() int {
	total := 0
	for cause, m := range w.byCause {
		total += w.ownActive[cause]
		if m.acts() {
			total += len(w.members[cause]) - w.own[cause]
		}
	}
	return total
}

// repeatsToSend counts the repeated payloads in the causes that are marked to be sent.
func (w *worksheet) repeatsToSend() (repeats int) {
	for cause, m := range w.byCause {
		if m.sends() {
			repeats += w.snapshot.Causes[cause].Duplicates
		}
	}
	return repeats
}

// coversAll reports whether the marks act on all that a scan of the source read.
func (w *worksheet) coversAll() bool {
	return w != nil && w.tried == nil && w.marked() == w.snapshot.Len()
}

func (w *worksheet) hasWork() bool { return w != nil && (w.marked() > 0 || w.unseen.acts()) }

// rules turns the marks into a plan's rules: messages, then causes, then what was not seen.
func (w *worksheet) rules() []dlq.Rule {
	var rules []dlq.Rule
	ruleOf := map[*mark]int{}
	for i, m := range w.byMessage {
		if m == nil {
			continue
		}
		if _, ok := ruleOf[m]; !ok {
			ruleOf[m] = len(rules)
			rules = append(rules, m.rule("marked by hand", dlq.Selection{}))
		}
		ids := &rules[ruleOf[m]].Select.IDs
		*ids = append(*ids, w.snapshot.Entry(i).ID)
	}
	clear(ruleOf)
	leave := &mark{action: dlq.Leave}
	for i, m := range w.byCause {
		if !m.acts() {
			if !w.unseen.acts() {
				continue
			}
			// The last rule selects everything, so unmarked causes need a rule that leaves them.
			m = leave
		}
		cause := &w.snapshot.Causes[i]
		if at, ok := ruleOf[m]; ok {
			rules[at].Name = "several causes"
		} else {
			ruleOf[m] = len(rules)
			rules = append(rules, m.rule(cause.Title, dlq.Selection{}))
		}
		causes := &rules[ruleOf[m]].Select.Causes
		*causes = append(*causes, cause.ID)
	}
	if w.unseen.acts() {
		rules = append(rules, w.unseen.rule("not seen by the scan", dlq.Selection{}))
	}
	return rules
}

// suggestion is what the engine would do with a cause.
func (w *worksheet) suggestion(cause int) dlq.Action {
	action, _ := dlq.SuggestAction(w.snapshot.Causes[cause])
	failedTrial := w.tried != nil && w.snapshot.Causes[cause].Code != dlq.CodePassed
	if failedTrial || action == dlq.Archive && w.snapshot.Stored {
		return dlq.Leave
	}
	return action
}

// target is whatever the marking keys apply to on a screen.
type target struct {
	// name reads like "80 messages".
	name    string
	current *mark
	// samples gives the numbers of its messages, to preview a fix on or to try.
	samples func() []int
	// set applies a mark, or takes it off if nil, and moves on.
	set func(*mark)
}

// markKeys are the same on every screen that shows messages.
func markKeys(a *app, w *worksheet, t target) []action {
	if w != nil && !t.current.sends() {
		t.current = cmp.Or(w.tried, t.current)
	}
	current := cmp.Or(t.current, &mark{})
	stored := w != nil && w.snapshot.Stored
	// Changing where messages go keeps their edits.
	send := func(action dlq.Action, to string) {
		t.set(&mark{action: action, to: to, edits: current.edits, edited: current.edited})
	}
	sendTo := func(action dlq.Action, heading, about string) func() {
		return func() {
			q := question{heading: heading + " " + t.name, about: about, accept: func(to string) error {
				send(action, to)
				return nil
			}}
			if action == dlq.Redrive {
				q.names, q.likely = a.queueNames(), w.likelySources(t)
			}
			a.ask(q)
		}
	}
	setAside := on("a", "archive", "mark to archive: write, read back, then delete", func() { t.set(&mark{action: dlq.Archive}) }).
		unless(stored, "These messages are not in a queue, so there is nothing to archive.")
	restore := on("b", "restore", "mark to put back in the DLQ that they came from", func() { send(dlq.Restore, "") }).
		unless(!stored, "Only messages from an archive can be restored.")
	return []action{
		on("s", "redrive", "mark to send back to where they failed", func() { send(dlq.Redrive, "") }),
		on("f", "fix", "repair the payloads with jq or edit the attributes, then redrive", func() { a.push(newRepair(a, w, t)) }),
		setAside, restore,
		on("S", "", "mark to redrive to another destination", sendTo(dlq.Redrive, "Redrive",
			"A queue's name, URL or ARN, or the ARN of a function or an event bus. Empty means where each one failed.")),
		on("t", "", "mark to republish to a topic", sendTo(dlq.Republish, "Republish",
			"A topic's name or ARN. Leave it empty to use the topic in each message's SNS envelope. Every matching subscriber gets the message again.")),
		on("u", "", "remove the mark", func() { t.set(nil) }).unless(!w.hasMarks(), "Nothing is marked."),
		on("delete", "", "purge", nil).unless(true, present.NoDelete+": a archives it, and then deletes it."),
	}
}

// withEdits is a mark like this one, or a redrive, with other edits.
func (m *mark) withEdits(edits dlq.Edits, edited bool) *mark {
	if !m.sends() {
		return &mark{action: dlq.Redrive, edits: edits, edited: edited}
	}
	return &mark{action: m.action, to: m.to, edits: edits, edited: edited}
}

func planKey(a *app, w *worksheet) action {
	return on("p", "plan", "review the plan; nothing happens until you confirm it", func() { a.push(newPlan(a, w)) }).
		unless(w != nil && a.hasRunOn(w.snapshot.Source), queueInUse).
		unless(!w.hasWork(), "Mark something first: s redrives, f fixes, a archives.")
}
