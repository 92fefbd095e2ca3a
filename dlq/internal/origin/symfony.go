package origin

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

func symfony(l *Letter, all attributes) {
	headers := all["X-Symfony-Messenger"].StringValue
	if headers == "" {
		return
	}
	l.noteLayer(Symfony)
	l.fact("Message type", all["type"].StringValue)
	parse(headers).ForEach(func(name, stamps gjson.Result) bool {
		if !strings.HasSuffix(name.Str, "ErrorDetailsStamp") {
			return true
		}
		if stamps.Type == gjson.String {
			stamps = parse(stamps.Str)
		}
		// Each failed attempt adds a stamp.
		if attempts := stamps.Array(); len(attempts) > 0 {
			last := attempts[len(attempts)-1]
			l.noteOrigin(Symfony)
			l.fail(Failure{Code: last.Get("exceptionClass").Str, Text: last.Get("exceptionMessage").Str, Evidence: InAttribute})
		}
		return false
	})
}

var (
	phpUnslash = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\0`, "\x00")
	phpMember  = regexp.MustCompile(`ErrorDetailsStamp\x00exception(Class|Message)";s:(\d{1,9}):"`)
)

// symfonySerialized reads the stamps that Symfony's default serializer leaves in the body.
func symfonySerialized(l *Letter) bool {
	if !strings.HasPrefix(l.Payload, "O:") || !strings.Contains(l.Payload, "ErrorDetailsStamp") {
		return false
	}
	text := phpUnslash.Replace(l.Payload)
	last := map[string]string{}
	for _, at := range phpMember.FindAllStringSubmatchIndex(text, -1) {
		if size, _ := strconv.Atoi(text[at[4]:at[5]]); size <= len(text)-at[1] {
			last[text[at[2]:at[3]]] = text[at[1] : at[1]+size]
		}
	}
	if len(last) == 0 {
		return false
	}
	l.noteOrigin(Symfony)
	l.fail(Failure{Code: last["Class"], Text: last["Message"], Evidence: InRecord})
	return true
}
