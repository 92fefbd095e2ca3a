package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// awsConfig loads the AWS configuration for work on a queue or topic, which
// may be empty. Without --region, a URL or ARN brings its own.
func (a *app) awsConfig(ctx context.Context, target string) (aws.Config, error) {
	return a.loadAWS(ctx, a.flags.profile, cmp.Or(a.flags.region, awsx.RegionOf(target)), a.askMFA(ctx))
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

// askMFA asks once. A prompt in the middle of a run would stall the renewal of what it holds.
func (a *app) askMFA(ctx context.Context) func(serial string) (string, error) {
	var asked atomic.Bool
	return func(serial string) (string, error) {
		if asked.Swap(true) {
			return "", errors.New("the MFA session has ended; start undlq again to enter a new code")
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

// engine returns an engine for work on a queue, which may be empty.
func (a *app) engine(ctx context.Context, target string) (*dlq.Engine, error) {
	config, err := a.awsConfig(ctx, target)
	if err != nil {
		return nil, err
	}
	return a.engineOn(config, a.flags.profile)
}

// localEngine is for work that may need no AWS. A fault in the AWS set-up shows only if a call is made.
func (a *app) localEngine(ctx context.Context) (*dlq.Engine, error) {
	if a.options.AWS != nil {
		return a.engine(ctx, "")
	}
	config, err := awsx.Load(ctx, awsx.LoadOptions{
		Profile: a.flags.profile, Region: a.flags.region, Endpoint: a.flags.endpoint, MFA: a.askMFA(ctx), Lazy: true,
	})
	if err != nil {
		config = awsx.Unusable(err)
	}
	return a.engineOn(config, a.flags.profile)
}

func (a *app) engineOn(config aws.Config, profile string) (*dlq.Engine, error) {
	return dlq.New(dlq.Options{
		AWS: config, Profile: cmp.Or(profile, os.Getenv("AWS_PROFILE")),
		LoadProfile: func(ctx context.Context, name string) (aws.Config, error) {
			return a.loadAWS(ctx, name, "", a.askMFA(ctx))
		},
		StateDir: a.options.StateDir, ReadOnly: a.flags.readOnly, Incident: a.flags.incident,
		Warn: func(text string) { a.warn(text) },
	})
}
