package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/safe"
)

// walkthrough works the demo's incident with the same commands that a responder would type.
type walkthrough struct {
	*app
	incident *demo.Incident
	steps    []walkthroughStep
	// stopped is the exit code of the step that did not go as planned. No later step runs.
	stopped int
}

type walkthroughStep struct {
	Command  string          `json:"command"`
	ExitCode int             `json:"exit_code"`
	Output   json.RawMessage `json:"output"`
}

func (w *walkthrough) work(ctx context.Context) error {
	in := w.incident
	orders, place := in.OrdersDLQ.Name, in.ArchivePlace()
	w.step(ctx, "The pager went off. What is on fire?", "list")
	w.step(ctx, "Why did the orders fail? Peeking removes nothing.", "peek", orders)
	causes, err := w.causesByCode(ctx, orders)
	if err != nil {
		return err
	}
	w.step(ctx, "Two causes would only fail again. Set them aside.",
		"archive", orders, "--cause", causes[demo.MissingCustomer], "--cause", causes[demo.NotJSON], "--to", place, "--yes")
	w.step(ctx, "A producer changed its schema. Repair those, and send a canary before the rest.",
		"redrive", orders, "--cause", causes[demo.SchemaChange], "--fix", demo.SchemaFix, "--archive-to", place, "--canary", "10", "--rate", "200", "--yes")
	w.step(ctx, "The others timed out in an outage that is over. Send each order once.",
		"redrive", orders, "--dedupe-by", ".orderId", "--archive-to", place, "--rate", "200", "--yes")
	w.step(ctx, "SNS could not reach billing. Send those to billing alone, not to the whole topic.", "redrive", in.BillingDLQ.Name, "--yes")
	w.step(ctx, "Payments are FIFO, and each merchant's must stay in order.", "redrive", in.PaymentsDLQ.Name, "--rate", "200", "--yes")
	w.stepExpecting(ctx, exitUnhealthy, "One failure never reached a dead-letter queue.", "doctor", in.ShipmentEvents.Name)
	w.step(ctx, "The write-up.", "report")
	w.step(ctx, "Is anything left?", "list")
	return errors.Join(w.emit(map[string][]walkthroughStep{"steps": w.steps}, w.conclude), exitStatus(w.stopped))
}

// causesByCode reads the IDs that a person would copy from the screen.
func (w *walkthrough) causesByCode(ctx context.Context, queue string) (map[demo.Cause]string, error) {
	engine, err := w.engine(ctx, queue)
	if err != nil {
		return nil, err
	}
	snapshot, err := engine.Snapshot(ctx, queue, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = snapshot.Close() }()
	ids := map[demo.Cause]string{}
	for _, cause := range snapshot.Causes {
		// A code may come with its module, as in "json.decoder.JSONDecodeError".
		code := demo.Cause(cause.Code[strings.LastIndexByte(cause.Code, '.')+1:])
		ids[code] = strings.TrimPrefix(ids[code]+","+cause.ID, ",")
	}
	return ids, nil
}

func (w *walkthrough) step(ctx context.Context, why string, args ...string) {
	w.stepExpecting(ctx, exitOK, why, args...)
}

func (w *walkthrough) stepExpecting(ctx context.Context, expected int, why string, args ...string) {
	if w.stopped != exitOK {
		return
	}
	step := walkthroughStep{Command: "undlq " + safe.Command(args...)}
	args = append(args, "--incident", w.flags.incident)
	if w.flags.readOnly {
		args = append(args, "--read-only")
	}
	// One stream keeps a transcript in order.
	options := Options{AWS: w.options.AWS, StateDir: w.options.StateDir, Out: w.options.Out, Err: w.options.Out}
	var output bytes.Buffer
	if w.flags.json {
		args, options.Out, options.Err = append(args, "--json"), &output, w.options.Err
	} else {
		w.out.linef("%s\n%s\n", w.out.cyan("# "+why), w.out.bold("$ "+step.Command))
		defer w.out.linef("")
	}
	step.ExitCode = Run(ctx, args, options)
	step.Output = output.Bytes()
	if step.ExitCode != expected && step.ExitCode != exitOK {
		w.stopped = step.ExitCode
	}
	w.steps = append(w.steps, step)
}

func (w *walkthrough) conclude() {
	if w.stopped != exitOK {
		w.out.linef("%s", w.out.cyan("# That step did not finish, so the demo stops here. What was not sent is still in its queue."))
		return
	}
	w.out.linef("%s", w.out.cyan("# All of that was a sandbox. Try it yourself: `undlq demo` on a terminal, or `undlq demo --serve`."))
}
