package cli

import (
	"strings"
	"testing"

	"github.com/undlq/undlq/internal/sandbox"
)

func TestPurgeDeleteAndDropPointToArchive(t *testing.T) {
	sb := sandbox.New()
	t.Cleanup(sb.Close)
	sh := newShell(t, sb.Config())
	for line, want := range map[string]string{
		"purge":                         "`undlq archive QUEUE`",
		"delete orders-dlq":             "`undlq archive orders-dlq`",
		"drop orders-dlq --cause 3fa9c": "`undlq archive orders-dlq`",
		"purge orders-dlq --yes":        "`undlq archive orders-dlq`",
	} {
		if got := sh.run(exitUsage, strings.Fields(line)...).stderr; !strings.Contains(got, want) {
			t.Errorf("%s printed %s", line, got)
		}
	}
}

func TestShortReportSaysHowFarARunGot(t *testing.T) {
	sb := sandbox.New()
	t.Cleanup(sb.Close)
	_, dead := sb.CreatePair("orders")
	errors := []string{"timed out", "timed out", "<!channel> `bad` card", "quota exceeded", "access denied", "disk full"}
	dead.SeedN(len(errors), func(i int) sandbox.Message {
		return sandbox.Message{Body: "{}", Attributes: sandbox.Text("ErrorMessage", errors[i])}
	})
	sh := newShell(t, sb.Config())
	sh.run(exitOK, "archive", "orders-dlq", "--yes", "--to", t.TempDir(), "--incident", "INC-1")
	got := sh.run(exitOK, "report", "--short").stdout
	for _, want := range []string{"Dead letters, `INC-1` on `orders-dlq`: finished.\n6 messages: 6 archived.\n- `timed out`: 2 archived\n", "- 2 in 2 smaller causes\nRun `"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
	if asJSON := sh.run(exitOK, "report", "--short", "--json").stdout; !strings.Contains(asJSON, `"text":"Dead letters`) {
		t.Errorf("--json printed %s", asJSON)
	}
}
