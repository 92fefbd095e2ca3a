package logs

import (
	"slices"
	"strings"
)

// sense is what a word tells of an outcome.
type sense uint8

const (
	troubled sense = 1 << iota
	succeeding
	negating
)

var (
	troubleStems = []string{"error", "exception", "fail", "fatal", "panic", "critical", "severe", "timeout", "traceback", "outofmemory"}
	troubleWords = set(`err erro ftl crit emergency timed cannot could couldn unable deadline refused denied rejected warn warning`)
	// "Done" and "finished" are left out, as they are also logged after an error.
	successWords = set(`processed succeeded success successful successfully handled deleted acked acknowledged fulfilled ok`)
)

func senseOf(word string) sense {
	switch word = strings.ToLower(word); {
	case troubleWords[word], strings.HasSuffix(word, "err"), strings.HasPrefix(word, "err"),
		slices.ContainsFunc(troubleStems, func(stem string) bool { return strings.Contains(word, stem) }):
		return troubled
	case successWords[word], successWords[word[strings.LastIndexAny(word, "_-")+1:]]:
		return succeeding
	case word == "not" || word == "false" || word == "never" || word == "already" || word == "retry" || word == "retrying":
		return negating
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
	return slices.ContainsFunc(appendWords(nil, text), func(w word) bool { return senseOf(w.in(text)) == troubled })
}

var (
	failureWords   = set(`fail failed failure error unable cannot couldn refused denied`)
	failurePhrases = []string{"could not", "timed out", "deadline exceeded"}
)

// admitsFailure reports a sentence that says that something failed.
func admitsFailure(text string) bool {
	text = strings.ToLower(text[:min(len(text), 2048)])
	return slices.ContainsFunc(failurePhrases, func(phrase string) bool { return strings.Contains(text, phrase) }) ||
		slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return r >= 0x80 || !inWord(byte(r)) }), func(word string) bool { return failureWords[word] })
}

var fillers = set(`a an the to of on in for up after while with was is be been has have will not could couldn t unable cannot this and it as id at from by when during
	error errors exception runtimeerror runtimeexception fail fails failed failure failures failing unhandled uncaught unexpected occurred occured invoke
	traceback most recent call last thrown threw raised caught encountered something went wrong problem
	process processing processed processor handle handling handled handler consume consuming consumer worker listener
	perform performing execute executing execution run running fulfil fulfill fulfilling sync syncing import importing
	message messages msg record records event batch item items order orders notification task job sqs sns queue dlq dead letter
	moving moved sending sent giving gave retry retrying retries retried attempt attempts again later redelivery redelivered leaving left ms
	max maximum exceeded exhausted reached reporting marking returning java lang system request messageid requestid one or more all`)

// isVague reports a text such as "failed to process invoice 12", which says that and not why.
func isVague(text string) bool {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r < 0x80 && !inWord(byte(r)) })
	nouns := 0
	for i, word := range words {
		isStatus := len(word) == 3 && (word[0] == '4' || word[0] == '5') && isNumber(word) && (i+1 == len(words) || !units[words[i+1]])
		switch {
		case isStatus:
			return false
		case hasDigit(word), word == "-":
		case !slices.ContainsFunc(strings.Split(word, "_"), func(part string) bool { return !fillers[part] }):
		case i+1 < len(words) && looksGenerated(words[i+1]) && nouns < 2 && admitsFailure(text):
			nouns++ // It says what the ID is of.
		default:
			return false
		}
	}
	return true
}
