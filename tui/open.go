package tui

import (
	"errors"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/present"
)

func (a *app) home() *home { return a.stack[0].(*home) }

// openKey works on every screen, or else a command typed after it out of habit would run as hotkeys.
func (a *app) openKey() action {
	return on(":", "", "open a queue, an archive or a file", a.askSource)
}

func (a *app) askSource() {
	a.ask(question{
		heading: "Open", about: "A queue's name, URL or ARN, an archive (s3://BUCKET/PREFIX or a folder), or a file of messages.",
		names: a.queueNames(), paths: true,
		accept: func(source string) error {
			verb, _, _ := strings.Cut(source, " ")
			isQueue := slices.ContainsFunc(a.home().queues, func(q dlq.Queue) bool { return q.Name == source })
			switch {
			case source == "" || source == "-":
				return errors.New("name a queue, an archive or a file")
			case present.MeansDelete(verb) && !isQueue:
				return errors.New(present.NoDelete + ". To empty a queue, open it, mark its causes with a to archive them, and press p")
			}
			a.leave(a.stack[1:], "Open "+shortName(source), func() {
				a.popTo(1)
				a.followRegion(source)
				a.push(newTriage(a, expandHome(source)))
			})
			return nil
		},
	})
}
