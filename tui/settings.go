package tui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/tui/internal/ui"
)

// setting is one of a plan's settings, as the plan screen and the command line spell it.
type setting struct {
	name, flag, about string
	// unset is shown for the empty value, and offer is filled in when it is first changed.
	unset, offer string
	choices      []string
	get          func(dlq.Plan) string
	set          func(*dlq.Plan, string) error
	// pace marks those that a resumed run may change, and sendsOnly those that archive does not take.
	pace, sendsOnly bool
}

var yesOrNo = []string{"no", "yes"}

var planSettings = []setting{{
	name: "Dedupe by", flag: "--dedupe-by", unset: "off", offer: ".", sendsOnly: true,
	about: "A jq key, such as .orderId, or . for the whole payload. Repeats are archived.",
	get:   func(p dlq.Plan) string { return p.DedupeBy },
	set: func(p *dlq.Plan, text string) error {
		if p.DedupeBy = text; text == "" {
			return nil
		}
		return checkJQ(text)
	},
}, {
	name: "Rate", flag: "--rate", unset: dlq.DefaultRate.String(), about: "Messages a second, or max.", pace: true, sendsOnly: true,
	get: func(p dlq.Plan) string { return unlessZero(p.Rate, p.Rate.String()) },
	set: func(p *dlq.Plan, text string) (err error) {
		if p.Rate = 0; text != "" {
			p.Rate, err = dlq.ParseRate(text)
		}
		return err
	},
}, {
	name: "Canary", flag: "--canary", about: "How many go first, to be watched before the rest. 0 is none.", pace: true, sendsOnly: true,
	get: func(p dlq.Plan) string { return strconv.Itoa(max(p.Canary, 0)) },
	set: func(p *dlq.Plan, text string) (err error) {
		p.Canary, err = wholeNumber(text)
		return err
	},
}, {
	name: "Watch", flag: "--watch", unset: "as long as a bounce takes", pace: true, sendsOnly: true,
	about: "How long to watch the canary, and after the last send, such as 90s.",
	get:   func(p dlq.Plan) string { return unlessZero(p.Watch, p.Watch.String()) },
	set: func(p *dlq.Plan, text string) (err error) {
		if p.Watch, err = time.ParseDuration(cmp.Or(text, "0")); err != nil || p.Watch < 0 {
			return fmt.Errorf("%q is not a duration such as 90s or 5m", text)
		}
		return nil
	},
}, {
	name: "Max bounces", flag: "--max-bounces", unset: strconv.Itoa(dlq.DefaultMaxBounces), pace: true, sendsOnly: true,
	about: "The run stops when this many of its messages have come back.",
	get:   func(p dlq.Plan) string { return unlessZero(p.MaxBounces, strconv.Itoa(p.MaxBounces)) },
	set: func(p *dlq.Plan, text string) (err error) {
		if p.MaxBounces, err = wholeNumber(text); err == nil && text != "" && p.MaxBounces == 0 {
			return errors.New("it must be 1 or more")
		}
		return err
	},
}, {
	name: "Archive to", flag: "--archive-to", unset: "the state folder",
	about: "A folder or s3://BUCKET/PREFIX, for archives, originals and duplicates.",
	get:   func(p dlq.Plan) string { return p.ArchiveTo },
	set:   func(p *dlq.Plan, text string) error { p.ArchiveTo = expandHome(text); return nil },
}, {
	name: "On conflict", flag: "--on-conflict", unset: "leave", choices: []string{"leave", "send", "archive"}, pace: true, sendsOnly: true,
	about: "For a message with another's dedupe key but a different payload.",
	get:   func(p dlq.Plan) string { return string(p.OnConflict) },
	set:   func(p *dlq.Plan, text string) error { p.OnConflict = dlq.Choice(text); return nil },
}, {
	name: "In doubt", flag: "--in-doubt", unset: "leave", choices: []string{"leave", "resend", "archive"}, pace: true, sendsOnly: true,
	about: "For a message whose earlier send may have arrived. Resending may double it.",
	get:   func(p dlq.Plan) string { return string(p.InDoubt) },
	set:   func(p *dlq.Plan, text string) error { p.InDoubt = dlq.Choice(text); return nil },
}, {
	name: "Keep", flag: "--keep", unset: "no", choices: yesOrNo, about: "Copy the messages, and delete nothing from the queue.",
	get: func(p dlq.Plan) string { return unlessZero(p.Keep, "yes") },
	set: func(p *dlq.Plan, text string) error { p.Keep = text == "yes"; return nil },
}, {
	name: "Reorder", flag: "--allow-reorder", unset: "no", choices: yesOrNo, pace: true, sendsOnly: true,
	about: "On FIFO, let a message go ahead of an earlier one that stays behind.",
	get:   func(p dlq.Plan) string { return unlessZero(p.AllowReorder, "yes") },
	set:   func(p *dlq.Plan, text string) error { p.AllowReorder = text == "yes"; return nil },
}, {
	name: "Attribute", flag: "--dedupe-attribute", unset: "only on a republish", sendsOnly: true,
	about: "The name of an attribute that carries a dedupe key to the consumer.",
	get:   func(p dlq.Plan) string { return p.DedupeAttribute },
	set:   func(p *dlq.Plan, text string) error { p.DedupeAttribute = text; return nil },
}, {
	name: "Post to", flag: "--post-to", unset: "none", sendsOnly: true, about: "The URL that stands in for a failed HTTP subscription.",
	get: func(p dlq.Plan) string { return p.PostTo },
	set: func(p *dlq.Plan, text string) error { p.PostTo = text; return nil },
}, {
	name: "Encryption", flag: "--sse", unset: "the bucket's default", pace: true,
	about: "AES256, aws:kms or aws:kms:dsse, for an S3 bucket that demands the header.",
	get:   func(p dlq.Plan) string { return p.SSE },
	set:   func(p *dlq.Plan, text string) error { p.SSE = text; return nil },
}, {
	name: "KMS key", flag: "--sse-kms-key-id", unset: "none named", pace: true,
	about: "The ARN of the KMS key that encrypts archives on S3.",
	get:   func(p dlq.Plan) string { return p.SSEKMSKeyID },
	set:   func(p *dlq.Plan, text string) error { p.SSEKMSKeyID = text; return nil },
}}

func unlessZero[T comparable](value T, text string) string {
	var zero T
	if value == zero {
		return ""
	}
	return text
}

func wholeNumber(text string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(text, "0"))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return n, nil
}

func (p *planScreen) askSetting() {
	s := planSettings[p.settings.Cursor()]
	if p.resumes != "" && !s.pace {
		p.app.say(ui.Warn, "A resumed run keeps this setting. Only its pace and choices can change.")
		return
	}
	q := question{heading: s.name, about: s.about, choices: s.choices, accept: func(text string) error {
		if s.choices != nil && !slices.Contains(s.choices, text) {
			return errors.New("choose one from the list")
		}
		changed := p.plan
		if err := s.set(&changed, text); err != nil {
			return err
		}
		p.plan, p.inSettings = changed, false
		p.edits = append(p.edits, func(plan *dlq.Plan) { _ = s.set(plan, text) }) // The text was accepted above.
		if p.sheet != nil {
			p.sheet.edits = append(p.sheet.edits, p.edits[len(p.edits)-1])
		}
		p.prepare()
		return nil
	}}
	if s.choices == nil {
		q.value, q.placeholder = cmp.Or(s.get(p.plan), s.offer), s.unset
	}
	p.app.ask(q)
}

func (p *planScreen) drawSettings(width, height int) []ui.Line {
	// The proposal has the defaults of the config file filled in.
	plan := p.plan
	if p.proposal != nil {
		plan = p.proposal.Plan
	}
	w, h := ui.Inside(width, height)
	p.settings.NoCursor = !p.inSettings
	body := p.settings.Draw([]ui.Column{{Width: 11}, {Width: 10, Grow: 1}}, func(i int) []ui.Line {
		s := planSettings[i]
		value := ui.Plain.S(safe.Endpoint(s.get(plan)))
		if len(value) == 0 {
			value = ui.Dim.S(s.unset)
		}
		return []ui.Line{ui.Dim.S(s.name), value}
	}, w, h)
	panel := ui.Panel{Title: ui.Title.S("Settings"), Foot: p.settings.Position(), Focused: p.inSettings}
	if !p.inSettings {
		panel.Title, panel.Aside = ui.Strong.S("Settings"), tip("{tab}")
	}
	return panel.Draw(body, width, height)
}
