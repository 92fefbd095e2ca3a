package logs

import (
	"slices"
	"strings"
)

type level uint8

const (
	unlevelled level = iota
	routine
	warning
	severe
)

var levels = map[string]level{
	"TRACE": routine, "DEBUG": routine, "INFO": routine, "INF": routine, "INFORMATION": routine, "NOTICE": routine,
	"WARN": warning, "WARNING": warning, "WRN": warning,
	"ERROR": severe, "ERR": severe, "FATAL": severe, "CRITICAL": severe, "SEVERE": severe, "PANIC": severe, "FAIL": severe,
	"LOG": routine, "VERBOSE": routine, "DBG": routine, "DBUG": routine, "ERRO": severe, "FTL": severe, "CRIT": severe, "EMERGENCY": severe,
}

func levelOf(line string) level {
	found, _ := levelIn(line)
	return found
}

// levelIn finds a level among a line's first words, and where it ends: in capitals, or in any case if it is set off.
func levelIn(line string) (level, int) {
	line = line[:min(len(line), headerBytes)]
	if end := strings.IndexAny(line, "\n{"); end >= 0 {
		line = line[:end]
	}
	if isGlog(line) {
		return glogLevels[line[0]], len("E0102")
	}
	var buffer [24]word
	words := appendWords(buffer[:0], line)
	for i, w := range words {
		name, before, after := w.in(line), line[:w.start], line[w.end:]
		if len(name) < 3 || len(name) > len("INFORMATION") || w.has != letters {
			continue
		}
		leads := i == 0 || (i <= 8 && words[i-1].has&digits != 0 && !slices.ContainsFunc(words[:i], func(w word) bool { return w.has == letters }))
		if strings.HasSuffix(strings.TrimRight(before, `'"`), "level=") || strings.HasSuffix(before, "[") || strings.HasPrefix(after, "\t") ||
			(leads && strings.HasPrefix(after, ":") && name != "Error") {
			name = strings.ToUpper(name)
		}
		if found := levels[name]; found != unlevelled {
			return found, int(w.end)
		}
	}
	if hasCross(line) {
		return severe, 0
	}
	return unlevelled, 0
}

// hasCross knows the signs that some print in place of a level.
func hasCross(line string) bool {
	line = line[:min(len(line), headerBytes/2)]
	return (strings.IndexByte(line, 0xe2) >= 0 || strings.IndexByte(line, 0xf0) >= 0) && strings.ContainsAny(line, "❌✗✘✖💥")
}

var glogLevels = [256]level{'I': routine, 'W': warning, 'E': severe, 'F': severe}

// isGlog knows the "E0102 15:04:05" of glog and klog.
func isGlog(line string) bool {
	return len(line) > len("E0102 15:04:05") && glogLevels[line[0]] != unlevelled && line[5] == ' ' && line[8] == ':' && isNumber(line[1:5])
}
