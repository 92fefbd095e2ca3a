package main

import (
	"fmt"
	"html"
	"image/color"
	"maps"
	"slices"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
)

// Sizes in pixels.
const (
	cellWidth, cellHeight = 9, 20
	baseline              = 15
	margin                = 14
)

type frame struct {
	terminal *vt.Emulator
	seconds  float64
}

type picture struct {
	columns, rows int
	ink, paper    string
	frames        []frame
}

// svg defines each distinct row once, as most stay the same from frame to frame.
func (p picture) svg() string {
	var total, start float64
	for _, f := range p.frames {
		total += f.seconds
	}
	var style, rows, frames strings.Builder
	ids := map[string]int{}
	for i, f := range p.frames {
		fmt.Fprintf(&frames, `<g id="f%d">`, i)
		for y := range p.rows {
			row := p.row(f.terminal, y)
			if _, known := ids[row]; !known {
				ids[row] = len(ids)
				fmt.Fprintf(&rows, "<g id=\"r%d\">%s</g>\n", ids[row], row)
			}
			fmt.Fprintf(&frames, `<use href="#r%d" y="%d"/>`, ids[row], y*cellHeight)
		}
		frames.WriteString("</g>\n")
		if len(p.frames) > 1 {
			fmt.Fprintf(&style, "#f%[1]d{opacity:%[2]d;animation:f%[1]d %[3]gs step-end infinite}", i, 1-min(i, 1), total)
			fmt.Fprintf(&style, "@keyframes f%d{0%%{opacity:0}%.2f%%{opacity:1}%.2f%%{opacity:0}}\n", i, 100*start/total, 100*(start+f.seconds)/total)
		}
		start += f.seconds
	}
	width, height := p.columns*cellWidth+2*margin, p.rows*cellHeight+2*margin
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d">
<style>text{font:15px "DejaVu Sans Mono",Menlo,Consolas,monospace;white-space:pre}.b{font-weight:bold}path{fill:none}
%[3]s@media (prefers-reduced-motion){g{animation:none!important}}</style>
<defs>
%[4]s</defs>
<rect width="100%%" height="100%%" rx="10" fill="%[5]s"/>
<g transform="translate(%[6]d %[6]d)" xml:space="preserve">
%[7]s</g>
</svg>
`, width, height, style.String(), rows.String(), p.paper, margin, frames.String())
}

type look struct {
	ink, paper  string
	bold, faint bool
}

func (p picture) lookOf(cell *uv.Cell) look {
	hex := func(c color.Color, unset string) string {
		if c == nil {
			return unset
		}
		r, g, b, _ := c.RGBA()
		return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
	}
	attrs := cell.Style.Attrs
	l := look{hex(cell.Style.Fg, p.ink), hex(cell.Style.Bg, p.paper), attrs&uv.AttrBold != 0, attrs&uv.AttrFaint != 0}
	if attrs&uv.AttrReverse != 0 {
		l.ink, l.paper = l.paper, l.ink
	}
	if l.faint {
		l.ink += "99"
	}
	return l
}

// strokes draws box characters as paths from a cell's top left, as no font's glyphs are sure to join up.
var strokes = map[string]string{
	"│": "m4.5 0v20", "╭": "m4.5 20v-5q0 -4.5 4.5 -4.5", "╮": "m4.5 20v-5q0 -4.5 -4.5 -4.5",
	"╰": "m4.5 0v6q0 4.5 4.5 4.5", "╯": "m4.5 0v6q0 4.5 -4.5 4.5", "├": "m4.5 0v20m0 -9.5h4.5", "└": "m4.5 0v10.5h4.5",
}

const blocks = "▁▂▃▄▅▆▇█"

// row draws runs of cells that look alike. Each run is stretched to its cells, whatever the viewer's font.
func (p picture) row(terminal *vt.Emulator, y int) string {
	var under, over strings.Builder
	paths := map[string]string{}
	for x := 0; x < p.columns; {
		first := terminal.CellAt(x, y)
		l, text, left := p.lookOf(first), first.Content, x*cellWidth
		for x += max(first.Width, 1); x < p.columns; x++ {
			next := terminal.CellAt(x, y)
			plain := len(first.Content) == 1 && len(next.Content) == 1
			if p.lookOf(next) != l || !plain && (next.Content != first.Content || !strings.Contains("─━"+blocks, first.Content)) {
				break
			}
			text += next.Content
		}
		width := x*cellWidth - left
		if l.paper != p.paper {
			fmt.Fprintf(&under, `<rect x="%d" width="%d" height="%d" fill="%s" shape-rendering="crispEdges"/>`, left, width, cellHeight, l.paper)
		}
		switch glyph := first.Content; {
		case strings.TrimSpace(text) == "":
		case glyph == "─":
			paths[l.ink] += fmt.Sprintf("M%d 10.5h%d", left, width)
		case strokes[glyph] != "":
			paths[l.ink] += fmt.Sprintf("M%d 0%s", left, strokes[glyph])
		case glyph == "━":
			fmt.Fprintf(&over, `<rect x="%d" y="9" width="%d" height="3" fill="%s"/>`, left, width, l.ink)
		case strings.Contains(blocks, glyph):
			tall := float64(strings.Index(blocks, glyph)/len(glyph)+1) * cellHeight / 8
			fmt.Fprintf(&over, `<rect x="%d" y="%g" width="%d" height="%g" fill="%s" shape-rendering="crispEdges"/>`, left, cellHeight-tall, width, tall, l.ink)
		default:
			over.WriteString(textRun(text, left, width, l))
		}
	}
	for _, ink := range slices.Sorted(maps.Keys(paths)) {
		fmt.Fprintf(&over, `<path d="%s" stroke="%s"/>`, paths[ink], ink)
	}
	return under.String() + over.String()
}

func textRun(text string, left, width int, l look) string {
	indent := len(text) - len(strings.TrimLeft(text, " "))
	trimmed := strings.Trim(text, " ")
	left, width = left+indent*cellWidth, width-(len(text)-len(trimmed))*cellWidth
	class := ""
	if l.bold {
		class = ` class="b"`
	}
	return fmt.Sprintf(`<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`,
		left, baseline, width, l.ink, class, strings.ReplaceAll(html.EscapeString(trimmed), "  ", "\u00a0\u00a0"))
}
