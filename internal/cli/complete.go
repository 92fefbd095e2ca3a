package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/phrase"
	"github.com/undlq/undlq/internal/safe"
)

// completionTimeout is as long as a shell may hang on Tab.
const completionTimeout = 3 * time.Second

// completions asks an engine for completions. It never prompts, warns or fails: the shell would show none of that.
func (a *app) completions(cmd *cobra.Command, target string, list func(context.Context, *dlq.Engine) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	a.warn = func(string) {}
	config, err := a.loadAWS(ctx, a.flags.profile, a.regionFor(target), refuseMFA)
	if err != nil {
		config = awsx.Unusable(err)
	}
	engine, err := a.engineOn(config, a.flags.profile, dlq.Config{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return list(ctx, engine), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeQueueNames(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completions(cmd, "", func(ctx context.Context, engine *dlq.Engine) []string {
		names, _ := engine.QueueNames(ctx, prefix)
		return names
	})
}

// completeQueues completes a command's one QUEUE.
func (a *app) completeQueues(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeQueueNames(cmd, args, prefix)
}

// completeSources leaves what looks like a path to the shell.
func (a *app) completeSources(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 && (strings.ContainsAny(prefix, `/\~`) || strings.HasPrefix(prefix, ".")) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.completeQueues(cmd, args, prefix)
}

func (a *app) completeCauses(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completions(cmd, args[0], func(ctx context.Context, engine *dlq.Engine) (causes []string) {
		snapshot, err := engine.Snapshot(ctx, args[0], "")
		if err != nil {
			return nil
		}
		defer func() { _ = snapshot.Close() }()
		for _, cause := range snapshot.Causes {
			causes = append(causes, cobra.CompletionWithDesc(cause.ID, phrase.Number(cause.Count)+" × "+clip(cause.Title, 60)))
		}
		return causes
	})
}

func (a *app) completeRuns(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completions(cmd, "", func(ctx context.Context, engine *dlq.Engine) (ids []string) {
		runs, _ := engine.Runs(ctx)
		for _, run := range runs {
			ids = append(ids, cobra.CompletionWithDesc(safe.Line(run.ID), shortName(run.Source)+", "+string(run.Status)))
		}
		return ids
	})
}

func completeProfiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return awsx.Profiles(), cobra.ShellCompDirectiveNoFileComp
}
