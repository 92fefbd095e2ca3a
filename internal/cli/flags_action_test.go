package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// effect runs a command with one flag, and reports whether that took effect or was refused.
type effect func(x *trial, run func(...option)) bool

func leaves(n int, name, value string) effect {
	return func(x *trial, run func(...option)) bool {
		run(option{name, value})
		return x.delivered(n)
	}
}

func picksTheOneThatTimedOut(name, value string) effect {
	return func(x *trial, run func(...option)) bool {
		x.dead.Seed(sandbox.Message{Body: "{}", SourceARN: x.orders.ARN, Attributes: sandbox.Text("ErrorMessage", "ConnectTimeout")})
		x.store()
		run(option{name, value})
		return x.result.Selected == 1 || (x.hook != nil && x.says("1 redrive to"))
	}
}

func hoursAgo(hours int) string {
	return time.Now().Add(-time.Duration(hours) * time.Hour).Format(time.RFC3339)
}

// actionEffects has an entry for each flag of the commands that archive or send.
var actionEffects = map[string]effect{
	"where": leaves(2, "where", ".detail.n < 2"),
	"limit": leaves(4, "limit", "4"),
	"id":    func(x *trial, run func(...option)) bool { return leaves(1, "id", x.ids[0])(x, run) },
	"since": func(x *trial, run func(...option)) bool { return leaves(2, "since", hoursAgo(2))(x, run) },
	"until": func(x *trial, run func(...option)) bool { return leaves(3, "until", hoursAgo(4))(x, run) },
	"ids-from": func(x *trial, run func(...option)) bool {
		return leaves(3, "ids-from", x.write("ids.txt", strings.Join(x.ids[:3], "\n")))(x, run)
	},
	"cause": func(x *trial, run func(...option)) bool {
		var scan struct{ Causes []dlq.Cause }
		x.run(exitOK, "peek", x.from, "--group-by", ".detail.n < 4", "--json").decode(&scan)
		return leaves(4, "cause", scan.Causes[0].ID)(x, run)
	},
	"hint":  picksTheOneThatTimedOut("hint", "transient"),
	"error": picksTheOneThatTimedOut("error", "Timeout"),
	"min-laps": func(x *trial, run func(...option)) bool {
		run(option{"min-laps", "1"})
		return x.result.MatchedNothing && len(x.arrivals()) == 0
	},
	"dry-run": func(x *trial, run func(...option)) bool {
		return leaves(0, "dry-run", "true")(x, run) && x.result.Selected == 6
	},
	"expect": func(x *trial, run func(...option)) bool {
		run(option{"expect", "5"})
		return x.refused("more than the 5 expected")
	},
	"read-only": func(x *trial, run func(...option)) bool {
		run(option{"read-only", "true"})
		return x.refused("read-only")
	},
	"profile": func(x *trial, run func(...option)) bool {
		run(option{"profile", "other"})
		return x.refused(`profile "other"`)
	},
	"to-profile": func(x *trial, run func(...option)) bool {
		run(option{"to-profile", "other"})
		return x.refused(`profile "other"`)
	},
	"incident": func(x *trial, run func(...option)) bool {
		return leaves(6, "incident", "INC-9")(x, run) && strings.Contains(x.run(exitOK, "runs", "--incident", "INC-9").stdout, x.result.Run)
	},
	"keep": func(x *trial, run func(...option)) bool {
		before := x.sb.Calls("sqs:DeleteMessage")
		return leaves(6, "keep", "true")(x, run) && x.sb.Calls("sqs:DeleteMessage") == before && x.says("nothing is deleted")
	},
	"ledger": func(x *trial, run func(...option)) bool {
		x.run(exitOK, "ledger", "create", "dynamodb://claims")
		return leaves(6, "ledger", "dynamodb://claims")(x, run) && x.sb.Calls("dynamodb:UpdateItem") >= 6
	},
	"visibility": func(x *trial, run func(...option)) bool {
		x.sb.Deny("sqs:DeleteMessage", "sqs:ChangeMessageVisibility")
		run(option{"visibility", "10m"})
		if x.source != "queue" { // Nothing is hidden, and it is how long the run's claims outlive it.
			record, _ := os.ReadFile(filepath.Join(x.options.StateDir, "runs", x.result.Run, "run.json"))
			return strings.Contains(string(record), fmt.Sprintf(`"visibility": %d`, 10*time.Minute))
		}
		time.Sleep(2 * dlq.DefaultVisibility)
		return x.dead.InFlight() == 6
	},
	"force": func(x *trial, run func(...option)) bool {
		if x.source == "queue" {
			x.sb.CreateFunction("reader", sandbox.FunctionOptions{}).Map(x.dead.ARN, sandbox.MappingOptions{})
		} else {
			x.run(exitOK, "restore", x.from, "--to", x.sb.CreateQueue("elsewhere", sandbox.QueueOptions{}).Name, "--force", "--yes")
		}
		run()
		return len(x.arrivals()) == 0 && leaves(6, "force", "true")(x, run)
	},
	"fetch-payloads": func(x *trial, run func(...option)) bool {
		x.sb.CreateBucket("payloads").Put("big", []byte(`{"big":true}`))
		x.dead.Seed(sandbox.Message{Body: `["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"payloads","s3Key":"big"}]`})
		x.store()
		run(option{"fetch-payloads", "true"}, option{"where", ".big?"})
		return x.result.Selected == 1 || (x.hook != nil && x.says("1 redrive to"))
	},
	"sse": func(x *trial, run func(...option)) bool {
		return encrypts(x, run, "AES256", "", option{"sse", "AES256"})
	},
	"sse-kms-key-id": func(x *trial, run func(...option)) bool {
		key := x.sb.CreateKey(sandbox.Key{Alias: "alias/dlq"})
		return encrypts(x, run, "aws:kms", key, option{"sse-kms-key-id", key})
	},
	"rate": func(x *trial, run func(...option)) bool {
		return leaves(6, "rate", "0.2")(x, run) && x.took >= 20*time.Second
	},
	"canary": func(x *trial, run func(...option)) bool {
		run(option{"canary", "2"}, option{"watch", "1s"})
		return x.result.Canary == dlq.CanaryPassed || (x.result.Canary == dlq.CanaryUnchecked && len(x.arrivals()) == 2)
	},
	"watch": func(x *trial, run func(...option)) bool {
		run(option{"canary", "2"}, option{"watch", "7s"})
		return x.says("watched for up to 7s")
	},
	"max-bounces": func(x *trial, run func(...option)) bool {
		intoTheDLQ := x.action == "restore" && x.to == ""
		return leaves(6, "max-bounces", "2")(x, run) && (x.says("stops at 2 bounces") || intoTheDLQ)
	},
	"logs": func(x *trial, run func(...option)) bool {
		run(option{"logs", "./missing.log"})
		return x.refused("missing.log")
	},
	"join": func(x *trial, run func(...option)) bool {
		run(option{"join", ".detail.order"})
		return x.refused("no log is known") || x.delivered(6)
	},
	"fix": func(x *trial, run func(...option)) bool {
		run(option{"fix", `.detail.state = "mended"`})
		return x.allHold("mended")
	},
	"set-attr": func(x *trial, run func(...option)) bool {
		run(option{"set-attr", "replayed-by=on-call"})
		switch x.destination {
		case "bus":
			return x.refused("takes no message attributes")
		case "function", "webhook":
			return x.refused("can be sent with attributes")
		}
		return x.allHold("on-call")
	},
	"drop-attr": func(x *trial, run func(...option)) bool {
		if run(option{"drop-attr", "x-*"}, option{"where", "true"}); x.destination == "bus" {
			return x.refused("takes no message attributes")
		}
		return x.delivered(6) && x.says("matches 'x-*'")
	},
	"dedupe-by": func(x *trial, run func(...option)) bool {
		run(option{"dedupe-by", ".detail.order"})
		return len(x.arrivals()) == 3 && x.result.Outcomes.Left == 3
	},
	"on-conflict": func(x *trial, run func(...option)) bool {
		run(option{"dedupe-by", ".detail.order"}, option{"on-conflict", "archive"})
		return x.delivered(3) && x.result.Outcomes.Archived == 3
	},
	"dedupe-attribute": func(x *trial, run func(...option)) bool {
		run(option{"dedupe-attribute", "order-key"})
		switch x.destination {
		case "function", "bus":
			return x.refused("takes no message attributes")
		case "webhook": // The DLQ may feed queues too.
			return x.says("warning: a webhook takes no message attributes")
		}
		return x.allHold("order-key")
	},
	"archive-to": setsAside,
	"allow-reorder": func(x *trial, run func(...option)) bool {
		rest := option{"where", ".detail.n > 0"}
		if run(rest); len(x.arrivals()) > 0 {
			return false
		}
		run(rest, option{"allow-reorder", "true"})
		return x.delivered(5)
	},
	"in-doubt": func(x *trial, run func(...option)) bool {
		mend := x.sb.Hook(func(c sandbox.Call) *sandbox.Fault {
			if slices.Contains([]string{"sqs:SendMessage", "sns:Publish", "lambda:InvokeFunction", "events:PutEvents"}, c.Action) {
				return &sandbox.Fault{LoseRequest: true}
			}
			return nil
		})
		if x.hook != nil {
			x.hook.fail(true)
		}
		run(option{"id", x.ids[0]})
		if mend(); x.hook != nil {
			x.hook.fail(false)
		}
		return leaves(6, "in-doubt", "resend")(x, run) && len(x.result.Resent) == 1
	},
	"post-to": func(x *trial, run func(...option)) bool {
		if x.hook != nil {
			return leaves(6, "post-to", x.hook.url)(x, run) && slices.Equal(x.result.SentTo, []string{x.hook.url})
		}
		run(option{"post-to", "http://127.0.0.1:9/hook"}, option{"keep", "true"})
		return x.refused("--post-to takes only")
	},
	// Every trial passes --yes and --json, and most pass --to.
	"yes": func(x *trial, run func(...option)) bool {
		run()
		return x.delivered(6) && (x.action == "archive" || (len(x.result.SentTo) == 1 && x.says(shortName(x.result.SentTo[0]))))
	},
}

func setsAside(x *trial, run func(...option)) bool {
	run(option{"archive-to", "s3://vault/aside"}, option{"dedupe-by", ".detail.order"}, option{"on-conflict", "archive"})
	return x.wrote("aside/") || (x.source == "archive" && x.says("in an archive already"))
}

// encrypts has a bucket demand the header, and makes the run write to it.
func encrypts(x *trial, run func(...option), mode, key string, flag option) bool {
	x.sb.DemandEncryption("vault", mode, key)
	if x.action == "archive" {
		run(flag)
		return x.delivered(6)
	}
	return setsAside(x, func(options ...option) { run(append(options, flag)...) })
}

func flagsOf(cmd *cobra.Command) (names []string) {
	cmd.InheritedFlags() // It merges them in.
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// planKeys are the settings that a written plan offers, and the fields of a rule that flags stand for.
func planKeys() []string {
	keys := []string{"fix", "causes", "where", "ids", "since", "until", "limit"}
	for _, line := range regexp.MustCompile(`(?m)^# (\w+): .* # `).FindAllSubmatch(dlq.FormatPlan(dlq.Plan{}, nil), -1) {
		keys = append(keys, string(line[1]))
	}
	return keys
}

func TestEveryFlagAndPlanKeyTakesEffectOrIsRefused(t *testing.T) {
	keys := planKeys()
	for i, r := range routes() {
		cmd, _, _ := Commands().Find([]string{r.action})
		for j, name := range flagsOf(cmd) {
			effect := actionEffects[name]
			if effect == nil {
				continue // TestEveryFlagAndPlanKeyHasATest judges that.
			}
			ways := map[string]func(*trial, ...option){"flag": (*trial).byFlags, "apply": (*trial).byApply}
			if slices.Contains(keys, planKey(name)) {
				ways["key"] = (*trial).byKeys
			}
			// All three end in one Plan, so each route takes its turn at one of them.
			names := slices.Sorted(maps.Keys(ways))
			way := names[(i+j)%len(names)]
			t.Run(strings.Join([]string{name, way, r.source, r.action, r.destination}, "/"), func(t *testing.T) {
				t.Parallel()
				suffix := map[string]string{"allow-reorder": ".fifo"}[name]
				inTrial(t, r, suffix, func(x *trial) {
					if !effect(x, func(options ...option) { ways[way](x, options...) }) {
						x.t.Errorf("exit %d, %d arrived, after %s: %+v\n%s", x.code, len(x.arrivals()), x.took, x.result, x.stderr)
					}
				})
			})
		}
	}
}
