package logs

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// Most exceptions say what is wrong on their first line. A validator's first
// line is a heading, and the field that it rejects comes below.

var pydanticHeading = regexp.MustCompile(`\d+ validation errors? for \S+$`)

func isHeading(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasSuffix(line, ": [") || (strings.HasSuffix(line, ":") && containsAny(line, "Error:", "Exception:") && !strings.HasSuffix(line, traceback)) ||
		(strings.Contains(line, " validation error") && pydanticHeading.MatchString(line))
}

// withDetails returns the first line and, if it is a heading, those up to the frames.
func withDetails(lines []string) string {
	const maxDetails = 64
	end := 1
	if isHeading(lines[0]) {
		for end < min(len(lines), maxDetails) && !isFrame(strings.TrimSpace(lines[end])) && !strings.HasSuffix(lines[end], traceback) {
			end++
		}
	}
	return strings.TrimSpace(strings.Join(lines[:end], "\n"))
}

var pydanticDetail = regexp.MustCompile(`\n([\w.-]+(?: -> [\w.-]+)*)\n +(.*?)(?m: [\[(]type=.*)?(?m:$)`)

// withFields cuts Zod's or Pydantic's report down to its fields and their faults, as the rest quotes the payload.
func withFields(text string) string {
	if strings.HasPrefix(text, "[") {
		return cmp.Or(faultsIn(gjson.Parse(text)), text)
	}
	heading, _, found := strings.Cut(text, "\n")
	if !found || !pydanticHeading.MatchString(heading) {
		return text
	}
	for _, detail := range pydanticDetail.FindAllStringSubmatch(text, -1) {
		heading += "; field " + detail[1] + ": " + detail[2]
	}
	return heading
}

// faultsIn reads the list in which Zod, Joi, Ajv or Pydantic gives each field's fault. It is empty for any other list.
func faultsIn(issues gjson.Result) string {
	var faults []string
	issues.ForEach(func(_, issue gjson.Result) bool {
		path, why := firstOf(issue, "path", "loc", "instancePath", "field"), firstOf(issue, "message", "msg")
		if !path.Exists() || why.Str == "" {
			return false
		}
		var names []string
		for _, name := range path.Array() {
			if name.Type == gjson.String {
				names = append(names, name.Str)
			}
		}
		faults = append(faults, "field "+cmp.Or(strings.Join(names, "."), "root")+": "+why.Str)
		return len(faults) < maxCauses
	})
	return strings.Join(faults, "; ")
}

func firstOf(object gjson.Result, names ...string) (value gjson.Result) {
	for _, name := range names {
		if value = object.Get(name); value.Exists() {
			break
		}
	}
	return value
}
