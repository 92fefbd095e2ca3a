package ui

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

// awkwardText mixes what breaks layouts: wide and combining characters, controls and broken UTF-8.
var awkwardText = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"a", "word ", " ", "注", "文🙂", "e\u0301", "\x1b[31m", "\x1b]0;x\a", "\u009b", "\n", "\t", "\xff", "\u202e", `"k":`}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 60).Draw(t, "pieces"), "")
})

var styleCodes = regexp.MustCompile("\x1b\\[[0-9;]*m")

func texts(lines []Line) []string {
	all := make([]string, len(lines))
	for i, line := range lines {
		all[i] = line.String()
	}
	return all
}

func TestPanelsHaveTheirExactSizeAndNoControlCharacters(t *testing.T) {
	theme := NewTheme(Dark)
	rapid.Check(t, func(t *rapid.T) {
		text := func(name string) Line { return Warn.S(awkwardText.Draw(t, name)) }
		width, height := rapid.IntRange(20, 90).Draw(t, "width"), rapid.IntRange(3, 8).Draw(t, "height")
		input := NewInput(awkwardText.Draw(t, "input"), "")
		under := Panel{Title: text("title"), Aside: text("aside"), Foot: text("foot")}.
			Draw([]Line{text("row"), JSON(awkwardText.Draw(t, "json")), input.Draw(width - 4)}, width, height)
		over := Panel{}.Draw(nil, rapid.IntRange(6, width).Draw(t, "cover"), 3)
		for _, frame := range [][]Line{under, Overlay(under, over)} {
			rows := strings.Split(styleCodes.ReplaceAllString(theme.Render(frame), ""), "\n")
			if len(rows) != height {
				t.Fatalf("%d rows, want %d", len(rows), height)
			}
			for _, row := range rows {
				if ansi.StringWidthWc(row) != width || strings.ContainsAny(row, "\x1b\a\t\u009b\u202e") {
					t.Fatalf("row %q is not %d cells of plain text", row, width)
				}
			}
		}
	})
}

func TestWrapKeepsEveryCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := Cat(Good.S(awkwardText.Draw(t, "first")), Bad.S(awkwardText.Draw(t, "second")))
		width := rapid.IntRange(2, 40).Draw(t, "width")
		wrapped := line.Wrap(width)
		for _, row := range wrapped {
			if row.Width() > width {
				t.Fatalf("%q is wider than %d", row, width)
			}
		}
		squeeze := strings.NewReplacer(" ", "").Replace
		if got := strings.Join(texts(wrapped), ""); squeeze(got) != squeeze(line.String()) {
			t.Fatalf("got %q, want %q", got, line)
		}
	})
}

func TestPagerShowsEveryRowGoingDownAndUp(t *testing.T) {
	for name, text := range map[string]string{
		"lines":           strings.Repeat("one line\n\nand a somewhat longer one, to be wrapped\n", 900),
		"one long line":   strings.Repeat("0123456789", 5000),
		"wide characters": strings.Repeat("注文🙂a", 5000),
	} {
		t.Run(name, func(t *testing.T) {
			var pager Pager
			pager.Show(new(Document).Add(Plain, text))
			var down []string
			for last := -1; pager.top != last; pager.Move(1) {
				last = pager.top
				down = append(down, pager.Draw(37, 1)[0].String())
			}
			if got := strings.Join(down, ""); got != strings.ReplaceAll(text, "\n", "") {
				t.Fatalf("the rows hold %d bytes of %d", len(got), len(text))
			}
			for row := len(down) - 1; row >= 0; row -= 7 {
				if got := pager.Draw(37, 1)[0].String(); got != down[row] {
					t.Fatalf("row %d is %q going up, and was %q going down", row, got, down[row])
				}
				pager.Move(-7)
			}
		})
	}
}

func TestPagerFindsEachMatchAndGoesRound(t *testing.T) {
	var document Document
	for i := range 100 {
		document.AddLine(Plain.F("row %d.", i))
	}
	var pager Pager
	pager.Show(&document)
	pager.Draw(20, 3)
	for _, want := range []string{"row 9.", "row 90.", "row 91."} {
		if !pager.Find("row 9") || !strings.Contains(fmt.Sprint(texts(pager.Draw(20, 3))), want) {
			t.Fatalf("%q is not among %q", want, texts(pager.Draw(20, 3)))
		}
	}
	if !pager.Find("row 1.") || pager.Find("nowhere") {
		t.Error("an earlier match was missed, or a missing one found")
	}
}

func TestPayloadKeepsKeyOrderAndNumberSpelling(t *testing.T) {
	got := new(Document).AddPayload(`{"z":10.10,"a":[9007199254745019]}`).String()
	if want := "{\n  \"z\": 10.10,\n  \"a\": [\n    9007199254745019\n  ]\n}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	if got := new(Document).AddPayload(deep).String(); got != deep {
		t.Errorf("deep nesting was indented to %d bytes", len(got))
	}
}

func TestTableAsksOnlyForRowsOnScreenAndDropsOptionalColumns(t *testing.T) {
	var table Table
	table.SetLen(1_000_000)
	table.Move(Far)
	asked := 0
	lines := table.Draw([]Column{{Title: "N", Width: 6, Grow: 1}, {Title: "EXTRA", Width: 30, Optional: 1}}, func(i int) []Line {
		asked++
		return []Line{Plain.F("%d", i), Plain.S("extra")}
	}, 10, 3)
	if got, want := strings.Join(texts(lines), "|"), "  N       |  999998  |❯ 999999  "; got != want || asked != 2 {
		t.Errorf("got %q after %d rows, want %q after 2", got, asked, want)
	}
}

func TestMarkdownIsLaidOutForTheWidth(t *testing.T) {
	source := "# Run `a`\n- **Who:** ``x`**y`` \\*\n| N | Cause |\n| --- | --- |\n| 159 | `a\\|b` timed out |\n```json\n# raw\n```\n"
	want := "Run a\n• Who: x`**y *\nN    Cause\n────────────────\n159  a|b timed \n     out\n  # raw\n\n"
	if got := new(Document).AddMarkdown(source, 16).String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFigures(t *testing.T) {
	for got, want := range map[string]string{
		Bytes(1 << 20):                            "1.0 MiB",
		Bar(Good, 999, 1000, 4).String():          "━━━─",
		Spark(Good, []int{0, 1, 100}, 3).String(): "▁▂▆",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
