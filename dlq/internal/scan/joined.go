package scan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/logs"
	"github.com/undlq/undlq/internal/advice"
	"github.com/undlq/undlq/internal/phrase"
)

// logNote is what the logs said about a message.
type logNote struct {
	Code     string `json:"code,omitempty"`
	Text     string `json:"text,omitempty"`
	JoinedOn string `json:"joined_on,omitempty"`
	// Newer means that the error is later than any that the message carries.
	Newer bool              `json:"newer,omitempty"`
	Lines []dlqtype.LogLine `json:"lines"`
}

func noteOf(finding logs.Finding) logNote {
	note := logNote{Code: finding.Code, Text: finding.Text, JoinedOn: finding.JoinedOn, Newer: finding.Newer}
	for i, line := range finding.Lines {
		note.Lines = append(note.Lines, dlqtype.LogLine{At: line.At, Source: line.Source, Text: line.Text, Decisive: i == finding.Decisive})
	}
	return note
}

func (n logNote) outranks(clue evidence.Clue) bool {
	return n.Code+n.Text != "" && (clue.YieldsToLogs() || (n.Newer && clue.IsError()))
}

func (n logNote) clue() evidence.Clue { return evidence.OfError(evidence.Logs, n.Code, n.Text) }

func (c *collector) applyFindings(ctx context.Context, joiner *logs.Joiner) (err error) {
	s := c.snapshot
	findings := joiner.Findings()
	c.mu.Lock()
	defer c.mu.Unlock()
	explained := 0
	for finding := range findings {
		if finding.Message >= len(s.rows) {
			break // The rest were not selected.
		}
		row, note := &s.rows[finding.Message], noteOf(finding)
		if row.Logs, err = s.writeNote(note); err != nil {
			return err
		}
		if finding.Decisive < 0 {
			continue
		}
		explained++
		if i := slices.IndexFunc(s.Logs, func(l dlqtype.LogSearch) bool { return l.Source == finding.Lines[finding.Decisive].Source }); i >= 0 {
			s.Logs[i].Matched++
		}
		if note.outranks(c.clues[row.Cause]) {
			row.Cause, row.Joined = c.intern(note.clue()), c.label(note.JoinedOn)
		}
	}
	var untied []logs.Error
	errorLines := 0
	for i := range s.Logs {
		count, own := joiner.Errors(s.Logs[i].Source)
		s.Logs[i].Errors, errorLines, untied = count, errorLines+count, append(untied, own...)
	}
	s.UntiedErrors, s.JoinAdvice = nil, ""
	unexplained := slices.ContainsFunc(s.rows, func(row indexRow) bool { return c.clues[row.Cause].YieldsToLogs() })
	if unexplained && slices.ContainsFunc(s.Logs, func(l dlqtype.LogSearch) bool { return l.Events > 0 }) {
		s.UntiedErrors, s.JoinAdvice = commonestErrors(untied), joinAdvice(ctx, joiner, errorLines, len(untied), explained)
	}
	c.trail = logTrail{}
	return nil
}

// commonestErrors groups errors as causes are grouped.
func commonestErrors(all []logs.Error) (commonest []dlqtype.Tally) {
	const shown, mostKinds = 5, 5000
	counts := map[evidence.Clue]int{}
	for _, e := range all {
		if clue := evidence.OfError(evidence.Logs, e.Code, e.Text); counts[clue] > 0 || len(counts) < mostKinds {
			counts[clue]++
		}
	}
	var clues []evidence.Clue
	var each []int
	for clue, count := range counts {
		clues, each = append(clues, clue), append(each, count)
	}
	causes, _ := evidence.Merge(clues, each)
	for _, cause := range causes[:min(len(causes), shown)] {
		commonest = append(commonest, dlqtype.Tally{Label: cause.Title, Count: cause.Count})
	}
	return commonest
}

// joinAdvice says what was read and what to try, for the messages that the logs did not explain.
func joinAdvice(ctx context.Context, joiner *logs.Joiner, errorLines, loose, explained int) string {
	var found string
	switch {
	case errorLines == 0:
		return "The logs have no error line. Check that they are the consumer's, and that they cover the time of the failures."
	case explained == 0 && loose > 0:
		found = fmt.Sprintf("The logs have %s; none names a message.", phrase.Count(errorLines, "error line"))
	case explained == 0:
		found = fmt.Sprintf("The logs have %s; none names one of these messages.", phrase.Count(errorLines, "error line"))
	case loose > 0:
		found = fmt.Sprintf("%s in the logs cannot be tied to a message.", phrase.Count(loose, "error"))
	default:
		return ""
	}
	untrusted, tried := joiner.Candidates()
	if untrusted != "" {
		return found + " " + advice.Join(untrusted).In(ctx)
	}
	if tried != "" {
		tried = " or " + tried
	}
	return fmt.Sprintf("%s %s, or have the consumer log the message ID%s with each error.", found, advice.Join("").In(ctx), tried)
}

// nameJoins says what each cause's messages were joined on, the commonest first.
func (s *Snapshot) nameJoins() {
	const shown = 3
	byCause := map[int32]map[string]int{}
	for i := range s.rows {
		if row := &s.rows[i]; row.Joined != 0 {
			if byCause[row.Cause] == nil {
				byCause[row.Cause] = map[string]int{}
			}
			byCause[row.Cause][s.labels[row.Joined]]++
		}
	}
	for cause, counts := range byCause {
		names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
		s.Causes[cause].JoinedOn = strings.Join(names[:min(len(names), shown)], "; ")
	}
}
