package logs

import (
	"regexp"
	"slices"
	"strings"
)

// sense is what a word tells of an outcome.
type sense uint8

const (
	troubled sense = 1 << iota
	succeeding
	negating
	// closing words end the work on a message, well or badly.
	closing
	// ailing words may tell of a failure, in a line that has no word of trouble.
	ailing
)

var (
	troubleStems = []string{"error", "exception", "fail", "fatal", "panic", "critical", "severe", "timeout", "traceback", "outofmemory"}
	troubleWords = set(`err erro wrn ftl crit emergency timed cannot could couldn unable deadline refused denied rejected wrong warn warning`)
	// "Done" and "finished" are left out, as they are also logged after an error.
	successWords = set(`processed succeeded success successful successfully handled deleted acked acknowledged fulfilled ok`)
	closingWords = set(`done finished completed releasing released nack nacked nacking leaving requeued requeuing requeueing`)
)

func senseOf(word string) sense {
	if word = strings.ToLower(word); symptomWords[word] {
		return ailing | outcomeOf(word)
	}
	return outcomeOf(word)
}

func outcomeOf(word string) sense {
	switch {
	case troubleWords[word], strings.HasSuffix(word, "err"), strings.HasPrefix(word, "err"),
		slices.ContainsFunc(troubleStems, func(stem string) bool { return strings.Contains(word, stem) }):
		return troubled
	case successWords[word], successWords[word[strings.LastIndexAny(word, "_-")+1:]]:
		return succeeding
	case word == "not" || word == "false" || word == "never" || word == "already" || word == "retry" || word == "retrying":
		return negating
	case closingWords[word]:
		return closing
	}
	return 0
}

// senseCache spares most lines all further reading, at one look-up a word.
type senseCache [4096]struct {
	hash  uint64
	sense sense
}

func (c *senseCache) of(w word, text string) sense {
	entry := &c[short(w.hash)%uint32(len(c))]
	if entry.hash != w.hash {
		entry.hash, entry.sense = w.hash, senseOf(w.in(text))
	}
	return entry.sense
}

// mayFail reports a text with any word of trouble.
func mayFail(text string) bool {
	return slices.ContainsFunc(appendWords(nil, text), func(w word) bool { return senseOf(w.in(text))&troubled != 0 })
}

var (
	failureWords   = set(`fail failed failure error exception batchitemfailures unable cannot couldn refused denied`)
	failurePhrases = []string{"could not", "went wrong", "can't ", "timed out", "deadline exceeded"}
)

// harmless are the uses of such words that report no failure: a count of none, an event's name, the state of what was received.
var harmless = regexp.MustCompile(`\b(?:0|no|without) (?:fail|error)\w*|(?:fail|error)\w*(?:=|: )(?:0|false|none|null|nil|<nil>)(?:$|[\s,])|[a-z]\.(?:failed|failure)\b|\breceived .*(?:status|state|type)=\w+`)

// admitsFailure reports a sentence that says that something failed.
func admitsFailure(text string) bool {
	text = strings.ToLower(text[:min(len(text), 2048)])
	return hasFailureWord(text) && hasFailureWord(harmless.ReplaceAllString(text, " "))
}

var failureWarning = regexp.MustCompile(`(?i)\b(?:not (?:\w+ed|sent)\b|reject|declined|dropped|discard|abandon|giving up|invalid|will (?:be )?retr|retrying|nack|requeu|redeliver|threw|crashed|did not (?:complete|succeed|finish)|leaving .*on the queue)`)

// warnsOfFailure knows the milder words in which a warning says that a message was not handled.
func warnsOfFailure(text string) bool { return failureWarning.MatchString(text[:min(len(text), 2048)]) }

func hasFailureWord(text string) bool {
	return slices.ContainsFunc(failurePhrases, func(phrase string) bool { return strings.Contains(text, phrase) }) ||
		slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return r >= 0x80 || !inWord(byte(r)) }), func(word string) bool { return failureWords[word] })
}

var fillers = set(`a an the to of on in for up after while with was is be been has have will not could couldn t unable cannot this and it as id at from by when during
	error errors exception runtimeerror runtimeexception fail fails failed failure failures failing unhandled uncaught unexpected occurred invoke
	traceback most recent call last thrown threw raised panic panicked recovered caught encountered something went wrong problem
	process processing processed processor handle handling handled handler consume consuming consumer worker listener
	perform performing execute executing execution run running fulfil fulfill fulfilling sync syncing import importing
	message messages msg record records event batch item items order orders notification task job sqs sns queue dlq dead letter
	moving moved sending sent giving gave retry retrying retries retried attempt attempts again later redelivery redelivered leaving left ms
	max maximum exceeded exhausted reached reporting marking returning java lang system request messageid requestid one or more all
	null undefined none nil maxreceivecount times permanently finally moved becomes become visible redelivered requeued requeuing requeueing
	discarding discarded dropping removing transport nack nacked nacking deadletter deadlettered lettered lettering`)

// stockPhrases say what becomes of a message, in words that could otherwise be a reason.
var stockPhrases = strings.NewReplacer("visibility timeout", "", "not deleted", "", "not be deleted", "", "receive count", "", "retry limit", "",
	"too many times", "", "too many attempts", "", "too many retries", "", "no retries", "", "no attempts", "", "no more retries", "")

// isVague reports a text such as "failed to process invoice 12", which says that and not why.
func isVague(text string) bool {
	words := strings.FieldsFunc(stockPhrases.Replace(strings.ToLower(text)), func(r rune) bool { return r < 0x80 && !inWord(byte(r)) })
	nouns := 0
	for i, word := range words {
		isStatus := len(word) == 3 && '3' <= word[0] && word[0] <= '5' && isNumber(word) && (i+1 == len(words) || !units[words[i+1]])
		switch {
		case isStatus:
			return false
		case hasDigit(word), word == "-":
		case !slices.ContainsFunc(strings.Split(strings.ReplaceAll(word, "-", "_"), "_"), func(part string) bool { return !fillers[part] }):
		case i+1 < len(words) && looksGenerated(words[i+1]) && nouns < 2 && admitsFailure(text):
			nouns++ // It says what the ID is of.
		default:
			return false
		}
	}
	return true
}

// isOutOfAttempts knows the exceptions with which a framework gives up. The reason is in an earlier error.
func isOutOfAttempts(class string) bool {
	return containsAny(class, "MaxAttemptsExceeded", "MaxRetriesExceeded", "RetriesExhausted", "RetryExhausted", "ExhaustedRetry", "FullBatchFailure")
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// opening is the start of a record in lower case, short of any stack trace.
func opening(text string) string {
	text, _, _ = strings.Cut(firstLine(text[:min(len(text), 512)]), `\n`)
	return strings.ToLower(text)
}

// isSurvived reports a warning of something that the consumer got over.
func isSurvived(text string) bool {
	return containsAny(opening(text), "falling back", "using fallback", "using default", "using the default", "continuing", "ignoring", "(ignored)", "non-fatal", "deprecat")
}

var plumbing = regexp.MustCompile(`receive ?messages? (?:operation|failed)|(?:to|not|error|while) (?:receiv\w+ messages|poll(?:ing)?\b)|` +
	`(?:change|extend)\w* ?(?:the )?(?:message)? ?visibility|(?:flush|export|publish|push)\w* (?:the )?(?:metrics|traces|spans|telemetry)|(?:metrics?|trace|span|telemetry) (?:flush|export)|to (?:sentry|statsd|bugsnag|rollbar)\b|` +
	`(?:to|not|n't) (?:record|report|log|save|store|publish|send) (?:the )?(?:failure|error)\b`)

// isAside reports an error of the consumer's own plumbing, which is seldom why a message failed.
func isAside(text string) bool {
	text = opening(text)
	return containsAny(text, "receiv", "poll", "visibility", "flush", "export", "metrics", "sentry", "statsd", "bugsnag", "rollbar", " failure", "the error") && plumbing.MatchString(text)
}

// isExample reports a summary such as "3 failed: a, b, c; first error: boom".
func isExample(text string) bool {
	return containsAny(opening(text), "first error", "first_error", "firsterror", "last error", "last_error", "lasterror")
}
