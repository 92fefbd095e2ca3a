package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

const probeBody = `{"undlq":"probe"}`

func (e *explainer) runProbe(ctx context.Context, d *doctor.Doctor, topic string, message doctor.Message) error {
	if err := e.requireYesOrTerminal(e.yes); err != nil {
		return err
	}
	engine, err := e.localEngine(ctx)
	if err != nil {
		return err
	}
	message.Body = cmp.Or(message.Body, probeBody)
	explanation, err := d.Probe(ctx, topic, message, doctor.ProbeOptions{
		ReadOnly: engine.ReadOnly, Wait: e.wait,
		Confirm: func(explanation *doctor.Explanation) error {
			showDeliveries(e.err, explanation)
			if e.yes {
				return nil
			}
			e.err.linef("The message: %s", clip(message.Body, 200))
			return e.confirm(ctx, "They will handle it as a real message, and that cannot be undone.", shortName(explanation.Topic))
		},
		Published: func(string) {
			e.changed = true
			e.err.status("Published. Watching metrics and delivery logs for up to " + present.Duration(e.wait) + "; Ctrl-C stops.")
		},
	})
	if errors.Is(err, doctor.ErrInDoubt) { // exitError would promise that nothing was sent.
		e.warn(err.Error())
		return cmp.Or[error](e.emit(map[string]string{"error": err.Error()}, func() {}), exitStatus(exitIncomplete))
	} else if err != nil {
		return err
	}
	if err := e.emit(explanation, func() { showProbe(e.out, explanation.Probe) }); err != nil || ctx.Err() == nil {
		return err
	}
	return exitStatus(exitInterrupted)
}

func showProbe(s *stream, probe *doctor.Probe) {
	s.linef("Published message %s.", safe.Line(probe.MessageID))
	if m := probe.Metrics; m != nil {
		s.linef("Metrics since then: %d published, %d delivered, %d failed, %d filtered out, %d dead-lettered, %d lost",
			m.Published, m.Delivered, m.Failed, m.FilteredOut, m.DeadLettered, m.Lost)
	}
	var rows [][]string
	for _, record := range probe.Logs {
		rows = append(rows, []string{record.Status, awsx.Name(record.Endpoint), record.Reason})
	}
	if len(rows) > 0 {
		s.table([]string{"LOGGED", "ENDPOINT", "REASON"}, rows)
	}
	advise(s, probe.Notes)
}
