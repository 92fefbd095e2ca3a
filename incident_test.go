//go:build unix

package main

import (
	"os"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/demo"
)

// incident [broken] puts the demo's incident in the empty sandbox's place, and sets $ARCHIVE and $FIX.
func incident(j *journey, args []string) {
	var err error
	j.incident, err = demo.Start(demo.Options{Listen: true, BrokenConsumer: slices.Contains(args, "broken")})
	j.Check(err)
	j.Defer(j.incident.Close)
	j.sandbox = j.incident.Sandbox
	for _, variable := range append(j.incident.Env(), "ARCHIVE="+j.incident.ArchivePlace(), "FIX="+demo.SchemaFix) {
		name, value, _ := strings.Cut(variable, "=")
		j.Setenv(name, value)
	}
}

// placed N waits until the worker has nothing left, and checks that it placed N orders, each once.
func placed(j *journey, args []string) {
	j.until("the worker", func() bool { return j.incident.Orders.Len() == 0 })
	orders := j.incident.PlacedOrders()
	for id, times := range orders {
		if times != 1 {
			j.Fatalf("%s was placed %d times", id, times)
		}
	}
	if len(orders) != j.number(args[0]) {
		j.Fatalf("%d orders were placed, want %s", len(orders), args[0])
	}
}

// repair FILE CAUSE edits a plan as a responder would: that cause is to be fixed and redriven.
func repair(j *journey, args []string) {
	plan, err := dlq.ParsePlan(args[0], []byte(j.ReadFile(args[0])))
	j.Check(err)
	at := slices.IndexFunc(plan.Rules, func(rule dlq.Rule) bool { return slices.Contains(rule.Select.Causes, args[1]) })
	if at < 0 {
		j.Fatalf("the plan has no rule for %s", args[1])
	}
	plan.Rules[at].Action, plan.Rules[at].Fix = dlq.Redrive, demo.SchemaFix
	j.Check(os.WriteFile(j.MkAbs(args[0]), dlq.FormatPlan(plan, nil), 0o600))
}
