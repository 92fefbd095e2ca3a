package logs

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	// extras are what a logger adds to its words: a payload, or fields.
	extras    = regexp.MustCompile(`[{\[]["'{\s].*|\b[\w.]+=\S*`)
	clauseEnd = regexp.MustCompile(`[,;:.] | - `)
	// fate says what becomes of a message, or introduces its body.
	fate = regexp.MustCompile(`^(?:(?:giving|gave) up|leaving|returning|releasing|requeu\w+|nack\w*|skipping|(?:message )?(?:left|stays|remains|will be (?:retried|redelivered))|will retry|retrying)\b|` +
		`^(?:(?:the|raw|original|offending|failed|sqs|message) )*(?:body|payload|message|record|event)(?: (?:was|is))?$|` +
		`\b(?:message|record|job|event) \S+ (?:will be|is being|was) (?:retried|redelivered|requeued)(?: \([^)]*\))?$|\bbatchitemfailures?\b|^[\w-]+(?:[.\\][\w-]+)+$`)
	// tally counts a batch's outcomes.
	tally = regexp.MustCompile(`^(?:batch (?:complete|done|finished|result|summary)\w*|(?:\d+(?: of \d+|/\d+)? (?:\w+ )?(?:succeeded|ok|processed|failed|failures?|errors?) ?(?:and )?)+)$`)
	// outcome says what could not be done, in a few words.
	outcome = regexp.MustCompile(`^(?:(?:\S+ ){1,4}(?:failed|aborted|rejected|crashed|panicked)(?: (?:for|on|after)(?: \S+){1,3})?|` +
		`(?:failed to|unable to|could ?n[o']t|cannot|error (?:while )?\w+ing)(?: \S+){1,5}|(?:\S+ ){1,3}(?:could not be|not) (?:processed|handled|completed|sent|delivered))$`)
)

// strengthOf grades an error in the logger's own words by its most telling clause.
func strengthOf(text string) strength {
	const longestSummary = 4096
	if isVague(text) {
		return vague
	}
	text = strings.ToLower(text[:min(len(text), longestSummary)])
	if strings.ContainsAny(text, "{[=") {
		// A field such as "status=503" is a reason.
		if slices.ContainsFunc(extras.FindAllString(text, -1), reasonField.MatchString) {
			return worded
		}
		text = extras.ReplaceAllString(text, "")
	}
	most := none
	for _, clause := range clauseEnd.Split(text, -1) {
		switch clause = strings.Trim(clause, " :.!"); {
		case clause == "":
		case isVague(clause), fate.MatchString(clause), tally.MatchString(clause):
			most = max(most, vague)
		case outcome.MatchString(clause):
			most = summary
		default:
			return worded
		}
	}
	// With no words of the logger's, the data is the error.
	return cmp.Or(most, worded)
}

var reasonField = regexp.MustCompile(`\b(?:status|code|reason|cause|errors?|err)["']?[=:]`)
