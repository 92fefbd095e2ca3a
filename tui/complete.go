package tui

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/undlq/undlq/tui/internal/ui"
)

// suggestions complete a prompt's text. Unlike choices, none is taken unless the user picks it:
// "orders" must not turn into "orders-dlq".
type suggestions struct {
	listing, reading job
	// known are the question's names, and files are those that the typed path leads to.
	known, files []string
	picked       bool
	// leading is the likely name, if one is known.
	leading string
}

func (q question) completes() bool { return q.names != nil || q.paths }

// queueNames is a question's names for a queue.
func (a *app) queueNames() func(context.Context) ([]string, error) {
	engine := a.engine
	return func(ctx context.Context) ([]string, error) { return engine.QueueNames(ctx, "") }
}

func (p *prompt) listNames() {
	if p.names == nil {
		return
	}
	p.listing.start(&p.page, func(ctx context.Context) func() {
		names, err := p.names(ctx)
		var leading string
		if p.likely != nil {
			names, leading = leadWith(names, p.likely())
		}
		return func() {
			p.known, p.leading, p.listing.err = names, leading, err
			p.showSuggestions()
		}
	})
}

// leadWith moves the first guess that is among the names to the front.
func leadWith(names, guesses []string) (ordered []string, leading string) {
	for _, guess := range guesses {
		if at := slices.Index(names, guess); at >= 0 {
			return slices.Concat([]string{guess}, names[:at], names[at+1:]), guess
		}
	}
	return names, ""
}

// suggest runs after each edit.
func (p *prompt) suggest() {
	p.files, p.picked = nil, false
	p.showSuggestions()
	if typed := p.typed(); p.paths && (typed != "" || p.names == nil) {
		p.reading.start(&p.page, func(context.Context) func() {
			files := pathsStarting(typed, p.names != nil)
			return func() {
				p.files = files
				p.showSuggestions()
			}
		})
	} else {
		p.reading.stop()
	}
}

// showSuggestions drops the pick if its row changes, so that a late answer cannot change what enter takes.
func (p *prompt) showSuggestions() {
	before, typed := p.answer(), strings.ToLower(p.typed())
	var starting, holding []string
	for _, name := range p.known {
		if at := strings.Index(strings.ToLower(name), typed); at == 0 {
			starting = append(starting, name)
		} else if at > 0 {
			holding = append(holding, name)
		}
	}
	p.matches = slices.Concat(starting, holding, p.files)
	p.table.SetLen(len(p.matches))
	at := slices.Index(p.matches, before)
	if p.picked = p.picked && at >= 0; !p.picked {
		at, p.picked = 0, p.bestFirst && typed == "" && len(p.matches) > 0
	}
	p.table.Select(at)
}

// pathsStarting lists the files and folders that a typed path is the start of. Where a bare name means a queue, it adds "./".
func pathsStarting(typed string, explicit bool) (paths []string) {
	folder, start := filepath.Split(typed)
	entries, _ := os.ReadDir(filepath.Clean(expandHome(folder))) // What cannot be read has nothing to suggest.
	if folder == "" && explicit {
		folder = "./"
	}
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, start) || start == "" && strings.HasPrefix(name, ".") {
			continue
		}
		if entry.IsDir() {
			name += "/"
		}
		paths = append(paths, folder+name)
	}
	return paths
}

// Move implements ui.Mover. The typed text is above the first suggestion.
func (p *prompt) Move(rows int) {
	switch {
	case !p.completes():
		p.table.Move(rows)
	case !p.picked:
		p.picked = rows > 0 && len(p.matches) > 0
	default:
		p.picked = p.table.Cursor()+rows >= 0
		p.table.Move(rows)
	}
}

// Page implements ui.Mover.
func (p *prompt) Page() int { return p.table.Page() }

func (p *prompt) clicked(*ui.Table) { p.picked = true }

func (p *prompt) completeKey() action {
	return on("tab", "complete", "fill in the suggestion", func() { p.field.Set(p.matches[p.table.Cursor()]) }).
		unless(len(p.matches) == 0, "Nothing matches what you typed.")
}

// listingStatus says why names are missing from the list.
func (p *prompt) listingStatus() ui.Line {
	switch {
	case p.listing.running:
		return ui.Spinner("listing")
	case p.listing.err != nil && len(p.known) > 0:
		return ui.Dim.S("Some are not listed: " + p.listing.err.Error())
	case p.listing.err != nil:
		return ui.Dim.S("No suggestions: " + p.listing.err.Error())
	}
	return nil
}
