package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// awsConfig loads the AWS configuration for work on a queue or topic, which may be empty.
// It logs in once for a region, so that no second MFA code is asked for.
func (a *app) awsConfig(ctx context.Context, target string) (aws.Config, error) {
	region := a.regionFor(target)
	if a.login != nil && a.loginRegion == region {
		return *a.login, nil
	}
	config, err := a.loadAWS(ctx, a.flags.profile, region, a.askMFA(ctx))
	if err == nil {
		a.login, a.loginRegion = &config, region
	}
	return config, err
}

// regionFor lets a URL or ARN bring its own region, so that the names beside it are looked up there too.
func (a *app) regionFor(target string) string {
	return cmp.Or(awsx.RegionOf(target), a.flags.region, a.listRegion)
}

// loadAWS gets any MFA code at once, so that no prompt interrupts the work.
func (a *app) loadAWS(ctx context.Context, profile, region string, mfa func(serial string) (string, error)) (aws.Config, error) {
	if a.options.AWS != nil {
		if profile != "" {
			return aws.Config{}, fmt.Errorf("profile %q cannot be used in the sandbox", profile)
		}
		config := a.options.AWS.Copy()
		config.Region = cmp.Or(region, config.Region)
		return config, nil
	}
	return awsx.Load(ctx, awsx.LoadOptions{Profile: profile, Region: region, Endpoint: a.flags.endpoint, MFA: mfa})
}

// askMFA asks once. A prompt in the middle of a run would stall the renewal of its visibility timeouts.
func (a *app) askMFA(ctx context.Context) func(serial string) (string, error) {
	var asked atomic.Bool
	return func(serial string) (string, error) {
		if asked.Swap(true) {
			return "", errors.New("the MFA session has ended; start undlq again to enter a new code")
		}
		if a.inTUI.Load() {
			return refuseMFA(serial)
		}
		keyboard := a.in.reader
		if a.in.claimed {
			device, err := os.Open(terminalDevice)
			if err != nil {
				return "", fmt.Errorf("%s needs an MFA code, and standard input is in use", serial)
			}
			defer func() { _ = device.Close() }()
			keyboard = device
		}
		code, err := a.askFrom(ctx, keyboard, "MFA code for "+safe.Line(serial)+": ")
		if errors.Is(err, io.EOF) || (err == nil && code == "") {
			return "", fmt.Errorf("no MFA code was given for %s", serial)
		}
		return code, err
	}
}

func refuseMFA(string) (string, error) {
	return "", errors.New("this profile needs an MFA code, which cannot be asked for here; start undlq again with --profile")
}

// config reads the config file, which a sandbox does without.
func (a *app) config() (dlq.Config, error) {
	if a.options.AWS != nil {
		return dlq.Config{}, nil
	}
	return dlq.LoadConfig("")
}

// engine returns an engine for work on a queue, which may be empty.
func (a *app) engine(ctx context.Context, target string) (*dlq.Engine, error) {
	defaults, err := a.config()
	if err != nil {
		return nil, err
	}
	config, err := a.awsConfig(ctx, target)
	if err != nil {
		return nil, err
	}
	return a.engineOn(config, a.flags.profile, defaults)
}

// localEngine is for reading that may need no AWS. A fault in the AWS set-up shows only if a call is made.
func (a *app) localEngine(ctx context.Context) (*dlq.Engine, error) {
	if a.options.AWS != nil {
		return a.engine(ctx, "")
	}
	defaults, err := a.config()
	if err != nil {
		return nil, err
	}
	config, err := awsx.Load(ctx, awsx.LoadOptions{
		Profile: a.flags.profile, Region: a.flags.region, Endpoint: a.flags.endpoint, MFA: a.askMFA(ctx), Lazy: true,
	})
	if err != nil {
		config = awsx.Unusable(err)
	}
	return a.engineOn(config, a.flags.profile, defaults)
}

// readingEngine is for a source that is only read.
func (a *app) readingEngine(ctx context.Context, source string) (*dlq.Engine, error) {
	if isLocal(source) {
		return a.localEngine(ctx)
	}
	return a.engine(ctx, source)
}

func isLocal(source string) bool {
	return dlq.IsStored(source) && !strings.HasPrefix(strings.ToLower(source), "s3://")
}

func (a *app) engineOn(config aws.Config, profile string, defaults dlq.Config) (*dlq.Engine, error) {
	if a.ledger != "" {
		defaults = withLedger(defaults, a.ledger)
	}
	return dlq.New(dlq.Options{
		AWS: config, Profile: a.profileName(profile),
		LoadProfile: func(ctx context.Context, name string) (aws.Config, error) {
			other, err := a.loadAWS(ctx, name, "", a.askMFA(ctx))
			other.Region = cmp.Or(other.Region, config.Region)
			return other, err
		},
		StateDir: a.options.StateDir, ReadOnly: a.flags.readOnly, NoSave: a.flags.noSave, Incident: a.flags.incident, Config: defaults,
		Stdin: a.in.reader, Warn: func(text string) { a.warn(text) },
	})
}

// withLedger gives every queue the one ledger.
func withLedger(config dlq.Config, ledger string) dlq.Config {
	config.Defaults.Ledger, config.Queues = ledger, maps.Clone(config.Queues)
	for queue, own := range config.Queues {
		own.Ledger = ""
		config.Queues[queue] = own
	}
	return config
}

func (a *app) profileName(profile string) string {
	if a.options.AWS != nil {
		return ""
	}
	return cmp.Or(profile, os.Getenv("AWS_PROFILE"))
}

// reserveStdin keeps standard input for the engine, if that is the source of messages or of logs.
func (a *app) reserveStdin(source string) error {
	if source != "-" {
		return nil
	}
	_, err := a.open(source)
	return err
}

// suggestPath suggests ./NAME when a name was taken for a queue but is also a file or folder.
func suggestPath(err error, source string) error {
	if err == nil || dlq.IsStored(source) {
		return err
	}
	if _, missing := os.Stat(source); missing != nil {
		return err
	}
	return fmt.Errorf("%w. To read the local %s, write ./%s", err, source, source)
}
