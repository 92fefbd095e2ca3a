package cli

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/permissions"
)

func (a *app) iamCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "iam [COMMAND...]",
		Short: "Print the least IAM policy for some commands",
		Long: `Print the least IAM policy for the commands named, or with none for read-only use.
"all" stands for every command and the terminal interface, and "probe" for
explain --probe. --read-only leaves out whatever sends, deletes or moves.`,
		Example: `  undlq iam
  undlq iam peek archive redrive --queue orders-dlq --to orders --archive-to s3://dlq-archive
  undlq iam move start`,
		ValidArgsFunction: cobra.FixedCompletions(permissions.Words(), cobra.ShellCompDirectiveNoFileComp),
	}
	var limits permissions.Limits
	define(cmd, "queue", "read and delete only in this dead-letter `QUEUE`, a name, ARN or pattern; repeatable", queuePattern, func(arn string) { limits.Queues = append(limits.Queues, arn) })
	define(cmd, "to", "send only to this `DEST`, an ARN or a queue's name; repeatable", queuePattern, func(arn string) { limits.Destinations = append(limits.Destinations, arn) })
	define(cmd, "archive-to", "use S3 only under this `s3://BUCKET/PREFIX`; repeatable", afterScheme("s3://"), func(place string) { limits.Places = append(limits.Places, place) })
	define(cmd, "ledger", "add the use of the shared ledger `dynamodb://TABLE`", afterScheme("dynamodb://"), func(table string) { limits.Table = table })
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		limits.ReadOnly = a.flags.readOnly
		policy, err := permissions.For(args, limits)
		if err != nil {
			return usagef("%v", err)
		}
		if len(args) == 0 {
			a.err.linef("This is the policy for read-only use. For more, name the commands, or `all`.")
		} else if len(policy.Statement) == 0 {
			a.err.linef("That needs no permission.")
		}
		return a.emit(policy, func() {
			encoder := json.NewEncoder(a.out)
			encoder.SetIndent("", "  ")
			_ = encoder.Encode(policy) // The stream remembers a failure.
		})
	}
	return cmd
}

func queuePattern(text string) (string, error) {
	if awsx.ParseARN(text).Service != "" {
		return text, nil
	} else if strings.ContainsAny(text, ":/ ") {
		return "", errors.New("give a queue's name, or an ARN")
	}
	return "arn:*:sqs:*:*:" + text, nil
}

func afterScheme(scheme string) func(string) (string, error) {
	return func(text string) (string, error) {
		rest, ok := strings.CutPrefix(text, scheme)
		if rest = strings.Trim(rest, "/"); !ok || rest == "" {
			return "", errors.New("give " + scheme + " and a name")
		}
		return rest, nil
	}
}
