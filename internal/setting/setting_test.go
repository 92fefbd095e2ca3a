package setting

import (
	"reflect"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/dlqtype"
)

func TestEachFieldOfAPlanHasARowThatReadsBackWhatItWrites(t *testing.T) {
	p := plan{Source: "q", Snapshot: "s", Standing: true, Rules: []dlqtype.Rule{{}}, Only: dlqtype.Selection{Limit: 1}}
	for _, s := range All {
		var again plan
		if err := s.Set(&p, s.Sample()); err != nil {
			t.Errorf("%s: %v", s.Key, err)
		}
		if err := s.Set(&again, s.Get(&p)); err != nil || s.Get(&again) != s.Get(&p) {
			t.Errorf("%s: %q came back as %q: %v", s.Key, s.Get(&p), s.Get(&again), err)
		}
		if err := s.Set(&again, ""); err != nil || !reflect.ValueOf(again).IsZero() {
			t.Errorf("%s: the empty text left %+v: %v", s.Key, again, err)
		}
	}
	for field, value := range reflect.ValueOf(p).Fields() {
		if value.IsZero() {
			t.Errorf("no row sets Plan.%s", field.Name)
		}
	}
}

func TestMaxBounces(t *testing.T) {
	for text, want := range map[string]int{"0": 1, "1": 1, "7": 7, "Never": -1, "-1": 3, "some": 3} {
		p := plan{MaxBounces: 3}
		if err := ByKey("max_bounces").Set(&p, text); p.MaxBounces != want || (err != nil) != (want == 3) {
			t.Errorf("%q gave %d, %v", text, p.MaxBounces, err)
		}
	}
}

func TestOnlyUsefulSettingsApply(t *testing.T) {
	const queue = "arn:aws:sqs:us-east-1:1:q"
	for want, p := range map[string]plan{
		"keep archive_to":                                       {Source: queue, Rules: []dlqtype.Rule{{Action: dlqtype.Archive}}},
		"keep archive_to sse sse_kms_key_id":                    {Source: queue, Rules: []dlqtype.Rule{{Action: dlqtype.Archive, To: "s3://b"}}},
		"dedupe_by rate canary watch max_bounces in_doubt keep": {Source: queue, Rules: []dlqtype.Rule{{Action: dlqtype.Redrive}}},
		"dedupe_by on_conflict dedupe_attribute rate canary watch max_bounces in_doubt allow_reorder keep": {
			Source: queue + ".fifo", DedupeBy: ".", Rules: []dlqtype.Rule{{Action: dlqtype.Redrive}},
		},
	} {
		var keys []string
		for _, s := range All {
			if s.Label != "" && s.Applies(&proposal{Plan: p, Exact: true}) {
				keys = append(keys, s.Key)
			}
		}
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
