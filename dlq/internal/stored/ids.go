package stored

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/undlq/undlq/internal/textfile"
)

// knownID is the form of the IDs that SQS gives, and of those made for bare payloads.
const knownID = `(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|file-[0-9a-f]{24}(?:-\d+)?)`

var (
	// knownIDs is a cell of one or more, and perhaps a comment.
	knownIDs = regexp.MustCompile(`^(` + knownID + `(?:\s+` + knownID + `)*)(?: +#.*)?$`)
	holdsID  = regexp.MustCompile(knownID)
	// anyID leaves room for the IDs in files and of emulators.
	anyID = regexp.MustCompile(`^[\pL\pN][\pL\pN_.:/+=@-]*$`)
	// A heading of the first kind can only mean message IDs. One of the second may also mean those of orders.
	sureHeading  = regexp.MustCompile(`^(?i)[^\pL\pN]*((sqs[^\pL\pN]*)?message|msg|sqs)[^\pL\pN]*ids?[^\pL\pN]*$`)
	looseHeading = regexp.MustCompile(`^(?i)[^\pL\pN]*ids?[^\pL\pN]*$`)
	totalRow     = regexp.MustCompile(`^(?i:(grand )?total)(:? \d+|:)?$`)
	title        = regexp.MustCompile(`^[\pL_.:]+$| `)
	quoted       = regexp.MustCompile(`"[^"\n]*"`)
	// grep and jq colour what they print when told to.
	colour = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)
)

// A cell is one that is not empty.
type cell struct {
	line, column int
	text         string
}

// ReadIDs reads message IDs from a list, a JSON array or a column of a
// spreadsheet saved as CSV, each once and in order. Finding none is an error.
func ReadIDs(in io.Reader) (ids []string, err error) {
	data, err := textfile.ReadAll(in)
	if err != nil {
		return nil, err
	}
	cells, err := readCells(colour.ReplaceAllString(string(data), ""))
	if err == nil {
		cells, err = idCells(cells)
	}
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, c := range cells {
		found := []string{c.text}
		if match := knownIDs.FindStringSubmatch(c.text); match != nil {
			found = strings.Fields(strings.ToLower(match[1]))
		} else if sureHeading.MatchString(c.text) || looseHeading.MatchString(c.text) || totalRow.MatchString(c.text) {
			continue // Appended exports repeat the heading.
		} else if !anyID.MatchString(c.text) {
			return nil, fmt.Errorf("line %d: %s is not a message ID; remove it, or start its line with #", c.line, quote(c.text))
		}
		for _, id := range found {
			if !seen[id] {
				ids, seen[id] = append(ids, id), true
			}
		}
	}
	if len(ids) == 0 {
		return nil, errors.New("it lists no message IDs; give one a line, or a CSV file with a MessageId column")
	}
	return ids, nil
}

func readCells(text string) (cells []cell, _ error) {
	if start := strings.TrimSpace(text); strings.IndexAny(start, "[{") == 0 {
		var ids []string
		if err := json.Unmarshal([]byte(start), &ids); err != nil {
			return nil, errors.New("it is JSON, but not one array of IDs; pick them out first, as `jq -r '.Messages[].MessageId'` does")
		}
		for _, id := range ids {
			cells = appendRow(cells, 1, id)
		}
		return cells, nil
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator(text), -1, true
	for start := int64(0); ; start = reader.InputOffset() {
		row, err := reader.Read()
		if err != nil {
			return cells, nil // With lazy quotes and rows of any length, only the end is an error.
		}
		line, _ := reader.FieldPos(0)
		// A stray quote would swallow the rows below it.
		if raw := strings.Trim(text[start:reader.InputOffset()], "\n"); strings.Contains(raw, "\n") {
			strict := csv.NewReader(strings.NewReader(raw))
			strict.Comma = reader.Comma
			if _, err := strict.Read(); err != nil {
				return nil, fmt.Errorf("line %d: a quote is opened and not closed", line)
			}
		}
		cells = appendRow(cells, line, row...)
	}
}

// separator picks the one that the most lines have outside quotes. A comma loses ties, as it also occurs in numbers and prose.
func separator(text string) rune {
	lines := strings.Split(quoted.ReplaceAllString(text[:min(len(text), 64<<10)], ""), "\n")
	lacking := func(candidate rune) int {
		return len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.ContainsRune(line, candidate) }))
	}
	return slices.MinFunc([]rune("\t;|,"), func(a, b rune) int { return lacking(a) - lacking(b) })
}

// appendRow skips comments, Excel's "sep=" line and rules. It trims blanks, invisible
// marks, and the quoting that keeps a spreadsheet from reading a number.
func appendRow(cells []cell, line int, row ...string) []cell {
	for i, text := range row {
		row[i] = strings.TrimFunc(strings.TrimPrefix(text, "="), func(r rune) bool {
			return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune("\"'`“”‘’\x1a", r)
		})
	}
	headsRowNumbers := row[0] == "#" && (slices.ContainsFunc(row, sureHeading.MatchString) || slices.ContainsFunc(row, looseHeading.MatchString))
	if strings.HasPrefix(row[0], "#") && !headsRowNumbers || strings.HasPrefix(row[0], "sep=") || strings.Trim(strings.Join(row, ""), "-=:+ ") == "" {
		return cells
	}
	for column, text := range row {
		if text != "" {
			cells = append(cells, cell{line, column, text})
		}
	}
	return cells
}

// idCells keeps the cells that should be IDs.
func idCells(cells []cell) ([]cell, error) {
	const mostTitleLines = 20
	filled, known, firstKnown, allKnown := map[int]bool{}, map[int]bool{}, cell{line: math.MaxInt}, true
	for _, c := range slices.Backward(cells) {
		if filled[c.column] = true; knownIDs.MatchString(c.text) {
			known[c.column], firstKnown = true, c
		} else {
			allKnown = false
		}
	}
	for _, heading := range []*regexp.Regexp{sureHeading, looseHeading} {
		at := slices.IndexFunc(cells, func(c cell) bool {
			return c.line < min(firstKnown.line, cells[0].line+mostTitleLines) && heading.MatchString(c.text)
		})
		if at >= 0 && (heading == sureHeading || len(known) == 0 || known[cells[at].column]) {
			return inColumn(cells[at+1:], cells[at].column), nil
		}
	}
	switch {
	case len(filled) <= 1, allKnown, len(known) != 1 && cells[0].line == cells[len(cells)-1].line:
	case len(known) == 1:
		cells = inColumn(cells, firstKnown.column)
	default:
		return nil, fmt.Errorf("line %d: it is unclear which of the %d columns holds the message IDs; head that one MessageId", cells[0].line, len(filled))
	}
	// Words above a list of SQS's IDs are a title. Anything that could be an ID stays.
	for len(known) > 0 && cells[0].line < firstKnown.line && title.MatchString(cells[0].text) && !holdsID.MatchString(cells[0].text) {
		cells = cells[1:]
	}
	return cells, nil
}

func inColumn(cells []cell, column int) []cell {
	return slices.DeleteFunc(cells, func(c cell) bool { return c.column != column })
}
