package scan

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/wiring"
)

// lookUpTime bounds each look-up that a scan can do without.
const lookUpTime = 10 * time.Second

// containerLogs finds the log groups of the ECS services that consume the queues.
func (c *collector) containerLogs(ctx context.Context, queues []string) (sources []logSource, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTime)
	defer cancel()
	// A queue and its dead-letter queue are in one region.
	containers, err := c.ws.Wiring.Containers(ctx, c.queue.Region)
	var consumers []wiring.Container
	for _, arn := range queues {
		consumers = append(consumers, consumersOf(awsx.Name(arn), c.queue.Name, containers)...)
	}
	for _, consumer := range consumers {
		source := logSource{name: consumer.LogGroup, region: cmp.Or(consumer.LogRegion, c.queue.Region), optional: true}
		sharing := slices.DeleteFunc(slices.Clone(containers), func(other wiring.Container) bool {
			return other.LogGroup != consumer.LogGroup || other.StreamPrefix == consumer.StreamPrefix
		})
		// Another service's error about the same order is not the consumer's.
		if len(sharing) > 0 && !slices.ContainsFunc(consumers, func(other wiring.Container) bool {
			return other.LogGroup == consumer.LogGroup && other.StreamPrefix != consumer.StreamPrefix
		}) {
			source.streamPrefix = consumer.StreamPrefix
		}
		sources = append(sources, source)
	}
	return sources, err
}

var (
	consumingWord = regexp.MustCompile(`(?i)worker|consum|listen|process|handler|subscriber|poller|(^|_)(in|input|inbound|source)(_|$)`)
	producingWord = regexp.MustCompile(`(?i)produc(er|e_)|publish|sender|(^|_)(out|output|outbound|target|dest|destination)(_|$)`)
	frontWord     = regexp.MustCompile(`(?i)(^|[^a-z])(api|web|frontend|gateway)([^a-z]|$)`)
	queueSetting  = regexp.MustCompile(`(?i)queue|sqs|^-q$`)
)

// consumersOf picks among the containers that name a queue. Its producers name it too, so only those most like a consumer are taken.
func consumersOf(queue, deadLetterQueue string, containers []wiring.Container) (best []wiring.Container) {
	bestScore := 0
	for _, container := range containers {
		setting, named := settingThatNames(container, queue)
		names := container.Service + " " + container.Name
		if !named || container.LogGroup == "" || producingWord.MatchString(setting) || producingWord.MatchString(names) {
			continue
		}
		score := 2
		if _, both := settingThatNames(container, deadLetterQueue); both || consumingWord.MatchString(setting) || consumingWord.MatchString(names+" "+strings.Join(container.Command, " ")) {
			score = 3
		} else if frontWord.MatchString(names) {
			score = 1
		}
		if score > bestScore {
			best, bestScore = nil, score
		}
		if score == bestScore {
			best = append(best, container)
		}
	}
	return best
}

// settingThatNames finds the variable or the flag that has the queue's URL or ARN. A bare name counts only in a setting about queues.
func settingThatNames(container wiring.Container, queue string) (setting string, found bool) {
	names := func(setting, value string) bool {
		return slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ,;"'[]{}?`, r) }), func(word string) bool {
			address := strings.HasSuffix(word, ":"+queue) && strings.Contains(word, ":sqs:")
			if url, isURL := strings.CutSuffix(strings.TrimSuffix(word, "/"), "/"+queue); isURL {
				address = queueURLStart.MatchString(url)
			}
			return address || (word == queue && queueSetting.MatchString(setting))
		})
	}
	for name, value := range container.Environment {
		if names(name, value) && (!found || producingWord.MatchString(setting) || consumingWord.MatchString(name)) {
			setting, found = name, true
		}
	}
	words := strings.Fields(strings.ReplaceAll(strings.Join(container.Command, " "), "=", " "))
	for i := 1; i < len(words) && !found; i++ {
		if names(words[i-1], words[i]) {
			setting, found = words[i-1], true
		}
	}
	return setting, found
}

// queueURLStart is a queue's URL without its name.
var queueURLStart = regexp.MustCompile(`https?://\S+/\d{12}$`)
