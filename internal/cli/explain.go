package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/setting"
	"github.com/undlq/undlq/internal/textfile"
)

// explainer holds the flags of explain.
type explainer struct {
	*app
	file, source, id string
	attributes       map[string]dlq.Attribute
	probe, yes       bool
	wait             time.Duration
}

func (a *app) explainCommand() *cobra.Command {
	e := &explainer{app: a, attributes: map[string]dlq.Attribute{}, wait: 3 * time.Minute}
	cmd := &cobra.Command{
		Use:   "explain TOPIC or ERROR_CODE",
		Short: "Say who would get a message, or what an AWS error means",
		Long: `With a topic and a message, say for each subscription whether the message would be
delivered, filtered or blocked, and why. Nothing is published without --probe.
The message is a body, an SNS envelope or a dead letter; an envelope names its
own topic. With an error code, say what it means and how to fix it, offline.`,
		Example: `  undlq explain order-events --message order.json --attr store=eu --attr total:Number=41.5
  undlq explain --from orders-dlq --id 5f0c2e1a-7b1d-4c58-9d0e-3a1b2c4d5e6f
  undlq explain order-events --message test.json --probe
  undlq explain KMSAccessDenied`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeCodes,
	}
	flags := cmd.Flags()
	flags.StringVar(&e.file, "message", "", "read the message from this `FILE`, or - for standard input")
	define(cmd, "attr", "give it the attribute `NAME=VALUE`, or NAME:Number=VALUE; repeatable", doctor.ParseAttribute, func(one map[string]dlq.Attribute) { maps.Copy(e.attributes, one) })
	flags.StringVar(&e.source, "from", "", "take a dead letter from this `SOURCE`, as peek reads it")
	flags.StringVar(&e.id, "id", "", "the dead letter's message `ID` (default: the oldest)")
	flags.BoolVar(&e.probe, "probe", false, "really publish the message once, and report what CloudWatch shows")
	flags.BoolVarP(&e.yes, "yes", "y", false, "probe without asking")
	define(cmd, "watch", "watch a probe for at most this `DURATION` (default 3m)", setting.ParseTimeout, func(d time.Duration) { e.wait = d })
	cmd.MarkFlagsMutuallyExclusive("message", "from")
	completeFlag(cmd, "from", a.completeQueueNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("watch") && !e.probe {
			return usagef("--watch needs --probe: without it nothing is published, so there is nothing to watch")
		}
		return e.run(cmd.Context(), optional(args))
	}
	return cmd
}

func (e *explainer) run(ctx context.Context, subject string) error {
	aboutMessage := e.file != "" || e.source != "" || len(e.attributes) > 0 || e.probe
	switch meanings := awsx.Explain(subject); {
	case e.id != "" && e.source == "":
		return usagef("--id needs --from, to say where the dead letter is")
	case !aboutMessage && len(meanings) > 0:
		return e.showCode(meanings)
	case !aboutMessage && strings.HasSuffix(subject, "Exception"): // Do not wait on standard input for what is no topic.
		return unknownCode(subject)
	case !aboutMessage && subject == "":
		return usagef("give a topic and a message, or an error code")
	case e.probe && e.flags.readOnly:
		return doctor.ErrReadOnly
	}
	message, topic, err := e.message(ctx)
	if err != nil {
		return err
	}
	if !aboutMessage && message.Body == "" {
		return unknownCode(subject)
	}
	if topic = cmp.Or(subject, topic); topic == "" {
		return usagef("the message is not an SNS envelope, so name its topic")
	}
	d, err := e.doctor(ctx, topic)
	if err != nil {
		return err
	}
	if e.probe {
		return e.runProbe(ctx, d, topic, message)
	}
	explanation, err := d.Explain(ctx, topic, message)
	if err != nil {
		return err
	}
	return e.emit(explanation, func() { showDeliveries(e.out, explanation) })
}

// message also returns the topic that an envelope names.
func (e *explainer) message(ctx context.Context) (message doctor.Message, topic string, err error) {
	switch {
	case e.source != "":
		message, topic, err = e.deadLetter(ctx)
	case e.file != "":
		if message, topic, err = e.read(e.file); err == nil && message.Body == "" {
			err = fmt.Errorf("%s is empty, and SNS takes no empty message", e.file)
		}
	case !e.attended() && !e.in.terminal:
		message, topic, err = e.read("-")
	}
	attributes := map[string]dlq.Attribute{}
	maps.Copy(attributes, message.Attributes)
	maps.Copy(attributes, e.attributes)
	message.Attributes = attributes
	return message, topic, err
}

func (e *explainer) read(path string) (doctor.Message, string, error) {
	file, err := e.open(path)
	if err != nil {
		return doctor.Message{}, "", err
	}
	defer func() { _ = file.Close() }() // It is only read.
	text, err := textfile.ReadAll(file)
	if err != nil {
		return doctor.Message{}, "", fmt.Errorf("%s: %w", path, err)
	}
	message, topic, err := doctor.ReadMessage(string(text))
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return message, topic, err
}

func (e *explainer) deadLetter(ctx context.Context) (doctor.Message, string, error) {
	if err := e.reserveStdin(e.source); err != nil {
		return doctor.Message{}, "", err
	}
	engine, err := e.readingEngine(ctx, e.source)
	if err != nil {
		return doctor.Message{}, "", err
	}
	// The last scan spares the queue another, and stays the one that --cause means.
	var letter *dlq.Message
	if last, err := engine.Snapshot(ctx, e.source, ""); err == nil && e.id != "" && !last.Stored {
		letter, _ = pickMessage(last, e.id) // If it is not there, a new scan is made.
	} else if err == nil {
		_ = last.Close() // It was only read.
	}
	if letter == nil {
		fresh, err := engine.Peek(ctx, dlq.PeekOptions{Source: e.source})
		if err != nil {
			return doctor.Message{}, "", err
		}
		if letter, err = pickMessage(fresh, e.id); err != nil {
			return doctor.Message{}, "", err
		}
	}
	e.err.linef("Dead letter %s", safe.Line(letter.ID))
	message, topic := doctor.FromDeadLetter(letter)
	return message, topic, nil
}

// pickMessage closes the snapshot.
func pickMessage(snapshot *dlq.Snapshot, id string) (*dlq.Message, error) {
	defer func() { _ = snapshot.Close() }() // It is saved already.
	i, found := snapshot.Find(id)
	switch {
	case snapshot.Len() == 0:
		return nil, fmt.Errorf("no message was found in %s", snapshot.Source)
	case id == "":
		i = 0
	case !found:
		return nil, fmt.Errorf("none of the %s read from %s has the ID %s", phrase.Count(snapshot.Len(), "message"), snapshot.Source, id)
	}
	return snapshot.Message(i)
}

func showDeliveries(s *stream, explanation *doctor.Explanation) {
	const indent = "           "
	for _, delivery := range explanation.Subscriptions {
		s.linef("%s%s%s %s", s.say(present.Delivery(delivery.Verdict)), indent[len(delivery.Verdict):], delivery.Protocol, s.bold(awsx.Name(delivery.Endpoint)))
		s.hang(indent, delivery.Reason)
		showCommands(s, indent, delivery.Fix)
	}
	if len(explanation.Subscriptions) == 0 {
		s.linef("%s has no subscriptions: SNS would accept the message and drop it.", shortName(explanation.Topic))
		return
	}
	tally := fmt.Sprintf("%s has %s: %s would get this message", shortName(explanation.Topic),
		phrase.Count(len(explanation.Subscriptions), "subscription"), phrase.Number(explanation.Count(doctor.Delivered)))
	if unknown := explanation.Count(doctor.Unknown); unknown > 0 {
		tally += ", and " + phrase.Number(unknown) + " might"
	}
	s.linef("\n%s.", tally)
}
