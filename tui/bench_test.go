package tui

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// bench holds the root model, and does with its view what Bubble Tea's renderer does.
type bench struct {
	*app
	cells    uv.ScreenBuffer
	renderer *uv.TerminalRenderer
}

const benchWidth, benchHeight = 200, 50

// openBench opens a file of n messages, and waits until all is loaded.
func openBench(b *testing.B, n int, body func(i int) string) *bench {
	var file bytes.Buffer
	for i := range n {
		fmt.Fprintf(&file, `{"MessageId":"%08x-0000-4000-8000-000000000000","Body":%q,"Attributes":{"SentTimestamp":"%d"},`+
			`"MessageAttributes":{"ErrorCode":{"DataType":"String","StringValue":"Timeout"}}}`+"\n", i, body(i), 1_700_000_000_000+i*1000)
	}
	path := filepath.Join(b.TempDir(), "dead.jsonl")
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		b.Fatal(err)
	}
	sb := sandbox.New()
	b.Cleanup(sb.Close)
	engine, err := dlq.New(dlq.Options{AWS: sb.Config(), StateDir: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	m := &bench{
		app:   newApp(context.Background(), Options{Engine: engine, AWS: sb.Config(), Source: path}),
		cells: uv.NewScreenBuffer(benchWidth, benchHeight), renderer: uv.NewTerminalRenderer(io.Discard, []string{"TERM=xterm-256color"}),
	}
	b.Cleanup(func() { _ = m.shutDown(io.Discard) }) // No run is started, so there is no outcome.
	m.Update(tea.WindowSizeMsg{Width: benchWidth, Height: benchHeight})
	m.adaptTheme(true)
	m.idle(time.Minute)
	if scan := m.top().(*triage); scan.sheet == nil || scan.sheet.snapshot.Len() != n {
		b.Fatalf("the file was not read: %v", scan.scan.err)
	}
	return m
}

// idle lets the background finish, or work for this long.
func (m *bench) idle(most time.Duration) {
	for limit := time.After(most); m.work.jobs > 0; {
		select {
		case <-m.work.awake:
			m.Update(wakeMsg{})
		case <-limit:
			return
		}
	}
}

var benchKeys = map[string]tea.Key{
	"enter": {Code: tea.KeyEnter}, "esc": {Code: tea.KeyEscape}, "backspace": {Code: tea.KeyBackspace},
	"pgdown": {Code: tea.KeyPgDown}, "pgup": {Code: tea.KeyPgUp}, "ctrl+a": {Code: 'a', Mod: tea.ModCtrl},
}

func (m *bench) pressAndDraw(b *testing.B, name string) {
	key, named := benchKeys[name]
	if !named {
		key = tea.Key{Code: rune(name[0]), Text: name}
	}
	m.Update(tea.KeyPressMsg(key))
	m.cells.Clear()
	uv.NewStyledString(m.View().Content).Draw(m.cells, m.cells.Bounds())
	m.renderer.Render(m.cells.RenderBuffer)
	if err := m.renderer.Flush(); err != nil {
		b.Fatal(err)
	}
}

// measure goes to a screen, and then times one key press and its frame for each
// operation, in a cycle of keys. What a key starts in the background is not timed,
// and may still be at work during the next, as it is for a fast typist.
func (m *bench) measure(b *testing.B, name, arrive, cycle string) {
	b.Run(name, func(b *testing.B) {
		m.popTo(2)
		for key := range strings.FieldsSeq(arrive) {
			m.pressAndDraw(b, key)
			m.idle(time.Minute)
		}
		keys := strings.Fields(cycle)
		spent := make([]time.Duration, len(keys))
		n := 0
		for ; b.Loop(); n++ {
			start := time.Now()
			m.pressAndDraw(b, keys[n%len(keys)])
			spent[n%len(keys)] += time.Since(start)
			b.StopTimer()
			m.idle(10 * time.Millisecond)
			b.StartTimer()
		}
		var slowest time.Duration
		for i, total := range spent {
			slowest = max(slowest, total/time.Duration(max((n-i+len(keys)-1)/len(keys), 1)))
		}
		b.ReportMetric(float64(slowest)/float64(time.Millisecond), "ms/slowest-key")
	})
}

func BenchmarkKeyWith100000Messages(b *testing.B) {
	m := openBench(b, 100_000, func(i int) string {
		return fmt.Sprintf(`{"orderId":"ord-%d","amount":%d.5,"customer":{"id":"cus_%d","note":"%s"}}`, i, i%500, i%977, strings.Repeat("x", 200))
	})
	m.measure(b, "causes", "", "s u enter esc")
	m.measure(b, "scroll", "enter", "j j pgdown G pgup g")
	m.measure(b, "mark all", "enter", "ctrl+a s ctrl+a u")
	m.measure(b, "type a filter", "enter / 7", "7 backspace")
	m.measure(b, "open the plan", "s", "p esc")
}

func BenchmarkKeyWith1MiBBody(b *testing.B) {
	const size = 1<<20 - 100
	item := `{"sku":"SKU-1234","quantity":2,"price":10.10},`
	for name, body := range map[string]string{
		"JSON":            `{"items":[` + strings.Repeat(item, size/len(item)) + `{}]}`,
		"wide characters": strings.Repeat("注文🙂", size/10),
	} {
		m := openBench(b, 1, func(int) string { return body })
		m.measure(b, name+"/payload", "enter enter", "j pgdown G k pgup g")
		m.measure(b, name+"/raw", "enter enter ]", "j pgdown G k pgup g")
		m.measure(b, name+"/tabs", "enter enter", "] [ esc enter")
		m.measure(b, name+"/type a fix", "f .", "a backspace")
	}
}
