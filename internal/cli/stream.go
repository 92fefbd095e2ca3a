package cli

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

const (
	// defaultWidth is where text is cut short when no terminal says.
	defaultWidth = 100
	// narrowest is the least room in which wrapped text can still be read.
	narrowest = 16
)

// stream is standard output or standard error. It is safe for concurrent use,
// never queries the terminal, and keeps a live status below what is written.
type stream struct {
	writer   io.Writer
	terminal bool
	// live means that lines can be drawn again in place.
	live, colour bool

	mu    sync.Mutex
	shown []string
	err   error
}

func newStream(w io.Writer) *stream {
	s := &stream{writer: w, terminal: isTerminal(w)}
	s.live = s.terminal && os.Getenv("TERM") != "dumb" && enableEscapes(w)
	s.colour = s.live && os.Getenv("NO_COLOR") == ""
	return s
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (s *stream) width() int {
	if file, ok := s.writer.(*os.File); ok && s.terminal {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return defaultWidth
}

// Write passes text through as it is: the caller makes it safe.
func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.shown) > 0 {
		s.write([]byte(s.erase() + string(p) + strings.Join(s.shown, "\n") + "\n"))
	} else {
		s.write(p)
	}
	if s.err != nil {
		return 0, s.err
	}
	return len(p), nil
}

func (s *stream) write(p []byte) {
	if s.err == nil {
		_, s.err = s.writer.Write(p)
	}
}

func (s *stream) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *stream) linef(format string, args ...any) { fmt.Fprintf(s, format+"\n", args...) }

// status replaces the live lines. With none it removes them.
func (s *stream) status(lines ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.live || len(lines)+len(s.shown) == 0 {
		return
	}
	frame, width := s.erase(), s.width()
	s.shown = s.shown[:0]
	for _, line := range lines {
		line = ansi.Truncate(line, width-1, "…") // A wrapped line could not be erased.
		s.shown = append(s.shown, line)
		frame += line + "\n"
	}
	s.write([]byte(frame))
}

func (s *stream) erase() string {
	if len(s.shown) == 0 {
		return ""
	}
	return "\r" + ansi.CursorUp(len(s.shown)) + ansi.EraseScreenBelow
}

// paint uses only the terminal's own palette, which suits its background.
func (s *stream) paint(code, text string) string {
	if !s.colour || text == "" || code == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + ansi.ResetStyle
}

func (s *stream) bold(text string) string   { return s.paint("1", text) }
func (s *stream) dim(text string) string    { return s.paint("2", text) }
func (s *stream) red(text string) string    { return s.paint("1;31", text) }
func (s *stream) yellow(text string) string { return s.paint("33", text) }
func (s *stream) cyan(text string) string   { return s.paint("36", text) }

// hang writes text after a label, wrapped on a terminal so that it stays clear of the label.
func (s *stream) hang(label, text string) {
	s.linef("%s%s", label, s.wrap(text, ansi.StringWidth(label)))
}

// unbreakable is a word, or a command in backquotes: a break in an ID, a flag or a command would spoil a copy.
var unbreakable = regexp.MustCompile(" *(?:`[^`]*`|[^ ])+")

func (s *stream) wrap(text string, indent int) string {
	lines := strings.Split(text, "\n")
	if s.terminal {
		lines = wrapLines(lines, max(s.width()-indent-1, narrowest))
	}
	return strings.Join(lines, "\n"+strings.Repeat(" ", indent))
}

func wrapLines(lines []string, width int) (wrapped []string) {
	for _, long := range lines {
		line := ""
		for _, word := range unbreakable.FindAllString(long, -1) {
			if line != "" && ansi.StringWidth(line+word) > width {
				wrapped, line, word = append(wrapped, line), "", strings.TrimLeft(word, " ")
			}
			line += word
		}
		wrapped = append(wrapped, line)
	}
	return wrapped
}

// table aligns cells, which the caller has made safe. A heading that starts
// with ">" aligns its column right, and if every heading is empty none is shown.
func (s *stream) table(headings []string, rows [][]string) {
	head, widths := make([]string, len(headings)), make([]int, len(headings))
	for i, heading := range headings {
		head[i] = s.dim(strings.TrimPrefix(heading, ">"))
	}
	headed := strings.Join(head, "") != ""
	if headed {
		rows = append([][]string{head}, rows...)
	}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-ansi.StringWidth(cell))
			if strings.HasPrefix(headings[i], ">") {
				line.WriteString(padding + cell + "  ")
			} else if used := ansi.StringWidth(line.String()); i == len(row)-1 && headed && s.width()-used > narrowest {
				line.WriteString(s.wrap(cell, used))
			} else {
				line.WriteString(cell + padding + "  ")
			}
		}
		s.linef("%s", strings.TrimRight(line.String(), " "))
	}
}
