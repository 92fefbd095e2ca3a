// Package yamlfile reads the YAML that people edit, strictly, and names each
// mistake with its line and the likely fix. Mistakes are collected: read all
// the values, then ask the File for its Err.
//
// It reads yaml.v3's nodes, not its structs. Decoding into a struct takes an
// empty value for an absent one and 010 for 8, and keeps no line for later checks.
package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/textfile"
)

const (
	maxMistakesShown = 10
	// maxBytes bounds a file, and also what its aliases stand for. Each value counts valueBytes more than its text.
	maxBytes, valueBytes = 32 << 20, 16
)

// File is one YAML document.
type File struct {
	name     string
	root     *yaml.Node
	mistakes []mistake
}

type mistake struct {
	line int
	text string
}

// Parse reads a document in any encoding that textfile knows, and refuses one
// whose "version" is above newest. The name is for errors.
func Parse(name string, data []byte, newest int) (*File, error) {
	text, err := textfile.ReadAll(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// The parser takes much memory for each value, so they are estimated first.
	if values := bytes.Count(text, []byte(",")) + bytes.Count(text, []byte("\n")); len(text)+valueBytes*values > maxBytes {
		return nil, fmt.Errorf("%s is past the limit of %d MiB; give a long list of IDs with --ids-from", name, maxBytes>>20)
	}
	file := &File{name: name}
	file.decode(text)
	if version, ok := file.Root().Field("version"); ok && len(file.mistakes) == 0 {
		if n := version.Int(1); n > newest {
			version.Failf("version %d is from a newer undlq, and this release reads up to %d: upgrade undlq", n, newest)
		}
	}
	return file, file.Err()
}

var (
	// YAML takes a no-break space for a part of the name.
	noBreakSpace = regexp.MustCompile(`(?m)^[ -]*([\w.-]+:)?\x{a0}`)
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
)

func (f *File) decode(text []byte) {
	if at := noBreakSpace.FindIndex(text); at != nil {
		f.note(1+bytes.Count(text[:at[0]], []byte("\n")), "this line has a no-break space, as after pasting from a web page; use plain spaces")
		return
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); len(f.mistakes) == 0; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			f.noteSyntax(err, strings.SplitAfter(string(text), "\n"))
		case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		case f.root != nil:
			f.note(document.Line, "a second YAML document starts here; keep one in a file")
		default:
			f.root = document.Content[0]
			f.checkSize()
		}
	}
}

// checkSize counts an alias as what it stands for, since a short file can repeat a long list many times.
func (f *File) checkSize() {
	room := maxBytes
	for pending := []*yaml.Node{f.root}; len(pending) > 0; pending = pending[1:] {
		node := cmp.Or(pending[0].Alias, pending[0])
		if room -= len(node.Value) + valueBytes*len(node.Content); room < 0 {
			f.note(pending[0].Line, "the file is larger than %d MiB with its aliases written out; give a long list of IDs with --ids-from", maxBytes>>20)
			return
		}
		pending = append(pending, node.Content...)
	}
}

// noteSyntax blames the line after the longest start of the file that parses.
// The parser's own number is often that of the enclosing block, many lines up.
func (f *File) noteSyntax(whole error, lines []string) {
	parse := func(n int) error { return yaml.Unmarshal([]byte(strings.Join(lines[:n], "")), new(yaml.Node)) }
	broken := sort.Search(len(lines)-1, func(i int) bool { return fmt.Sprint(parse(i+1)) == whole.Error() })
	// A quote or bracket that is never closed is noticed only further down.
	const lookBack = 20
	for n := broken; n >= max(broken-lookBack, 0); n-- {
		if parse(n) == nil {
			broken = n
			break
		}
	}
	advice := "check the indentation, and put a value with any of : # { [ in single quotes"
	switch line := lines[broken]; {
	case !utf8.ValidString(line):
		advice = "save the file as UTF-8"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		advice = "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		advice = "remove the Markdown fence around the text"
	}
	f.note(broken+1, "not valid YAML (%s); %s", parserPrefix.ReplaceAllString(whole.Error(), ""), advice)
}

// Empty reports whether the file holds nothing but comments.
func (f *File) Empty() bool { return f.root == nil }

// Root is the whole document.
func (f *File) Root() Value {
	return Value{file: f, name: "the file", node: cmp.Or(f.root, &yaml.Node{Kind: yaml.MappingNode, Line: 1})}
}

func (f *File) note(line int, format string, args ...any) {
	f.mistakes = append(f.mistakes, mistake{line, safe.Line(fmt.Sprintf(format, args...))})
}

// Err lists the mistakes so far, one on a line, or is nil.
func (f *File) Err() error {
	slices.SortStableFunc(f.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var all []error
	for _, m := range f.mistakes[:min(len(f.mistakes), maxMistakesShown)] {
		all = append(all, fmt.Errorf("%s: line %d: %s", f.name, m.line, m.text))
	}
	if more := len(f.mistakes) - len(all); more > 0 {
		all = append(all, fmt.Errorf("%s: and %d more", f.name, more))
	}
	return errors.Join(all...)
}

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z/][A-Za-z0-9_./:=-]*[A-Za-z0-9_/]$`)
	keyword     = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off)$`)
)

// Quote spells text as one YAML string, on one line.
func Quote(text string) string {
	switch {
	case plainScalar.MatchString(text) && !keyword.MatchString(text):
		return text
	case utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text) // YAML has all of Go's escapes.
}

var notInComments = strings.NewReplacer("\ufeff", `\ufeff`, "\ufffe", `\ufffe`, "\uffff", `\uffff`)

// Comment spells text as one comment line that nothing in it can end.
func Comment(text string) string {
	return strings.TrimRight("# "+notInComments.Replace(safe.Line(text)), " ")
}
