package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/internal/doctor"
)

// diagnosisCommands look at how the pipeline is set up, not at its messages.
func (a *app) diagnosisCommands() []*cobra.Command {
	return []*cobra.Command{a.doctorCommand(), a.censusCommand(), a.explainCommand(), a.iamCommand()}
}

func (a *app) doctor(ctx context.Context, target string) (*doctor.Doctor, error) {
	config, err := a.awsConfig(ctx, target)
	if err != nil {
		return nil, err
	}
	return doctor.New(config), nil
}

// showCommands prints commands unwrapped and unmarked, so that whole lines can be pasted.
func showCommands(s *stream, indent string, commands []string) {
	for _, command := range commands {
		s.linef("%s%s", indent, s.cyan(command))
	}
}
