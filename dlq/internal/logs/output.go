package logs

import (
	"slices"
	"strings"
)

// ErrorIn finds the error in what a handler printed over one message: the
// last exception, else the last line that tells of a failure.
func ErrorIn(output string) (code, text string, found bool) {
	const maxLines = 500
	lines := strings.Split(lineBreaks.Replace(output), "\n")
	lines = lines[max(len(lines)-maxLines, 0):]
	for _, trace := range slices.Backward(splitTraces(lines)) {
		if f, ok := stackException(trace); ok {
			return f.code, f.text, true
		}
	}
	var best failure
	for _, line := range slices.Backward(lines) {
		if f := failureIn(line); f.strength > best.strength {
			best = f
		}
	}
	return best.code, best.text, best.strength > none
}

// splitTraces cuts lines after each stack trace, so that an exception that was logged and survived does not hide a later one.
func splitTraces(lines []string) (parts []string) {
	start, afterFrames := 0, false
	for i, line := range lines {
		if trimmed := strings.TrimSpace(line); isFrame(trimmed) {
			afterFrames = true
		} else if afterFrames && trimmed != "" && !indented(line) && causeLead(trimmed) == "" {
			parts, start, afterFrames = append(parts, strings.Join(lines[start:i], "\n")), i, false
		}
	}
	return append(parts, strings.Join(lines[start:], "\n"))
}
