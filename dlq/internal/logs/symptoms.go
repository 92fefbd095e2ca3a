package logs

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// A line with no level, or a routine one, may tell of a failure in none of the usual words. It is taken for no more than a warning.

var (
	// symptomWords let a line be read at all. Each of the patterns below needs one of them, or a word of trouble.
	symptomWords = set(`leaving requeue requeued requeuing requeueing nack nacked nacking retry retrying skipping skipped dropping dropped giving gave
		aborted aborting recovered crashed died threw raised oops nope bad invalid malformed corrupt unexpected unknown unsupported missing required
		found such exist range reset pipe many large long deadlock violates unavailable unreachable unauthorized forbidden throttled insufficient exceeded
		econnrefused econnreset etimedout enotfound undefined false dlq can acking acknowledging`)
	// setback is what the consumer says before the reason.
	setback = regexp.MustCompile(`(?i)\b(?:leaving|requeu\w+|nack\w*|retry(?:ing)?|skipp(?:ing|ed)|dropp(?:ing|ed)|(?:giving|gave) up|abort(?:ed|ing)|` +
		`not ack\w+|nope|recovered|crashed|died|threw|raised|rejected|oops|bad|invalid|malformed)\b`)
	// symptom is what libraries and servers say.
	symptom = regexp.MustCompile(`(?i)\b(?:invalid|malformed|corrupt|unexpected|unknown \w|unsupported|missing \w|is required|not found|no such|does not exist|out of range|` +
		`connection reset|broken pipe|too (?:many|large|long)|deadlock|violates|unavailable|unreachable|unauthorized|forbidden|throttled|insufficient|exceeded|` +
		`bad (?:gateway|request)|e(?:conn|timedout|notfound)|of undefined|\w+ timeout$|(?:returned|status|http|responded|answered|got) [45]\d\d\b)`)
	reasonStart = regexp.MustCompile(`: | -+>? | => `)
	// harmlessReason is why a healthy message is skipped.
	harmlessReason = regexp.MustCompile(`(?i)\b(?:already|duplicate (?:message|event|delivery)|nothing to|up to date|unchanged)\b`)
	statusWords    = set(`returned status http HTTP responded answered got`)
)

func isArrival(text string) bool {
	return containsAny(strings.ToLower(text), "receiv", "incoming", "start")
}

// isBadStatus knows the number in "returned 503".
func (s *scanner) isBadStatus(i int) bool {
	text := s.words[i].in(s.text)
	return len(text) == 3 && (text[0] == '4' || text[0] == '5') && i > 0 && statusWords[s.words[i-1].in(s.text)]
}

func (s *scanner) noteAilment(i int) {
	s.senses |= ailing
	for at := max(i-1, 0); at < min(i+2, len(s.words)); at++ {
		if w := s.words[at]; w.has&digits == 0 || w.end-w.start <= 3 {
			s.ailments = mix(s.ailments, w.hash)
		}
	}
}

// readFailure spares the reading of lines with no word of trouble, and of a statement whose words have often proved harmless, as "errors=0" does.
func (j *Joiner) readFailure(event Event, m *marks) failure {
	const enoughReadings = 50
	if strings.Contains(event.Text, "\n") {
		return failureOf(event)
	}
	statement := mix(mix(m.ailments, uint64(m.template)), uint64(len(j.words)))
	if m.senses&(ailing|troubled) == 0 || j.harmless[statement] >= enoughReadings {
		return failure{}
	}
	f := failureOf(event)
	if f.strength != none {
		j.harmless[statement] = math.MinInt
	} else if len(j.harmless) < maxLabels {
		j.harmless[statement]++
	}
	return f
}

// onlyQuotes reports a line below ERROR whose reason is in the payloads' own words, as when a message tells of a failed delivery.
func (x *index) onlyQuotes(f *failure) bool {
	if f.level == severe || f.code != "" {
		return false
	}
	_, reason, found := cutLast(f.text, ": ")
	if !found {
		reason = f.text
	}
	words := slices.DeleteFunc(tokensOf(reason), hasDigit)
	return len(words) >= 2 && strings.Contains(reason, " ") && !slices.ContainsFunc(words, func(word string) bool { return !x.payloadTokens[word] })
}

// quietFailure reads a line of the form "what happened: why".
func quietFailure(line string, at level) failure {
	line = line[:min(len(line), 2048)]
	mark := reasonStart.FindStringIndex(line)
	if mark == nil || strings.Contains(line[:mark[0]], "{") {
		return failure{}
	}
	lead, why := line[:mark[0]], strings.TrimSpace(line[mark[1]:])
	if open := strings.LastIndex(lead, " ("); open >= 0 && !strings.Contains(lead[open:], ")") && strings.HasSuffix(line, ")") {
		lead, why = lead[:open], line[open+len(" ("):len(line)-1] // The mark is inside the reason.
	}
	words, _, _ := strings.Cut(why, "{")
	setBack, ails := setback.MatchString(lead) || admitsFailure(lead), symptom.MatchString(words) || admitsFailure(words)
	if (at == routine && (!setBack || !ails)) || (!setBack && !ails) || (!ails && harmlessReason.MatchString(line)) {
		return failure{}
	}
	if !setBack {
		why = line
	}
	f := described(why)
	if f.level, f.quiet = warning, true; f.strength <= vague {
		return failure{}
	}
	return f
}
