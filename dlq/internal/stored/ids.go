package stored

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/undlq/undlq/internal/textfile"
)

var (
	// knownID is the form of the IDs that SQS gives, and of those made for bare payloads.
	knownID = regexp.MustCompile(`^(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|file-[0-9a-f]{24}(-\d+)?)$`)
	// anyID leaves room for the IDs in files and of emulators.
	anyID    = regexp.MustCompile(`^[\pL\pN][\pL\pN_.:/+=@-]*$`)
	quoted   = regexp.MustCompile(`"[^"]*"`)
	totalRow = regexp.MustCompile(`^(?i:(grand )?total)(:? \d+|:)?$`)
	// grep and jq colour what they print when told to.
	colour    = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)
	plainWord = regexp.MustCompile(`^[\pL_.:]+$`)
)

type row struct {
	line  int
	cells []string
}

func (r row) cell(column int) string {
	if column < len(r.cells) {
		return r.cells[column]
	}
	return ""
}

// ReadIDs reads message IDs from a list, a JSON array or a column of a
// spreadsheet saved as CSV, each once and in order. Finding none is an error.
func ReadIDs(in io.Reader) ([]string, error) {
	data, err := textfile.ReadAll(in)
	if err != nil {
		return nil, err
	}
	rows, err := readRows(colour.ReplaceAllString(string(data), ""))
	if err == nil {
		rows, err = idColumn(rows)
	}
	if err != nil {
		return nil, err
	}
	var ids []string
	seen := map[string]bool{}
	for _, r := range rows {
		for _, id := range r.cells {
			if !anyID.MatchString(id) {
				return nil, fmt.Errorf("line %d: %s is not a message ID; remove it, or start its line with #", r.line, quote(id))
			}
			if knownID.MatchString(id) {
				id = strings.ToLower(id)
			}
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

func readRows(text string) ([]row, error) {
	if start := strings.TrimSpace(text); strings.HasPrefix(start, "[") || strings.HasPrefix(start, "{") {
		return jsonRows(start)
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator(text), -1, true
	var rows []row
	for start := int64(0); ; start = reader.InputOffset() {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		// A stray quote would swallow the rows below it.
		if raw := strings.Trim(text[start:reader.InputOffset()], "\n"); strings.Contains(raw, "\n") && !wellQuoted(raw, reader.Comma) {
			return nil, fmt.Errorf("line %d: a quote is opened and not closed", line)
		}
		for i, cell := range cells {
			cells[i] = clean(cell)
		}
		if !isRemark(cells) {
			rows = append(rows, row{line, cells})
		}
	}
}

func wellQuoted(record string, separator rune) bool {
	strict := csv.NewReader(strings.NewReader(record))
	strict.Comma = separator
	_, err := strict.Read()
	return err == nil
}

func jsonRows(text string) ([]row, error) {
	var ids []string
	if err := json.Unmarshal([]byte(text), &ids); err != nil {
		return nil, errors.New("it is JSON, but not one array of IDs; pick them out first, as `jq -r '.Messages[].MessageId'` does")
	}
	rows := make([]row, len(ids))
	for i, id := range ids {
		rows[i] = row{1, []string{clean(id)}}
	}
	return rows, nil
}

// separator picks the one that the most lines have outside quotes. A comma
// loses ties, as it also occurs in numbers and prose.
func separator(text string) rune {
	const candidates = "\t;|,"
	var lines [len(candidates)]int
	for line := range strings.Lines(text[:min(len(text), 64<<10)]) {
		unquoted := quoted.ReplaceAllString(line, "")
		for i, candidate := range candidates {
			if strings.ContainsRune(unquoted, candidate) {
				lines[i]++
			}
		}
	}
	return rune(candidates[slices.Index(lines[:], slices.Max(lines[:]))])
}

// clean removes blanks, invisible marks, and the quoting that keeps a spreadsheet from reading a number.
func clean(cell string) string {
	cell = strings.TrimPrefix(cell, "=")
	if before, _, found := strings.Cut(cell, " #"); found && knownID.MatchString(strings.TrimSpace(before)) {
		cell = before
	}
	return strings.TrimFunc(cell, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune("\"'`“”‘’\x1a", r)
	})
}

// isRemark covers comments, Excel's "sep=" line, and rows that are empty or a rule.
func isRemark(cells []string) bool {
	// A column of row numbers may be headed "#".
	isComment := strings.HasPrefix(cells[0], "#") && (cells[0] != "#" || !slices.ContainsFunc(cells, func(c string) bool { return headerRank(c) > 0 }))
	return isComment || strings.HasPrefix(cells[0], "sep=") || strings.Trim(strings.Join(cells, ""), "-=:+ ") == ""
}

// headerRank is 2 for a name that can only mean message IDs, and 1 for one that might.
func headerRank(cell string) int {
	name := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, cell)
	switch strings.TrimSuffix(name, "s") {
	case "messageid", "sqsmessageid", "msgid", "sqsid":
		return 2
	case "id":
		return 1
	}
	return 0
}

// idColumn keeps the cells that should be IDs.
func idColumn(rows []row) ([]row, error) {
	var filled, known []int
	for _, r := range rows {
		for column, cell := range r.cells {
			if cell != "" && !slices.Contains(filled, column) {
				filled = append(filled, column)
			}
			if !slices.Contains(known, column) && knownID.MatchString(cell) {
				known = append(known, column)
			}
		}
	}
	header, column, rank := findHeader(rows)
	switch {
	case rank == 2, rank == 1 && (len(known) == 0 || slices.Contains(known, column)):
		return keepColumns(rows[header+1:], column), nil
	case len(filled) <= 1, len(rows) == 1 && len(known) != 1, isWrappedList(rows):
		return withoutTitle(keepColumns(rows, filled...)), nil
	case len(known) == 1:
		return withoutTitle(keepColumns(rows, known[0])), nil
	}
	return nil, fmt.Errorf("line %d: it is unclear which of the %d columns holds the message IDs; head that one MessageId", rows[0].line, len(filled))
}

// findHeader looks above the first ID for the best name of a column.
func findHeader(rows []row) (index, column, rank int) {
	const mostTitleRows = 20
	for i, r := range rows[:min(len(rows), mostTitleRows)] {
		if slices.ContainsFunc(r.cells, knownID.MatchString) {
			break
		}
		for c, cell := range r.cells {
			if headerRank(cell) > rank {
				index, column, rank = i, c, headerRank(cell)
			}
		}
	}
	return index, column, rank
}

// isWrappedList reports rows of nothing but IDs, as `--output text` prints for several receives.
func isWrappedList(rows []row) bool {
	return !slices.ContainsFunc(rows, func(r row) bool {
		return slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" && !knownID.MatchString(cell) })
	})
}

func keepColumns(rows []row, columns ...int) []row {
	var kept []row
	for _, r := range rows {
		var cells []string
		for _, column := range columns {
			cell := r.cell(column)
			if words := strings.Fields(cell); !slices.ContainsFunc(words, func(w string) bool { return !knownID.MatchString(w) }) {
				cells = append(cells, words...)
			} else if headerRank(cell) == 0 && !totalRow.MatchString(cell) { // Appended exports repeat the header.
				cells = append(cells, cell)
			}
		}
		if len(cells) > 0 {
			kept = append(kept, row{r.line, cells})
		}
	}
	return kept
}

// withoutTitle drops the words above a list of SQS's IDs. Anything that could be an ID stays.
func withoutTitle(rows []row) []row {
	first := slices.IndexFunc(rows, func(r row) bool { return knownID.MatchString(r.cells[0]) })
	for ; first > 0 && isTitle(rows[0].cells[0]); first-- {
		rows = rows[1:]
	}
	return rows
}

func isTitle(cell string) bool {
	return plainWord.MatchString(cell) || strings.Contains(cell, " ") && !slices.ContainsFunc(strings.Fields(cell), knownID.MatchString)
}
