package origin

import (
	"regexp"
	"slices"
	"strings"
)

// FaultAttributes returns patterns for the attributes in which a framework or an application
// recorded a failure. Sent on, they would pass for the cause of the message's next failure.
// NServiceBus and Symfony are left out: their one attribute also holds headers that the consumer needs.
func FaultAttributes(all attributes) (patterns []string) {
	for name, a := range all {
		var buffer [32]byte
		plain := string(plainName(buffer[:0], name))
		switch {
		case strings.HasPrefix(name, "MT-Fault-"):
			patterns = append(patterns, "MT-Fault-*")
		case strings.HasSuffix(name, "_poisoned") && all["reason_poisoned"].StringValue != "":
			patterns = append(patterns, "*_poisoned")
		case name == "MT-Reason":
			patterns = append(patterns, name)
		case isBlankError(a.StringValue):
		case slices.Contains(codeNames, plain), slices.Contains(textNames, plain), slices.Contains(stackNames, plain):
			patterns = append(patterns, name)
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

var queueName = regexp.MustCompile(`^[\w-]{1,80}(\.fifo)?$`)

// NamedQueue is the name of the queue in which a framework says that the message failed, or empty.
// Anyone can write it, so it is fit only for a suggestion.
func (l *Letter) NamedQueue() string {
	for _, fact := range l.Facts {
		if fact.Name == "Input address" || fact.Name == "Failed in" {
			address, _, _ := strings.Cut(fact.Value, "?")
			if name := address[strings.LastIndexAny(address, "/:")+1:]; queueName.MatchString(name) {
				return name
			} else if name = strings.ReplaceAll(name, ".", "-"); l.Kind == NServiceBus && queueName.MatchString(name) {
				return name // NServiceBus spells an endpoint's dots so in its queue's name.
			}
		}
	}
	return ""
}
