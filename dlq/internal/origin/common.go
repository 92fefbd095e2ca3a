package origin

import "strings"

// The names under which applications report an error, best first. They match
// in any case, with any separators, and after an "x-".
var (
	codeNames = []string{"errortype", "exceptiontype", "exceptionclass", "exceptionname", "errorcode", "errorclass",
		"errorname", "deliveryfailurecode", "failurecode", "failuretype", "exceptioncode"}
	textNames = []string{"errormessage", "exceptionmessage", "deliveryfailuremessage", "deliveryfailurereason",
		"failuremessage", "failurereason", "errorreason", "errordescription", "errordetail", "errordetails", "errormsg",
		"errortext", "deadletterreason", "dlqreason", "lasterror", "error", "exception"}
	stackNames = []string{"stacktrace", "exceptionstacktrace", "errorstacktrace", "errorstack", "traceback"}
)

func commonErrors(l *Letter, all attributes) {
	if l.Failure != nil {
		return
	}
	code, text, stack := bestAttribute{names: codeNames}, bestAttribute{names: textNames}, bestAttribute{names: stackNames}
	for name, a := range all {
		var buffer [32]byte
		if plain := plainName(buffer[:0], name); len(plain) > 0 && !isBlankError(a.StringValue) {
			code.offer(plain, name, a.StringValue)
			text.offer(plain, name, a.StringValue)
			stack.offer(plain, name, a.StringValue)
		}
	}
	if code.value == "" && strings.Contains(text.value, `"errorMessage"`) {
		l.fail(functionError(parse(text.value), InAttribute))
	}
	l.fail(Failure{Code: code.value, Text: text.value, Stack: stack.value, Evidence: InAttribute})
}

// isBlankError covers 200, which Lambda reports for exceptions and timeouts alike.
func isBlankError(value string) bool {
	switch strings.TrimSpace(value) {
	case "", "200", "0", "null", "None", "none", "false", "true":
		return true
	}
	return false
}

// plainName appends the lower-case letters of a name that could be on the lists.
func plainName(plain []byte, name string) []byte {
	if len(name) > cap(plain) {
		return nil
	}
	if len(name) > 2 && name[0]|0x20 == 'x' && name[1] == '-' {
		name = name[2:]
	}
	for _, c := range []byte(name) {
		if c != '-' && c != '_' && c != '.' {
			plain = append(plain, c|0x20)
		}
	}
	return plain
}

// A bestAttribute keeps the best attribute offered, whatever the order of the offers.
type bestAttribute struct {
	names       []string
	rank        int
	name, value string
}

func (c *bestAttribute) offer(plain []byte, name, value string) {
	for rank, known := range c.names {
		if known == string(plain) && (c.name == "" || rank < c.rank || rank == c.rank && name < c.name) {
			c.rank, c.name, c.value = rank, name, value
		}
	}
}
