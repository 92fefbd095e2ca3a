package ui

import "strings"

// stride bounds the work of scrolling back in one very long line: a row always
// starts at each multiple of it, so wrapping never has to begin further back.
const stride = 16 << 10

// Pager scrolls through a Document. It wraps only what is on screen, so a key
// press costs the same whatever the document's size.
type Pager struct {
	text  string
	tones []Tone
	// top and end are the offsets of the text on screen.
	top, end      int
	width, height int
	found, length int
}

// Show replaces the document, and goes to its start. Nil shows nothing.
func (p *Pager) Show(d *Document) {
	*p = Pager{width: p.width, height: p.height}
	if d != nil {
		p.text, p.tones = strings.TrimRight(d.text.String(), "\n"), d.tones
	}
}

// Page implements Mover.
func (p *Pager) Page() int { return max(p.height, 1) }

// Move implements Mover.
func (p *Pager) Move(rows int) {
	switch {
	case rows >= Far:
		p.top = len(p.text)
	case rows <= -Far:
		p.top = 0
	case rows < 0:
		p.top = p.back(p.top, -rows)
	}
	for ; rows > 0 && p.top < len(p.text); rows-- {
		_, p.top = p.row(p.top)
	}
	p.top = min(p.top, p.back(len(p.text), p.Page()))
}

// Find scrolls to the next place after the last match that has the text, going
// round at the end, and reports whether there is one.
func (p *Pager) Find(text string) bool {
	from := p.top
	if p.length > 0 {
		from = p.found + 1
	}
	at := strings.Index(p.text[from:], text)
	if at < 0 {
		from, at = 0, strings.Index(p.text, text)
	}
	if at < 0 || text == "" {
		p.length = 0
		return false
	}
	p.found, p.length = from+at, len(text)
	p.top = p.back(p.found+1, 1+p.Page()/3)
	p.Move(0)
	return true
}

// Draw returns the rows on screen.
func (p *Pager) Draw(width, height int) []Line {
	if width != p.width || height != p.height {
		p.width, p.height = width, height
		p.top = p.back(min(p.top+1, len(p.text)), 1)
		p.Move(0)
	}
	var lines []Line
	for p.end = p.top; p.end < len(p.text) && len(lines) < height; {
		end, next := p.row(p.end)
		lines = append(lines, p.line(p.end, end))
		p.end = next
	}
	return lines
}

// Position is how far down the screen's last row is, if the document does not fit.
func (p *Pager) Position() Line {
	if p.top == 0 && p.end >= len(p.text) {
		return nil
	}
	return Dim.F("%d%%", p.end*100/len(p.text))
}

// row gives the end of the row that starts at an offset, and the start of the next.
func (p *Pager) row(start int) (end, next int) {
	limit := len(p.text)
	// A character has at most four bytes, so this skips the boundary that start is on.
	if boundary := ((start+3)/stride + 1) * stride; boundary < limit {
		limit = runeStart(p.text, boundary)
	}
	rest := p.text[start:limit]
	if lineEnd := strings.IndexByte(rest, '\n'); lineEnd >= 0 {
		rest = rest[:lineEnd]
	}
	end = start + rowEnd(rest, max(p.width, 2))
	if end < len(p.text) && p.text[end] == '\n' {
		return end, end + 1
	}
	return end, end
}

// back is the start of the row that lies this many rows before an offset.
func (p *Pager) back(offset, rows int) int {
	for rows > 0 && offset > 0 {
		anchor := runeStart(p.text, (offset-1)/stride*stride)
		anchor += strings.LastIndexByte(p.text[anchor:offset-1], '\n') + 1
		var starts []int
		for at := anchor; at < offset; _, at = p.row(at) {
			starts = append(starts, at)
		}
		if rows <= len(starts) {
			return starts[len(starts)-rows]
		}
		offset, rows = anchor, rows-len(starts)
	}
	return offset
}

func (p *Pager) line(start, end int) Line {
	toneAt := func(i int) Tone {
		if i >= p.found && i < p.found+p.length {
			return WarnBadge
		}
		return p.tones[i]
	}
	var line Line
	for start < end {
		tone, stop := toneAt(start), start+1
		for stop < end && toneAt(stop) == tone {
			stop++
		}
		line = append(line, tone.trusted(p.text[start:stop])...)
		start = stop
	}
	return line
}
