package ui

import (
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// Bytes writes a size.
func Bytes(n int) string { return humanize.IBytes(uint64(n)) }

// Bar shows how much of a total is done. It is full only when all is.
func Bar(tone Tone, done, total, width int) Line {
	filled := 0
	if total > 0 {
		filled = min(done, total) * width / total
	}
	return Cat(tone.repeat("━", filled), Faint.repeat("─", width-filled))
}

var levels = []string{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}

// Spark draws values, from zero to their peak, in this many cells. Zero is faint,
// and anything above it is a step higher, so that the two differ without colour.
func Spark[N int | float64](tone Tone, values []N, width int) Line {
	if len(values) == 0 || width <= 0 {
		return nil
	}
	return Chart(tone, values, width, 1)[0]
}

// Trend is a Spark for a level, such as a depth. It shows the change, as a level
// drawn from zero would be a wall. A change of under a fifth is drawn smaller.
func Trend(tone Tone, values []float64, width int) Line {
	if len(values) == 0 {
		return nil
	}
	low, peak := slices.Min(values), slices.Max(values)
	var line Line
	for i := range width {
		value := values[(len(values)-1)*i/max(width-1, 1)]
		if value > 0 {
			line = append(line, tone.repeat(levels[2+int(math.Round(4*(value-low)/max(peak-low, peak/5)))], 1)...)
		} else {
			line = append(line, Faint.repeat(levels[1], 1)...)
		}
	}
	return line
}

// Chart is a Spark of several rows.
func Chart[N int | float64](tone Tone, values []N, width, height int) []Line {
	cells := make([]float64, width)
	for i := range cells {
		from := i * len(values) / width
		share := values[from:max((i+1)*len(values)/width, from+1)]
		for _, value := range share {
			cells[i] += float64(value) / float64(len(share))
		}
	}
	peak, lines := slices.Max(cells), make([]Line, height)
	for _, cell := range cells {
		// The top stays free, to keep clear of the row above.
		cellTone, eighths := Faint, 1
		if cell > 0 {
			cellTone, eighths = tone, 1+int(math.Ceil(cell/peak*float64(8*height-3)))
		}
		for row := range lines {
			level := min(max(eighths-8*(height-1-row), 0), 8)
			lines[row] = append(lines[row], cellTone.repeat(levels[level], 1)...)
		}
	}
	return lines
}

var spinnerFrames = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// SpinnerStep is how often a Spinner changes.
const SpinnerStep = 100 * time.Millisecond

// Spinner says that something is under way.
func Spinner(text string) Line {
	frame := time.Now().UnixNano() / int64(SpinnerStep) % int64(len(spinnerFrames))
	return Cat(Accent.S(string(spinnerFrames[frame])+" "), Plain.S(text))
}

// Tabs shows names with the current one picked out, also without colour.
func Tabs(names []string, current int) Line {
	tabs := make([]Line, len(names))
	for i, name := range names {
		tabs[i] = Dim.S(name)
		if i == current {
			tabs[i] = Title.S("[" + name + "]")
		}
	}
	return Join(Gap(2), tabs...)
}
