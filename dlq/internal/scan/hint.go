package scan

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/shape"
)

// unavailable is said of a service. Of a seat or a dish, it says nothing about a retry.
const unavailable = `(service|server|backend|upstream|host|endpoint|database|db|api|gateway|provider|cluster|broker|storage|cache|code|status)\W*(is |was )?(currently )?unavailable|` +
	`(?-i:\bUNAVAILABLE)`

// errorPatterns are tried in order on a cause's title, so the specific come before the general.
var errorPatterns = []struct {
	pattern *regexp.Regexp
	hint    dlqtype.Hint
	reason  string
}{
	{ignoreCase(`keyerror|attributeerror|nullpointer|nullreference|nil pointer|cannot (read|destructure) propert|of undefined|has no attribute|keynotfound|undefined (method|array key|index)|member function .* on null`),
		dlqtype.HintPoison, "the consumer needs a field that these messages lack"},
	// These quote columns and tables, whose names may be any of the words below.
	{ignoreCase(`duplicate (entry|key)|unique(violation| constraint)`),
		dlqtype.HintPoison, "the messages conflict with data that is already there"},
	{ignoreCase(`violates .*constraint|constraint ?(violation|fail)|cannot be null|(data|value) too long|invalid input syntax|required field|(forbidden|illegal) char|` +
		`integrityviolation|would be truncated|is not a function|cannot be cast|no handler for|invalid (timeout|deadline)|is not a number|forbidden (state |status )?transition`),
		dlqtype.HintPoison, "the consumer rejects what is in these messages"},
	{ignoreCase(`recordnotfound|modelnotfound|entitynotfound|\.doesnotexist`),
		dlqtype.HintPoison, "the messages refer to something that does not exist"},
	{ignoreCase(`throttl|rate.?(limit|exceeded)|too.?many.?(requests|connections|clients)|\b429\b|slow.?down|throughput|concurrent.?invocation|quota(s|\b|exceeded)|resource.?limit`),
		dlqtype.HintTransient, "the consumer was throttled; redrive at a low rate"},
	{ignoreCase(`out.?of.?memory|memoryerror|signal: killed`),
		dlqtype.HintUnknown, "the consumer ran out of memory; these messages may or may not be the cause"},
	{ignoreCase(`unexpected token.*<(html|!doctype)`),
		dlqtype.HintUnknown, "the consumer got a web page in place of JSON, perhaps from a service that was failing"},
	{ignoreCase(`task timed out|sandbox\.?timed.?out|^timedout`),
		dlqtype.HintTransient, "the function timed out; if these messages time out again, raise its timeout"},
	{ignoreCase(`access.?denied|permission|not authorized|unauthori[sz]ed|forbidden|\b40[13]\b|expired.?token|assume.?role|\bkms|no_resource|resourcenotfound|nonexistentqueue|importmodule|modulenotfound|x509|certificate.?(verif|has expired|signed)|self.signed|authentication|invalid (password|credentials)`),
		dlqtype.HintTransient, "permissions or settings: fix these first (see the doctor), then redrive"},
	{ignoreCase(`validation|zoderror|schema|json\w*(exception|error)|unmarshal|deseriali[sz]|malformed|unrecogni[sz]ed.?(field|property)|mismatchedinput|invalid_json|unexpected (token|end)|numberformat|is required|\bmust (be|not|have)`),
		dlqtype.HintPoison, "the consumer rejects what is in these messages"},
	{ignoreCase(`time.?out|timed.?out|deadline|execution expired|task was cancell?ed|eventage|\b408\b`),
		dlqtype.HintTransient, "a timeout, so a retry can succeed"},
	{ignoreCase(`connect(ion|ing|ed|\b|exception|error)|\be(conn|pipe\b|notfound\b)|broken ?pipe|socket|unreachable|no such host|unknown ?host|\bhost not found|` +
		`communications? link|server has gone away|conn closed|(cannot|can't|could ?n[o']t) reach|transport-level|eai_again|\bdns($|[^-])|network.?(error|exception|is|fail)|fetch failed|\b(get|post|put|patch|delete|read|dial)\b.*: eof$`),
		dlqtype.HintTransient, "a connection failed, so a retry can succeed"},
	// A bank's refusal often ends in "try again later".
	{ignoreCase(`(card|payment|charge|transaction).?(was |is |has been )?declined|insufficient.?funds`),
		dlqtype.HintUnknown, "a payment was refused; a retry may fail until the payer acts"},
	// The 550s are a mail server's final refusals.
	{ignoreCase(`\b5[0-46-9]\d\b|` + unavailable + `|bad gateway|internal.?(server|error|failure)|overload|temporar(ily|y (fail|error|problem))|try again (later|shortly|in |after)|circuit|deadlock|could not serialize|\block\b|database is locked|another (transaction|process)|transactionconflict|optimistic.?lock|version.?conflict|no space left|rejected.?execution`),
		dlqtype.HintTransient, "a service that the consumer calls was failing"},
	{ignoreCase(`not.?found|no.?such|no rows|does ?n.t exist|doesnotexist|unknown \w|\b4(04|10)\b`),
		dlqtype.HintPoison, "the messages refer to something that does not exist"},
	{ignoreCase(`duplicate|already exists|unique|constraint|conflict|conditionalcheck|\b409\b`),
		dlqtype.HintPoison, "the messages conflict with data that is already there"},
	{ignoreCase(`invalid|illegal|typeerror|valueerror|syntaxerror|indexerror|out of (range|bounds)|outofrange|classcast|\bcast|\bformat|argument|pars(e|ing)|decod|unsupported|required|missing|too (large|long|big)|by zero|\b4\d\d\b`),
		dlqtype.HintPoison, "the consumer rejects what is in these messages"},
}

func ignoreCase(pattern string) *regexp.Regexp { return regexp.MustCompile("(?i)" + pattern) }

// setHint gives cause i its hint. The signatures are those of the largest causes' samples.
func (s *Snapshot) setHint(i int, anyJSON bool, signatures []string) {
	cause := &s.Causes[i]
	cause.Hint, cause.HintReason = dlqtype.HintUnknown, "the error does not say whether it will happen again"
	switch cause.Evidence {
	case dlqtype.EvidenceExpression:
		cause.HintReason = "grouped by an expression, not by error"
	case dlqtype.EvidenceShape:
		cause.HintReason = "no error was found for these messages" + s.similarCause(i, signatures)
	case dlqtype.EvidencePayload:
		cause.Hint, cause.HintReason = hintForDefect(cause, anyJSON)
	default:
		if hint, reason, known := hintForError(cause.Code, cause.Title); known {
			cause.Hint, cause.HintReason = hint, reason
		}
	}
	if cause.Evidence == dlqtype.EvidenceTrial && cause.Code == dlqtype.CodePassed {
		cause.Hint, cause.HintReason = dlqtype.HintTransient, passedReason
	} else if len(cause.Sources) == 1 && cause.Sources[0].Label == string(origin.BusSubscriber) {
		cause.Hint, cause.HintReason = dlqtype.HintPoison, "these records do not hold the events; replay the events in EventBridge, then archive the records"
	} else if cause.Lapped == cause.Count {
		cause.Hint, cause.HintReason = dlqtype.HintPoison, fmt.Sprintf("each has come back %d times or more; archive them", dlqtype.ArchiveAtLaps)
	}
}

// stockWords are what a framework says of any failure: what becomes of the message, and how often it was tried.
var stockWords = ignoreCase(`visibility.?time.?out|(will|to) (be )?(retr(y|ied)|try again|tried again)[^:;.)]*|retrying[^:;.)]*|` +
	`too many (attempts|retries|times)|(attempted too many times or run too long\. )?the job may have (previously )?timed out|` +
	`(retry|retries|attempts?|receive count) (limit|quota) (exceeded|reached)`)

// quoted is the query, URL, name or bound that an error quotes. A column may be called "timeout", and a limit may be 500.
var quoted = regexp.MustCompile(`\(Connection: \w+, .*|[(\[]SQL: .*|\bhttps?://[^\s"]*|\bfield: \w+$|(\w) ["'][\w.\\-]+["']| [a-z_]+(?:\.[a-z_]+)+$|(limit|maximum|than) (?:of |is )?\d+`)

const faultWords = `(connect(ion|ing|ed)?|socket|timeout|deadline|permission|authentication|quota|throughput|lock|circuit|overload)`

var faultWord = ignoreCase(faultWords)

// namesThing finds a word for a passing fault that names something in the message, such as a bank connection or a door's lock.
var namesThing = ignoreCase(`\b(unknown|unsupported|nested) ` + faultWords + `\b|\bno overload\b|\bdeadline (has |had )?passed|` +
	`\b` + faultWords + `(notfound| (id$|type|tier|plan|account|flight)\b| <id> (is |was |does )?not (found|exist|registered))`)

// aboutAttempts marks the part of a chain that a retry loop wrote.
var aboutAttempts = ignoreCase(`\battempts?\b|\bretr(y|ies)\b|redeliver|reappear`)

var badInput = ignoreCase(`argument(error|exception)|valueerror|formatexception|validation`)

// hintForError goes by the root of a chain such as "cannot connect: bad config: invalid port". An exception's text is read whole, as its class is the root.
func hintForError(code, title string) (hint dlqtype.Hint, reason string, known bool) {
	title = quoted.ReplaceAllString(stockWords.ReplaceAllString(title, ""), "$1$2")
	title = namesThing.ReplaceAllStringFunc(title, func(words string) string { return faultWord.ReplaceAllString(words, "thing") })
	for start := len(title); start > 0; {
		end := start
		if start = max(strings.LastIndex(title[:start], ": "), 0); code != "" && code != "Error" && code != "Exception" {
			start = 0
		}
		if end < len(title) && aboutAttempts.MatchString(title[start:end]) {
			break
		}
		for _, p := range errorPatterns {
			if !p.pattern.MatchString(title[start:]) {
				continue
			}
			if p.hint == dlqtype.HintTransient && badInput.MatchString(code) {
				return dlqtype.HintUnknown, "the error's class blames the input, but its words suggest a passing fault", true
			}
			return p.hint, p.reason, true
		}
	}
	return "", "", false
}

func hintForDefect(cause *dlqtype.Cause, anyJSON bool) (dlqtype.Hint, string) {
	switch {
	case cause.Code == "NotJSON" && !anyJSON:
		cause.Guess = true
		return dlqtype.HintUnknown, "no message here is JSON, so the consumer may not expect JSON"
	case cause.Code == "PayloadDenied":
		return dlqtype.HintUnknown, "you have no permission to read the payload, but the consumer may have"
	}
	return dlqtype.HintPoison, "the payload will be the same next time"
}

// similarCause names a cause that has a known error and the same payload shape as cause i, if there is exactly one.
func (s *Snapshot) similarCause(i int, signatures []string) string {
	if i >= len(signatures) {
		return ""
	}
	fits := shape.Fits(s.rules[i].Required, s.rules[i].All)
	var alike []*dlqtype.Cause
	for other, signature := range signatures {
		if !s.Causes[other].Guess && signature != "" && fits(signature) {
			alike = append(alike, &s.Causes[other])
		}
	}
	if len(alike) != 1 {
		return ""
	}
	return fmt.Sprintf("; they have the same fields as cause %s (%s)", alike[0].ID, startOf(alike[0].Title, 60))
}
