// Package doctor says what is wrong with the queues and topics around a
// dead-letter queue. It gathers facts once, then runs each check as a pure
// function of them. It receives nothing, and only Probe changes anything.
package doctor

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
	"github.com/undlq/undlq/internal/wiring"
)

// Doctor is safe for concurrent use. Each call but Glance reads AWS afresh.
type Doctor struct {
	clients *awsx.Clients
	// wiring outlives a call for its rate limits, and for Glance.
	wiring *wiring.Reader
}

// New calls nothing.
func New(config aws.Config) *Doctor {
	clients := awsx.New(config)
	return &Doctor{clients: clients, wiring: wiring.New(clients)}
}

// Diagnose checks a queue or topic, given by name, URL or ARN, and all that is
// wired to it. An empty target means the whole region.
func (d *Doctor) Diagnose(ctx context.Context, target string) (*Report, error) {
	d.Forget()
	return d.diagnose(ctx, target)
}

// Glance is Diagnose for a view that refreshes by itself. It does not list the region's functions again until Forget.
func (d *Doctor) Glance(ctx context.Context, target string) (*Report, error) {
	d.wiring.ForgetAllButFunctions()
	return d.diagnose(ctx, target)
}

// Forget drops what Glance keeps.
func (d *Doctor) Forget() { d.wiring.Forget() }

func (d *Doctor) diagnose(ctx context.Context, target string) (*Report, error) {
	g := d.newGatherer()
	if err := g.findScope(ctx, target); err != nil {
		return nil, err
	}
	g.readEndpoints(ctx)
	g.readSurroundings(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return g.report(), nil
}

// cliFlags make a pasted command reach the same account as the diagnosis did.
func (d *Doctor) cliFlags() (flags []string) {
	settings := d.clients.Config()
	for _, source := range settings.ConfigSources {
		if options, ok := source.(config.LoadOptions); ok && options.SharedConfigProfile != "" {
			flags = append(flags, "--profile", options.SharedConfigProfile)
		}
	}
	if settings.BaseEndpoint != nil {
		flags = append(flags, "--endpoint-url", safe.Endpoint(*settings.BaseEndpoint))
	}
	return flags
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,256}(\.fifo)?$`)

// missingTopic is the error for a name that no topic has.
type missingTopic struct{ name, region string }

func (e *missingTopic) Error() string {
	return fmt.Sprintf("there is no topic %q in %s; check the name, --region and --profile. `undlq census --all` lists the topics", e.name, e.region)
}

// topicARN takes a topic's name or ARN, or the ARN of one of its subscriptions.
func (d *Doctor) topicARN(ctx context.Context, ref string) (string, error) {
	if parsed := awsx.ParseARN(ref); parsed.Service == "sns" {
		parsed.Resource = awsx.Name(ref)
		return parsed.String(), nil
	}
	if !topicName.MatchString(ref) {
		return "", fmt.Errorf("%q is not the name or ARN of an SNS topic", ref)
	}
	topics, err := d.wiring.Topics(ctx, "")
	if awsx.IsDenied(err) {
		return "", fmt.Errorf("give the topic's ARN, as its name cannot be looked up: %w", err)
	} else if err != nil {
		return "", err
	}
	i := slices.IndexFunc(topics, func(arn string) bool { return strings.HasSuffix(arn, ":"+ref) })
	if i < 0 {
		return "", &missingTopic{ref, d.clients.Region()}
	}
	return topics[i], nil
}
