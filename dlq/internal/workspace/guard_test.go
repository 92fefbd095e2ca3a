package workspace_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/workspace/workspacetest"
	"github.com/undlq/undlq/internal/sandbox"
)

func TestGuardRead(t *testing.T) {
	workspacetest.Run(t, "each hazard", func(t *testing.T, a *workspacetest.Account) {
		a.CreatePair("orders")
		f := a.CreateFunction("consume", sandbox.FunctionOptions{})
		f.Map(a.Filled("consumed", 0).ARN, sandbox.MappingOptions{})
		f.Map(a.Queue("orders-dlq").ARN, sandbox.MappingOptions{Disabled: true})
		guard := func(name string, force bool) error {
			queue, err := a.WS.Clients.Queue(t.Context(), name)
			if err != nil {
				t.Fatal(err)
			}
			return a.WS.GuardRead(t.Context(), queue, force)
		}
		for name, want := range map[string]string{"orders": "can move messages to orders-dlq", "consumed": "the function consume"} {
			refused, ok := errors.AsType[*dlqtype.GuardError](guard(name, false))
			if !ok || !strings.Contains(refused.Error(), want) || guard(name, true) != nil {
				t.Errorf("%s: got %v", name, refused)
			}
		}
		if err := guard("orders-dlq", false); err != nil {
			t.Errorf("a disabled mapping: %v", err)
		}
		a.Deny("lambda:ListEventSourceMappings")
		if err := guard("consumed", false); err != nil || !strings.Contains(a.Warnings, "denied: lambda:ListEventSourceMappings") {
			t.Errorf("got %v, and the warnings %q", err, a.Warnings)
		}
	})
}
