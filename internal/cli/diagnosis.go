package cli

import "github.com/spf13/cobra"

// diagnosisCommands look at how the pipeline is set up, not at its messages.
func (a *app) diagnosisCommands() []*cobra.Command {
	return nil
}
