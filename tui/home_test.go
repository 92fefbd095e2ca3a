package tui

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/internal/sandbox"
)

func TestLambdaIsListedAgainOnlyOnRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		t.Cleanup(sb.Close)
		for _, name := range []string{"resize", "crop"} {
			failed := sb.CreateQueue(name+"-failures", sandbox.QueueOptions{})
			sb.CreateFunction(name, sandbox.FunctionOptions{DeadLetterARN: failed.ARN})
		}
		term := open(t, sb.Config(), setup{})
		term.see("resize-failures", "crop-failures")
		term.wait(10 * time.Second)

		sb.ResetCalls()
		sb.CreatePair("orders")
		sb.CreateFunction("blur", sandbox.FunctionOptions{DeadLetterARN: sb.CreateQueue("blur-failures", sandbox.QueueOptions{}).ARN})
		term.press("j")
		term.wait(5 * time.Minute)
		term.see("orders-dlq", "crop-failures", "fed by Lambda: resize")
		if n := sb.Calls("lambda:ListFunctions", "lambda:ListFunctionEventInvokeConfigs"); n > 0 {
			t.Errorf("five idle minutes made %d calls to list Lambda's functions: %v", n, sb.CallCounts())
		}
		term.press("r")
		term.see("blur-failures")
	})
}
