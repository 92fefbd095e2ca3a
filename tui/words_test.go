package tui

import (
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq"
)

func TestChecksNameSettingsAndNotFlags(t *testing.T) {
	s := sheet{width: 200}
	s.checks([]dlq.Check{{Status: dlq.CheckWarning, Summary: "archive that one, or pass --allow-reorder. Use `undlq redrive q --to r`"}}, dlq.CheckWarning)
	if got := s.lines[0].String(); !strings.HasSuffix(got, "or set Allow reordering in the plan. Use `undlq redrive q --to r`") {
		t.Error(got)
	}
}
