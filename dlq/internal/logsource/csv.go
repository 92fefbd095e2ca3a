package logsource

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// columnName is compiled on first use, as it would slow the start of every command.
var columnName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*([@_\pL][\pL\d _.@:/(){}-]{0,80})?$`)
})

// findHeader looks for the names of a log export's columns. A title and a few blank rows may come first.
func findHeader(head string) (start int, comma rune, found bool) {
	const titleRows = 8
	for row, line := range strings.SplitN(head, "\n", titleRows+1) {
		for _, comma := range ",;\t|" {
			if row == titleRows || len(line) > 16<<10 {
				return 0, 0, false
			}
			if names, err := newCSVReader(strings.NewReader(line), comma).Read(); err == nil && isHeader(names, row == 0) {
				return start, comma, true
			}
		}
		start += len(line) + 1
	}
	return 0, 0, false
}

func isHeader(names []string, first bool) bool {
	has := func(r role) bool {
		return slices.ContainsFunc(names, func(name string) bool { return roleOf(name) == r })
	}
	switch {
	case slices.Contains(names, "@message"), slices.Contains(names, "_raw"):
		return true
	case slices.ContainsFunc(names, func(name string) bool { return !columnName().MatchString(name) }):
		return false
	}
	return (has(timeColumn) && len(names) > 1) || ((has(textColumn) || has(rawColumn)) && first)
}

func newCSVReader(in io.Reader, comma rune) *csv.Reader {
	reader := csv.NewReader(in)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = comma, -1, true
	return reader
}

func (f *fileReader) readCSV(comma rune) error {
	reader := newCSVReader(f, comma)
	names, err := reader.Read()
	if err != nil {
		return err
	}
	header, row := slices.Clone(names), make([]cell, len(names))
	for i, name := range names {
		row[i] = cell{name: name, role: roleOf(name)}
	}
	// A space at the start of a cell is a trace's indent, unless the header has them too.
	reader.TrimLeadingSpace = comma != '\t' && len(header) > 1 && strings.HasPrefix(header[1], " ")
	for {
		values, err := reader.Read()
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			// Reading on could put one row's text in another's, and an error with the wrong message.
			return fmt.Errorf("the CSV row on line %d below the header is cut short or badly quoted (%w); download the file again", parse.StartLine-1, parse.Err)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if slices.Equal(values, header) {
			continue // Several downloads were appended.
		}
		if last := len(row) - 1; len(values) > len(row) && row[last].role != otherColumn {
			// The text was written without quotes.
			values = append(values[:last], strings.TrimRight(strings.Join(values[last:], string(comma)), string(comma)))
		}
		for i := range row {
			if row[i].value = ""; i < len(values) {
				row[i].value = values[i]
			}
		}
		f.addRow(eventOf(row))
	}
}

// appendQuoted leaves <, > and & as they are, which json.Marshal would escape.
func appendQuoted(to []byte, text string) []byte {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return append(to, strings.TrimSuffix(quoted.String(), "\n")...)
}
