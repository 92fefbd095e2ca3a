package logsource

import (
	"regexp"
	"strings"
	"time"
)

// A collector puts a prefix before each line that a consumer writes. With the prefix
// left on, the lines of a stack trace would not be indented, and pods could not be told apart.
type collector struct {
	// recognise is tried on the first lines only, as cut is much faster.
	recognise *regexp.Regexp
	cut       func(line string) (stream, stamp, text string)
}

const stampPattern = `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`

const zonePattern = `(Z|[+-]\d\d:\d\d)`

var collectors = []collector{
	// aws logs tail
	{regexp.MustCompile(`^` + stampPattern + `(\.\d{6})?\+00:00 (\S*/\S+|\S*[a-z]\S* ` + ownStart + `)`), func(line string) (stream, stamp, text string) {
		stamp, line, _ = strings.Cut(line, " ")
		stream, text, _ = strings.Cut(line, " ")
		return stream, stamp, text
	}},
	// A Kubernetes node's own files
	{regexp.MustCompile(`^` + stampPattern + `\.\d+` + zonePattern + ` std(out|err) [FP]( |$)`), func(line string) (stream, stamp, text string) {
		stamp, line, _ = strings.Cut(line, " ")
		return "", stamp, line[min(len(line), len("stdout F ")):]
	}},
	// kubectl logs --prefix
	{regexp.MustCompile(`^\[pod/\S+\]( |$)`), func(line string) (stream, stamp, text string) {
		if !strings.HasPrefix(line, "[pod/") {
			return "", "", line
		}
		stream, text, _ = strings.Cut(line, " ")
		return stream, "", text
	}},
	// journalctl, syslog and Heroku
	{syslogPrefix, func(line string) (stream, stamp, text string) {
		parts := syslogPrefix.FindStringSubmatch(line[:min(len(line), 256)])
		if parts == nil {
			return "", "", line
		}
		// rsyslog writes a tab as #011.
		return parts[2], parts[1], strings.Replace(line[len(parts[0]):], "#011", "\t", 1)
	}},
	// docker compose logs, and pm2 logs
	{regexp.MustCompile(`^([a-zA-Z][\w.-]*[-_]\d+|\d+\|[\w.-]+) +\|( |$)`), func(line string) (stream, stamp, text string) {
		stream, text, found := strings.Cut(line, " |")
		if stream = strings.TrimRight(stream, " "); !found || strings.Contains(stream, " ") {
			return "", "", line
		}
		return stream, "", strings.TrimPrefix(text, " ")
	}},
	// kubectl logs --timestamps and docker logs --timestamps, which give nanoseconds, and CloudWatch's export to S3
	{regexp.MustCompile(`^` + stampPattern + `(\.\d{9}` + zonePattern + `( ?$| [^ ]|  +[^ A-Z])|(\.\d+)?` + zonePattern + ` ` + ownStart + `)`), func(line string) (stream, stamp, text string) {
		stamp, text, _ = strings.Cut(line, " ")
		return "", stamp, text
	}},
}

// syslogPrefix asks for a host with a digit, a dot or a hyphen, as a logger puts its level in the same place.
var syslogPrefix = regexp.MustCompile(`^(?:[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d|(` + stampPattern + `(?:\.\d+)?(?:Z|[+-]\d\d:\d\d))|` + stampPattern + `[+-]\d{4}) ` +
	`([a-z][\w]*[\d.-][\w.-]* [\w.-]+\[\d+\]|(?:app|heroku)\[[\w.-]+\]):(?: |$)`)

// ownStart is how a whole line begins, which shows that the time before it is not the logger's.
const ownStart = `(\{"|\[?\d{4}-\d\d-\d\d|START RequestId|Traceback \(|\s+(at |File "))`

// collectorsOf finds the prefixes of a file's lines, outermost first.
func collectorsOf(head string) (found []collector) {
	const sampleLines = 50
	lines := strings.SplitN(Plain(head), "\n", sampleLines+1)
	lines = lines[:min(len(lines), sampleLines)]
	for _, c := range collectors {
		marked, recognised := 0, false
		for _, line := range lines {
			recognised = recognised || c.recognise.MatchString(line[:min(len(line), 256)])
			if _, _, _, ok := c.strip(line); ok {
				marked++
			}
		}
		// Only the first line of an event has a prefix, but one line in a file proves nothing.
		if !recognised || marked*10 < len(lines) {
			continue
		}
		for i := range lines {
			_, _, lines[i], _ = c.strip(lines[i])
		}
		found = append(found, c)
	}
	return found
}

// strip leaves a line without the prefix as it is.
func (c collector) strip(line string) (stream string, at time.Time, text string, ok bool) {
	stream, stamp, text := c.cut(line)
	if stamp == "" {
		if stream == "" || line[0] == ' ' {
			return "", at, line, false
		}
		return stream, at, text, true
	}
	if len(stamp) < len("2006-01-02T15:04:05Z") || stamp[10] != 'T' {
		return "", at, line, false
	}
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		return "", at, line, false
	}
	return stream, at.UTC(), text, true
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Plain removes a terminal's colours, and the non-breaking spaces of Lambda's traces or of a log copied from a web page.
func Plain(text string) string {
	if strings.IndexByte(text, '\x1b') >= 0 {
		text = colours.ReplaceAllString(text, "")
	}
	return strings.ReplaceAll(text, "\u00a0", " ")
}

func (f *fileReader) readLines() error {
	f.text = strings.TrimLeft(f.text, "\x00")
	prefixes, event := collectorsOf(f.text), Event{Source: f.name}
	for f.text != "" || !f.ended {
		line, rest, whole := strings.Cut(f.text, "\n")
		if !whole && !f.ended && len(line) < maxEventBytes {
			if err := f.fill(); err != nil {
				return err
			}
			continue
		}
		f.text, event.Text = rest, Plain(line)
		// A line without a prefix goes on with the event before it.
		for _, c := range prefixes {
			if stream, at, text, ok := c.strip(event.Text); ok {
				if event.Text = text; stream != "" {
					event.Stream = stream
				}
				if !at.IsZero() {
					event.At = at
				}
			}
		}
		if f.Events > 0 || strings.TrimSpace(line) != "" {
			event.Index = f.Events
			f.count(line)
			f.sink.Add(event)
		}
	}
	return nil
}
