package tui

import (
	"testing"
	"time"
)

func TestSettingsLastAsLongAsTheMarks(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", append(numbered(5), numbered(5)...)...)
		term := a.triage(t, setup{})
		term.press("s")
		term.skipCanary()
		term.change("Dedupe by", ".n")
		term.see("duplicate")
		term.press("esc esc p")
		term.see("duplicate", "no canary")
		term.press("esc r")
		term.rest()
		term.press("p")
		term.see("duplicate", "no canary")
		term.enter("orders-dlq")
		term.wait(10 * time.Second)
		term.see("5 sent")
		a.checkEachSentOnce(t, 5)
	})
}

func TestThePlanNamesASettingWhereTheCLINamesAFlag(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newAccount(t)
		a.seed("connection timed out", `{"n":1,"v":1}`, `{"n":1,"v":2}`)
		term := a.triage(t, setup{})
		term.resize(240, 50)
		term.press("s")
		term.skipCanary()
		term.change("Dedupe by", ".n")
		term.see(`set "If payloads differ" in the`)
		term.seeNo("--on-conflict")
	})
}
