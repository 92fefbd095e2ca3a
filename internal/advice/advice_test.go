package advice

import (
	"errors"
	"strings"
	"testing"
)

func TestAProblemNamesAFlagOrASetting(t *testing.T) {
	problem := Problemf(AllowReorder, "%s is not FIFO", "orders")
	if got, want := Text(t.Context(), problem), "orders is not FIFO; pass --allow-reorder to accept that"; got != want || problem.Error() != want {
		t.Errorf("on the command line: %q, want %q", got, want)
	}
	if got := Text(ForScreen(t.Context()), problem); strings.Contains(got, "--") || !strings.Contains(got, "Allow reordering") {
		t.Errorf("in the TUI: %q", got)
	}
	if got := Text(ForScreen(t.Context()), errors.New("plain")); got != "plain" {
		t.Errorf("an error with no step: %q", got)
	}
}
