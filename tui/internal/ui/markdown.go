package ui

import (
	"slices"
	"strings"
)

// AddMarkdown lays out the Markdown that reports use: headings, lists, tables,
// code blocks, bold text and code spans. Tables are fitted to the width.
func (d *Document) AddMarkdown(text string, width int) *Document {
	lines := strings.Split(text, "\n")
	for len(lines) > 0 {
		line, taken := lines[0], 1
		switch {
		case strings.HasPrefix(line, "```"):
			fence := line[:len(line)-len(strings.TrimLeft(line, "`"))]
			for ; taken < len(lines) && lines[taken] != fence; taken++ {
				d.Add(Info, "  "+lines[taken]+"\n")
			}
			taken = min(taken+1, len(lines))
		case strings.HasPrefix(line, "|"):
			for taken < len(lines) && strings.HasPrefix(lines[taken], "|") {
				taken++
			}
			d.addTable(lines[:taken], width)
		case strings.HasPrefix(line, "#"):
			d.AddLine(inline(strings.TrimLeft(line, "# ")).In(Title))
		case strings.HasPrefix(line, "- "):
			for _, row := range Hang(Dim.S("• "), inline(line[2:]), width) {
				d.AddLine(row)
			}
		default:
			d.AddLine(inline(line))
		}
		lines = lines[taken:]
	}
	return d
}

// inline reads bold text, code spans and backslash escapes.
func inline(text string) Line {
	var line Line
	tone, other := Plain, Strong
	for {
		at := strings.IndexAny(text, "*`\\")
		if at < 0 || at == len(text)-1 {
			return append(line, tone.S(text)...)
		}
		line, text = append(line, tone.S(text[:at])...), text[at:]
		rest := strings.TrimLeft(text, "`")
		code, after, closed := strings.Cut(rest, text[:len(text)-len(rest)])
		switch {
		case text[0] == '`' && closed:
			line, text = append(line, Info.S(strings.TrimSpace(code))...), after
		case strings.HasPrefix(text, "**"):
			tone, other, text = other, tone, text[2:]
		case text[0] == '\\' && isASCII(text[:2]):
			line, text = append(line, tone.S(text[1:2])...), text[2:]
		default:
			line, text = append(line, tone.S(text[:1])...), text[1:]
		}
	}
}

func (d *Document) addTable(source []string, width int) {
	var rows [][]Line
	var widths []int
	for i, text := range source {
		if i == 1 {
			continue // The row of dashes.
		}
		var row []Line
		// A zero byte holds the place of a bar that is part of a cell.
		for column, cell := range strings.Split(strings.Trim(strings.ReplaceAll(text, `\|`, "\x00"), "|"), "|") {
			row = append(row, inline(strings.ReplaceAll(strings.TrimSpace(cell), "\x00", "|")))
			if column == len(widths) {
				widths = append(widths, 2)
			}
			widths[column] = max(widths[column], min(row[column].Width(), width))
		}
		rows = append(rows, row)
	}
	total := columnGap * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	for ; total > width && slices.Max(widths) > 2; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for i, row := range rows {
		var block []Line
		for column, cell := range row {
			if i == 0 {
				cell = cell.In(Dim)
			}
			for n, part := range cell.Wrap(widths[column]) {
				if n == len(block) {
					block = append(block, nil)
				}
				indent := columnGap * column
				for _, w := range widths[:column] {
					indent += w
				}
				block[n] = Cat(block[n].Fit(indent), part)
			}
		}
		for _, line := range block {
			d.AddLine(line)
		}
		if i == 0 {
			d.AddLine(Faint.repeat("─", total))
		}
	}
}
