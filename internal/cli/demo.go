package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/demo"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/tui"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Practise on an incident in a sandbox; needs no AWS account",
		Long: `Open the interface on a practice incident, in an AWS that lives inside this
process. Without a terminal, work the incident by commands and print each step.
No profile, AWS variable or config file is read, and nothing outlives the demo.`,
		Example: `  undlq demo
  undlq demo --script --broken-consumer
  undlq demo --serve      # then paste its lines into another shell`,
		Args: cobra.NoArgs,
	}
	serve := cmd.Flags().Bool("serve", false, "print export lines that point a shell at the incident, and stay up")
	script := cmd.Flags().Bool("script", false, "work the incident by commands, even on a terminal")
	broken := cmd.Flags().Bool("broken-consumer", false, "leave the consumers broken, so that what is redriven comes back")
	cmd.MarkFlagsMutuallyExclusive("serve", "script")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		state, err := os.MkdirTemp("", "undlq-demo-")
		if err != nil {
			return fmt.Errorf("the demo needs a temporary folder: %w", err)
		}
		defer func() { _ = os.RemoveAll(state) }() // The system clears its temporary folder in the end.
		incident, err := demo.Start(demo.Options{BrokenConsumer: *broken, Listen: *serve})
		if err != nil {
			return err
		}
		defer incident.Close()

		// From here on, this app can reach nothing but the sandbox.
		a.options.AWS, a.options.StateDir = new(incident.Config()), state
		a.flags.profile, a.flags.region, a.flags.endpoint = "", "", ""
		a.flags.incident = cmp.Or(a.flags.incident, "INC-1")
		switch {
		case *serve:
			return a.serveDemo(cmd.Context(), incident, *broken)
		case *script || !a.hasTerminal():
			return (&walkthrough{app: a, incident: incident}).work(cmd.Context())
		}
		return a.openDemo(cmd.Context(), incident)
	}
	return cmd
}

func (a *app) openDemo(ctx context.Context, incident *demo.Incident) error {
	engine, err := a.engine(ctx, "")
	if err != nil {
		return err
	}
	return a.runTUI(ctx, tui.Options{
		Engine: engine, AWS: *a.options.AWS, Practice: true, Defaults: dlq.Plan{ArchiveTo: incident.ArchivePlace()},
	})
}

// overridingVariables could send a shell's calls past the sandbox's endpoint, or sign them with a real login.
func overridingVariables() []string {
	names := []string{
		"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN",
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_USE_FIPS_ENDPOINT", "AWS_USE_DUALSTACK_ENDPOINT",
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_ENDPOINT_URL_") {
			names = append(names, name)
		}
	}
	return names
}

func (a *app) serveDemo(ctx context.Context, incident *demo.Incident, broken bool) error {
	output := struct {
		Env   map[string]string `json:"env"`
		Unset []string          `json:"unset"`
	}{map[string]string{}, overridingVariables()}
	lines := []string{"unset " + safe.Command(output.Unset...)}
	for _, variable := range slices.Concat(incident.Env(), []string{
		"UNDLQ_STATE_DIR=" + a.options.StateDir, "UNDLQ_CONFIG=" + a.options.StateDir + "/config.yaml",
	}) {
		name, value, _ := strings.Cut(variable, "=")
		output.Env[name] = value
		lines = append(lines, "export "+name+"="+safe.Shell(value))
	}
	if err := a.emit(output, func() { a.out.linef("%s", strings.Join(lines, "\n")) }); err != nil {
		return err
	}
	a.err.linef("\nPaste these into another shell, and start with `undlq list`. Archives can go to %s.\nCtrl-C ends the demo.", incident.ArchivePlace())
	if broken && a.attended() {
		if _, err := a.ask(ctx, "The consumers are broken. Press Enter to fix them. "); err == nil {
			incident.SetBroken(false)
			a.err.linef("Fixed.")
		}
	}
	<-ctx.Done()
	return exitStatus(exitInterrupted)
}
