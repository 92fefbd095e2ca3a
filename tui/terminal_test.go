package tui

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/vt"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/sandbox"
)

// terminal runs the whole program in a terminal emulator, inside a synctest bubble.
// Tests press keys and read the screen, as a person would.
type terminal struct {
	t       *testing.T
	options Options
	// interrupt is what a signal does.
	interrupt  context.CancelFunc
	ended      chan struct{}
	err        error
	keystrokes int

	mu       sync.Mutex
	emulator *vt.Emulator
	written  bytes.Buffer
}

// setup varies how the program is started.
type setup struct {
	Options
	readOnly bool
	stateDir string
	// prepare changes the emulator before the program sees it.
	prepare func(*vt.Emulator)
}

func open(t *testing.T, config aws.Config, s setup) *terminal {
	t.Helper()
	warnings := make(chan string, 64)
	engine, err := dlq.New(dlq.Options{
		AWS: config, StateDir: cmp.Or(s.stateDir, t.TempDir()), ReadOnly: s.readOnly, Incident: s.Incident,
		Warn: func(text string) { warnings <- text },
	})
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, options: s.Options, ended: make(chan struct{}), emulator: vt.NewEmulator(80, 24)}
	if s.prepare != nil {
		s.prepare(term.emulator)
	}
	term.options.Engine, term.options.AWS, term.options.Warnings = engine, config, warnings
	term.options.Input, term.options.Output = term.emulator, term
	ctx, cancel := context.WithCancel(context.Background())
	term.interrupt = cancel
	go func() {
		defer close(term.ended)
		term.err = run(ctx, term.options, tea.WithWindowSize(80, 24), tea.WithColorProfile(colorprofile.TrueColor),
			tea.WithEnvironment([]string{"TERM=xterm-256color"}))
	}()
	t.Cleanup(func() {
		cancel()
		<-term.ended
		if keyboard, ok := term.emulator.InputPipe().(io.Closer); ok {
			_ = keyboard.Close() // This only ends the program's reader.
		}
	})
	term.rest()
	return term
}

// Write does what a terminal's driver does to line feeds.
func (term *terminal) Write(data []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.written.Write(data)
	_, err := term.emulator.Write(bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")))
	return len(data), err
}

// rest lets the program draw a frame, and tell a lone escape key from the start of a sequence.
func (term *terminal) rest() { term.wait(100 * time.Millisecond) }

func (term *terminal) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (term *terminal) send(text string) {
	term.t.Helper()
	select {
	case <-term.ended:
		term.t.Fatalf("the program has ended with %v:\n%s", term.err, term.screen())
	default:
	}
	if _, err := io.WriteString(term.emulator.InputPipe(), text); err != nil {
		term.t.Fatal(err)
	}
	term.rest()
}

var keyCodes = map[string]string{
	"enter": "\r", "esc": "\x1b", "tab": "\t", "space": " ", "up": "\x1b[A", "down": "\x1b[B", "pgdown": "\x1b[6~",
	"ctrl+a": "\x01", "ctrl+c": "\x03", "ctrl+o": "\x0f", "ctrl+s": "\x13", "ctrl+t": "\x14", "ctrl+u": "\x15", "ctrl+x": "\x18", "ctrl+y": "\x19",
}

// press takes keys' names, with spaces between them.
func (term *terminal) press(keys string) {
	term.t.Helper()
	for key := range strings.FieldsSeq(keys) {
		term.keystrokes++
		term.send(cmp.Or(keyCodes[key], key))
	}
}

// enter types a line.
func (term *terminal) enter(text string) {
	term.t.Helper()
	term.send(text + "\r")
}

func (term *terminal) resize(width, height int) {
	term.mu.Lock()
	term.emulator.Resize(width, height)
	term.mu.Unlock()
	term.send(fmt.Sprintf("\x1b[48;%d;%d;0;0t", height, width))
}

func (term *terminal) screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.emulator.String()
}

func (term *terminal) output() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.written.String()
}

// see waits until the screen has each text.
func (term *terminal) see(texts ...string) {
	term.t.Helper()
	deadline := time.Now().Add(3 * time.Minute)
	for _, text := range texts {
		for step := 100 * time.Millisecond; !strings.Contains(term.screen(), text); step = min(2*step, time.Second) {
			if time.Now().After(deadline) {
				term.t.Fatalf("%q is not on the screen:\n%s", text, term.screen())
			}
			term.wait(step)
		}
	}
}

func (term *terminal) seeNo(text string) {
	term.t.Helper()
	if screen := term.screen(); strings.Contains(screen, text) {
		term.t.Fatalf("%q is on the screen:\n%s", text, screen)
	}
}

// moveTo puts the cursor on the row that has the text.
func (term *terminal) moveTo(text string) {
	term.t.Helper()
	selected := regexp.MustCompile("❯ .*" + regexp.QuoteMeta(text))
	term.press("g")
	for range 30 {
		if selected.MatchString(term.screen()) {
			return
		}
		term.press("j")
	}
	term.t.Fatalf("no row has %q:\n%s", text, term.screen())
}

// end waits for the program, and checks that it restored the terminal.
func (term *terminal) end() error {
	term.t.Helper()
	select {
	case <-term.ended:
	case <-time.After(time.Minute):
		term.t.Fatalf("the program has not ended:\n%s", term.screen())
	}
	if term.emulator.IsAltScreen() || term.emulator.CursorHidden() {
		term.t.Error("the terminal was not restored")
	}
	return term.err
}

// lastWords is what was printed after the terminal was restored.
func (term *terminal) lastWords() string {
	output := term.output()
	return output[strings.LastIndex(output, "\x1b[?1049l"):]
}

var osc52 = regexp.MustCompile("\x1b]52;c;([A-Za-z0-9+/=]*)")

func (term *terminal) clipboard() string {
	term.t.Helper()
	copies := osc52.FindAllStringSubmatch(term.output(), -1)
	if len(copies) == 0 {
		return ""
	}
	text, err := base64.StdEncoding.DecodeString(copies[len(copies)-1][1])
	if err != nil {
		term.t.Fatal(err)
	}
	return string(text)
}

// inBubble runs a test on the fake clock, with colour on.
func inBubble(t *testing.T, test func(*testing.T)) {
	t.Setenv("NO_COLOR", "")
	synctest.Test(t, func(t *testing.T) {
		// The clock starts at midnight, and the incident hours before now.
		time.Sleep(9 * time.Hour)
		test(t)
	})
}

func startIncident(t *testing.T, options demo.Options) *demo.Incident {
	t.Helper()
	incident, err := demo.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(incident.Close)
	return incident
}

// practise opens the program as `undlq demo` does.
func practise(t *testing.T, incident *demo.Incident) *terminal {
	t.Helper()
	term := open(t, incident.Config(), setup{Options: Options{
		Practice: true, Incident: "INC-1", Defaults: dlq.Plan{ArchiveTo: incident.ArchivePlace()},
	}})
	term.see("orders-dlq")
	return term
}

// account is a sandbox with the queue "orders" and its dead-letter queue.
type account struct {
	*sandbox.Sandbox
	orders, dead *sandbox.Queue
}

func newAccount(t *testing.T) account {
	sb := sandbox.New()
	t.Cleanup(sb.Close)
	orders, dead := sb.CreatePair("orders")
	return account{sb, orders, dead}
}

// seed adds dead letters that failed with this error, a second apart.
func (a account) seed(errorText string, bodies ...string) []string {
	before := a.dead.Len()
	return a.dead.SeedN(len(bodies), func(i int) sandbox.Message {
		return sandbox.Message{
			Body: bodies[i], SourceARN: a.orders.ARN, Attributes: sandbox.Text("ErrorMessage", errorText),
			SentAt: time.Now().Add(time.Duration(before+i)*time.Second - time.Hour),
		}
	})
}

func numbered(n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	return bodies
}

// triage opens the program on the dead-letter queue, and waits for the scan.
func (a account) triage(t *testing.T, s setup) *terminal {
	t.Helper()
	s.Source = a.dead.Name
	term := open(t, a.Config(), s)
	term.see("Mark each cause")
	return term
}

// skipCanary goes from the causes to a plan that has none.
func (term *terminal) skipCanary() {
	term.t.Helper()
	term.press("p")
	term.change("Canary", "0")
	term.see("no canary")
}

func (term *terminal) change(setting, value string) {
	term.t.Helper()
	term.press("tab")
	term.moveTo(setting)
	term.press("enter ctrl+u")
	term.enter(value)
}
