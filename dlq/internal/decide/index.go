package decide

import (
	"iter"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/plans"
)

// ruleIndex spares each message a try at every rule of a long plan. Its lists hold rule numbers, in order.
type ruleIndex struct {
	byID, byCause map[string][]int
	// others name neither IDs nor causes, and so can select any message.
	others []int
	// limited means that some selection has a limit. open has the rules that act and name no IDs.
	limited bool
	open    []*rule
	// byEvidence means that some selection goes by why a message failed.
	byEvidence bool
}

func (j *Job) indexRules() {
	index := ruleIndex{byID: map[string][]int{}, byCause: map[string][]int{}}
	index.limited = j.anySelection(func(s dlqtype.Selection) bool { return s.Limit > 0 })
	index.byEvidence = j.anySelection(func(s dlqtype.Selection) bool { return len(s.Causes) > 0 || plans.ByEvidence(s) })
	for i, r := range j.Rules {
		lists, keys := index.byID, r.Select.IDs
		if len(keys) == 0 {
			lists, keys = index.byCause, r.Select.Causes
			if r.Action != dlqtype.Leave {
				index.open = append(index.open, r)
			}
		}
		if len(keys) == 0 {
			index.others = append(index.others, i)
		}
		for _, key := range keys {
			if list := lists[key]; len(list) == 0 || list[len(list)-1] != i {
				lists[key] = append(list, i)
			}
		}
	}
	j.index = index
}

// candidates yields, in order, the rules that could select a letter.
func (j *Job) candidates(letter *origin.Letter) iter.Seq[int] {
	return func(yield func(int) bool) {
		lists := [3][]int{j.index.others, j.index.byID[letter.Message.ID]}
		if len(j.index.byCause) > 0 {
			cause, _ := j.Snapshot.CauseOf(letter)
			lists[2] = j.index.byCause[cause]
		}
		for {
			first := -1
			for n, list := range lists {
				if len(list) > 0 && (first < 0 || list[0] < lists[first][0]) {
					first = n
				}
			}
			if first < 0 || !yield(lists[first][0]) {
				return
			}
			lists[first] = lists[first][1:]
		}
	}
}

// Bounded reports that no message but the named ones can still be selected.
func (j *Job) Bounded() bool {
	return j.Exact || j.only.full() || len(j.only.Select.IDs) > 0 || !slices.ContainsFunc(j.index.open, func(r *rule) bool { return !r.full() })
}
