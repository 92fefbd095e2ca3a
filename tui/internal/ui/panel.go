package ui

// Panel is a box with text in its borders.
type Panel struct {
	// Title and Aside sit in the top border, left and right. Foot sits at the bottom right.
	Title, Aside, Foot Line
	Focused            bool
}

// Inside is the room within a panel of this size.
func Inside(width, height int) (int, int) { return width - 4, height - 2 }

// Draw puts the body in a box of exactly this size.
func (p Panel) Draw(body []Line, width, height int) []Line {
	if height < 2 {
		return Block(nil, width, height)
	}
	edge := Faint
	if p.Focused {
		edge = Accent
	}
	lines := make([]Line, 0, height)
	lines = append(lines, border(edge, "╭", "╮", p.Title, p.Aside, width))
	left, right := edge.trusted("│ "), edge.trusted(" │")
	for _, line := range Block(body, width-4, height-2) {
		lines = append(lines, Cat(left, line, right))
	}
	return append(lines, border(edge, "╰", "╯", nil, p.Foot, width))
}

func border(edge Tone, open, shut string, left, right Line, width int) Line {
	padded := func(l Line, room int) Line {
		if len(l) == 0 || room < 6 {
			return nil
		}
		return Cat(Gap(1), l.Clip(room-2), Gap(1))
	}
	room := width - 4
	// The aside may take up to half from a long title.
	left = padded(left, room-min(right.Width()+3, room/2)*min(len(right), 1))
	right = padded(right, room-left.Width()-1)
	return Cat(edge.trusted(open+"─"), left, edge.repeat("─", room-left.Width()-right.Width()), right, edge.trusted("─"+shut))
}

// Block clips and pads lines to exactly this size.
func Block(lines []Line, width, height int) []Line {
	block := make([]Line, max(height, 0))
	for i := range block {
		if i < len(lines) {
			block[i] = lines[i].Fit(width)
		} else {
			block[i] = Gap(width)
		}
	}
	return block
}

// Columns sets two blocks of the same height side by side.
func Columns(left, right []Line) []Line {
	joined := make([]Line, len(left))
	for i := range joined {
		joined[i] = Cat(left[i], right[i])
	}
	return joined
}

// Centre puts lines in the middle of a block.
func Centre(lines []Line, width, height int) []Line {
	centred := make([]Line, max((height-len(lines))/2, 0), max(height, len(lines)))
	for _, line := range lines {
		centred = append(centred, Cat(Gap((width-line.Width())/2), line))
	}
	return Block(centred, width, height)
}

// Overlay fades a block and lays a smaller one over its middle.
func Overlay(under, over []Line) []Line {
	lines := make([]Line, len(under))
	top := max((len(under)-len(over))/2, 0)
	for i, line := range under {
		lines[i] = line.In(Faint)
		if i < top || i-top >= len(over) {
			continue
		}
		width, cover := line.Width(), over[i-top]
		start := max((width-cover.Width())/2, 0)
		left, _ := lines[i].split(start)
		hidden, right := lines[i].split(start + cover.Width())
		if hidden.Width() < start+cover.Width() {
			// The cover's edge falls in the middle of a wide character.
			_, right = right.split(2)
		}
		lines[i] = Cat(left.Fit(start), cover, right.FitRight(width-start-cover.Width()))
	}
	return lines
}
