package tui

import (
	"context"
	"os"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/charmbracelet/colorprofile"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/tui/internal/ui"
)

// screen is one page or dialog. All its methods run on the UI's goroutine and must not block.
type screen interface {
	// title is the screen's part of the breadcrumb.
	title() string
	// actions are the keys that apply now. The footer shows the first that fit.
	actions() []action
	// input is the field that takes what is typed, or nil.
	input() *ui.Input
	// tick runs after every event, and at least once a second, to start whatever loading is due.
	tick()
	draw(width, height int) []ui.Line
	// guide says what to do next.
	guide() ui.Line
	// unsaved says what leaving the screen would lose, if anything.
	unsaved() string
	close()
}

// page is embedded by every screen. Its context ends when the screen closes.
type page struct {
	app    *app
	ctx    context.Context
	cancel context.CancelFunc
}

func (a *app) newPage() page {
	ctx, cancel := context.WithCancel(a.ctx)
	return page{app: a, ctx: ctx, cancel: cancel}
}

func (p *page) input() *ui.Input { return nil }
func (p *page) tick()            {}
func (p *page) guide() ui.Line   { return nil }
func (p *page) unsaved() string  { return "" }
func (p *page) close()           { p.cancel() }

// app is the root model. It routes events to the screen on top, and draws the frame around it.
type app struct {
	ctx     context.Context
	cancel  context.CancelFunc
	options Options
	work    *background

	connection
	// connections has those of the other regions that were in use, and regions are those that the home screen lists.
	connections map[string]connection
	regions     []string
	identity    dlq.Identity
	// changes counts the runs and move tasks that have ended, so that screens know when they are stale.
	changes int

	stack  []screen
	dialog screen

	width, height int
	look          ui.Look
	fewColours    bool
	mouse         bool
	theme         *ui.Theme
	notice        notice
	warnings      []string
	// handler is what the last trial was told, to offer again.
	handler handlerAnswers
	// runs and moves are those started here, to be summed up at shutdown.
	runs  []*runScreen
	moves []*moveScreen
	// away has the runs that were left while they went on, until they are shown again.
	away []*runScreen

	commands []tea.Cmd
	clock    *time.Timer
}

func newApp(ctx context.Context, options Options) *app {
	a := &app{options: options, regions: options.Regions, work: newBackground(), width: 80, height: 24}
	a.ctx, a.cancel = context.WithCancel(advice.ForScreen(ctx))
	if os.Getenv("NO_COLOR") != "" {
		a.look = ui.Mono
	}
	a.theme, a.mouse = ui.NewTheme(a.look), mouseWanted()
	a.clock = time.AfterFunc(time.Second, a.work.wake)
	a.connect(options.Engine, options.AWS, options.Profile)
	if options.Source != "" {
		a.push(newTriage(a, options.Source))
	}
	a.work.run(a.collectWarnings)
	return a
}

// connect starts afresh on the home screen, with this engine.
func (a *app) connect(engine *dlq.Engine, config aws.Config, profile string) {
	a.popTo(0)
	a.away = nil
	a.connection, a.connections, a.warnings = connection{engine, config, doctor.New(config)}, map[string]connection{}, nil
	a.identity = dlq.Identity{Profile: profile, Region: config.Region}
	home := newHome(a)
	a.push(home)
	new(job).start(&home.page, func(ctx context.Context) func() {
		identity := engine.Identity(ctx)
		return func() { a.identity.Account, a.identity.ARN = identity.Account, identity.ARN }
	})
}

func (a *app) collectWarnings() {
	for {
		select {
		case <-a.ctx.Done():
			return
		case text, open := <-a.options.Warnings:
			if !open {
				return
			}
			a.work.post(func() { a.warnings = append(a.warnings, text) })
		}
	}
}

type wakeMsg struct{}

func (a *app) awaitWork() tea.Msg {
	select {
	case <-a.work.awake:
		return wakeMsg{}
	case <-a.ctx.Done():
		return tea.QuitMsg{}
	}
}

// Init implements tea.Model.
func (a *app) Init() tea.Cmd { return tea.Batch(a.awaitWork, tea.RequestBackgroundColor) }

// Update implements tea.Model.
func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case wakeMsg:
		a.work.deliver()
		a.do(a.awaitWork)
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 {
			a.width, a.height = msg.Width, msg.Height
		}
	case tea.ColorProfileMsg:
		a.fewColours = msg.Profile < colorprofile.ANSI256
	case tea.BackgroundColorMsg:
		a.adaptTheme(msg.IsDark())
	case tea.KeyPressMsg:
		a.press(msg)
	case tea.MouseWheelMsg:
		a.wheel(msg.Button)
	case tea.MouseClickMsg:
		a.click(msg.Mouse())
	case tea.PasteMsg:
		if input := a.focus().input(); input != nil && !a.tooSmall() {
			input.Update(msg)
		}
	}
	a.top().tick()
	for _, run := range a.away {
		run.tick()
	}
	if a.work.jobs > 0 {
		a.clock.Reset(ui.SpinnerStep)
	} else {
		a.clock.Reset(time.Second)
	}
	commands := a.commands
	a.commands = nil
	return a, tea.Batch(commands...)
}

func (a *app) adaptTheme(dark bool) {
	if a.look == ui.Mono || a.fewColours {
		return
	}
	a.look = ui.Light
	if dark {
		a.look = ui.Dark
	}
	a.theme = ui.NewTheme(a.look)
}

// View implements tea.Model.
func (a *app) View() tea.View {
	view := tea.NewView(a.theme.Render(a.frame()))
	view.AltScreen, view.MouseMode = true, a.mouseMode()
	return view
}

// do has Bubble Tea run a command once this event is handled.
func (a *app) do(command tea.Cmd) { a.commands = append(a.commands, command) }

func (a *app) top() screen { return a.stack[len(a.stack)-1] }

// focus is what takes the keys.
func (a *app) focus() screen {
	if a.dialog != nil {
		return a.dialog
	}
	return a.top()
}

func (a *app) push(s screen) { a.stack = append(a.stack, s) }

func (a *app) pop() { a.popTo(len(a.stack) - 1) }

func (a *app) popTo(depth int) {
	a.show(nil)
	for _, s := range slices.Backward(a.stack[depth:]) {
		s.close()
	}
	a.stack = a.stack[:depth]
}

// remove closes a screen wherever it is in the stack.
func (a *app) remove(s screen) {
	if i := slices.Index(a.stack, s); i >= 0 {
		s.close()
		a.stack = slices.Delete(a.stack, i, i+1)
	}
}

// show opens a dialog in place of any other. Nil shows none.
func (a *app) show(dialog screen) {
	if a.dialog != nil {
		a.dialog.close()
	}
	a.dialog = dialog
}

// leave calls then, but asks first if a screen has unsaved work.
func (a *app) leave(screens []screen, verb string, then func()) {
	for _, s := range screens {
		if loss := s.unsaved(); loss != "" {
			a.confirm(verb+"?", paragraph(loss), verb, then)
			return
		}
	}
	then()
}

func (a *app) back() { a.leave(a.stack[len(a.stack)-1:], "Go back", a.pop) }

func (a *app) quit() { a.do(tea.Quit) }
