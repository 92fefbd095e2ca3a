package scan

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/stored"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/awsx"
)

// LogGroups lists the log groups of a source's region, with the likeliest to be its consumer's first.
// If the listing fails partway, it returns what it has together with the error.
func LogGroups(ctx context.Context, ws *workspace.Workspace, source string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTime)
	defer cancel()
	var region string
	var queues []string
	if !stored.IsStored(source) {
		queue, err := ws.Clients.Queue(ctx, source)
		if err != nil {
			return nil, err
		}
		// Without its sources, the queue's own name has to do.
		sources, _ := ws.Wiring.SourceQueues(ctx, queue)
		region, queues = queue.Region, append(slices.Clip(sources), queue.ARN)
	}
	words := nameWords(queues)
	likely, err := groupsNamed(ctx, ws, region, words)
	if err != nil {
		return likely, err
	}
	const mostGroups = 500
	others, err := ws.Wiring.LogGroups(ctx, region, "", mostGroups)
	return rankGroups(slices.Concat(likely, others), words), err
}

// groupsNamed lists the groups that hold one of the words, best first.
func groupsNamed(ctx context.Context, ws *workspace.Workspace, region string, words []string) (groups []string, err error) {
	const mostWords, groupsPerWord = 3, 100
	for _, word := range words[:min(len(words), mostWords)] {
		var found []string
		found, err = ws.Wiring.LogGroups(ctx, region, word, groupsPerWord)
		groups = append(groups, found...)
		if err != nil {
			break
		}
	}
	return slices.DeleteFunc(rankGroups(groups, words), func(group string) bool { return likeness(group, words) <= 0 }), err
}

// guessGroups names a few groups that may be the consumer's, for a scan that needs logs and found none.
// It is advice, so a failure is not reported.
func (c *collector) guessGroups(ctx context.Context) {
	s := c.snapshot
	if c.queue == nil || c.earlier != nil || len(s.Logs) > 0 || !slices.ContainsFunc(s.Causes, func(cause dlqtype.Cause) bool { return cause.Guess }) {
		return
	}
	const mostGuesses = 3
	ctx, cancel := context.WithTimeout(ctx, lookUpTime/2)
	defer cancel()
	groups, _ := groupsNamed(ctx, c.ws, c.queue.Region, nameWords(append(slices.Clip(c.trail.queues), c.queue.ARN)))
	if len(groups) > 0 {
		s.groupGuesses = "; by its name, the group may be " + strings.Join(groups[:min(len(groups), mostGuesses)], " or ")
	}
}

var (
	nameWord  = regexp.MustCompile(`[A-Z]?[a-z]{3,}|[A-Z]{3,}`)
	stockWord = regexp.MustCompile(`(?i)^(dlq|dead|letters?|deadletter|queue|fifo|sqs|sns|errors?|failed|stack)$`)
	stageWord = regexp.MustCompile(`(?i)^(prod|production|staging|stage|dev|test)$`)
	// AWS's own services write these.
	serviceGroup = regexp.MustCompile(`(?i)^/aws/(rds|codebuild|apigateway|vpc|events|vendedlogs|ecs/containerinsights|lambda-insights)|^(sns/|RDSOS|API-Gateway|aws-)|cloudtrail`)
)

// nameWords returns the telling words of the queues' names, without a plural's ending. Stages come last.
func nameWords(queues []string) (words []string) {
	var stages []string
	for _, arn := range queues {
		for _, word := range nameWord.FindAllString(awsx.Name(arn), -1) {
			switch stem := strings.TrimSuffix(word, "s"); {
			case stockWord.MatchString(word), slices.Contains(words, stem):
			case stageWord.MatchString(word):
				stages = append(stages, word)
			default:
				words = append(words, stem)
			}
		}
	}
	return append(words, slices.Compact(stages)...)
}

// likeness is above zero for a group that shares a word with the queue, other than its stage.
func likeness(group string, words []string) (score int) {
	const perWord = 8
	bonus := 0
	for _, word := range words {
		switch {
		case !strings.Contains(strings.ToLower(group), strings.ToLower(word)):
		case stageWord.MatchString(word):
			bonus += 4
		default:
			score += perWord
		}
	}
	if consumingWord.MatchString(group) {
		bonus += 2
	} else if frontWord.MatchString(group) {
		bonus--
	}
	switch {
	case serviceGroup.MatchString(group):
		return -2 * perWord
	case score == 0:
		return bonus - perWord
	}
	return score + bonus
}

func rankGroups(groups, words []string) []string {
	scores := map[string]int{}
	for _, group := range groups {
		scores[group] = likeness(group, words)
	}
	return slices.Compact(slices.SortedFunc(slices.Values(groups), func(a, b string) int {
		return cmp.Or(scores[b]-scores[a], len(a)-len(b), strings.Compare(a, b))
	}))
}
