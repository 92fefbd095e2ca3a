package awsx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
)

// roleDuration is the AWS CLI's. The SDK's own 15 minutes would end an MFA session in mid-run.
const roleDuration = time.Hour

// LoadOptions outrank the SDK's variables and files. All are optional.
type LoadOptions struct {
	Profile, Region, Endpoint string
	// MFA returns a code for the device, if the profile names one.
	MFA func(serial string) (string, error)
	// Lazy leaves the MFA prompt to the first call. Otherwise Load gets it over with.
	Lazy bool
}

// Load follows the SDK's default chain: variables, profiles, SSO, roles and instance credentials.
func Load(ctx context.Context, options LoadOptions) (aws.Config, error) {
	needsMFA := false
	loaded, err := loadWithEndpoint(ctx, options.Endpoint,
		config.WithSharedConfigProfile(options.Profile),
		config.WithRegion(options.Region),
		config.WithHTTPClient(newHTTPClient()),
		config.WithAPIOptions([]func(*middleware.Stack) error{addExchange}), // For the calls that log in.
		config.WithLogger(logging.Nop{}),
		config.WithAssumeRoleCredentialOptions(func(role *stscreds.AssumeRoleOptions) {
			role.Duration = cmp.Or(role.Duration, roleDuration)
			if serial := aws.ToString(role.SerialNumber); serial != "" && options.MFA != nil {
				needsMFA = true
				role.TokenProvider = func() (string, error) { return options.MFA(serial) }
			}
		}),
	)
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		known := cmp.Or(strings.Join(Profiles(), ", "), "none")
		return aws.Config{}, fmt.Errorf("there is no AWS profile %q (known: %s); check --profile and AWS_PROFILE", missing.Profile, known)
	}
	if err != nil {
		return aws.Config{}, fmt.Errorf("cannot load the AWS configuration: %w", err)
	}
	if err := CheckRegion(loaded.Region); loaded.Region != "" && err != nil {
		return aws.Config{}, fmt.Errorf("%w; check AWS_REGION and the profile's region", err)
	}
	loaded.Credentials = refreshingEarly(loaded.Credentials)
	if needsMFA && !options.Lazy {
		if _, err := loaded.Credentials.Retrieve(ctx); err != nil {
			return aws.Config{}, fmt.Errorf("cannot log in with MFA: %s", brief(err))
		}
	}
	return loaded, nil
}

// Unusable stands in for a configuration that did not load: each call fails with the reason, before it is sent.
func Unusable(reason error) aws.Config {
	return aws.Config{Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, reason
	})}
}

// CheckEndpoint accepts an HTTP or HTTPS URL, or nothing.
func CheckEndpoint(endpoint string) error {
	parsed, err := url.Parse(endpoint)
	if endpoint == "" || (err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")) {
		return nil
	}
	return errors.New("--endpoint-url needs a whole URL, such as http://localhost:4566")
}

// RegionOf is the region that an ARN or a queue URL names, or empty.
func RegionOf(ref string) string {
	if parsed, err := url.Parse(ref); err == nil && strings.HasPrefix(parsed.Scheme, "http") {
		if parsed.Hostname() == "queue.amazonaws.com" { // Older SDKs print this host.
			return "us-east-1"
		}
		if match := hostRegion.FindStringSubmatch(parsed.Hostname()); match != nil {
			return match[1]
		}
	}
	return ParseARN(ref).Region
}

// Profiles names the profiles in the SDK's two files, sorted.
func Profiles() []string {
	names := sections(cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), config.DefaultSharedCredentialsFilename()))
	for _, section := range sections(cmp.Or(os.Getenv("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename())) {
		if name, ok := strings.CutPrefix(section, "profile "); ok || section == "default" {
			names = append(names, strings.TrimSpace(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var sectionHeader = regexp.MustCompile(`(?m)^\s*\[([^\]\n]*)`)

func sections(path string) (names []string) {
	text, _ := os.ReadFile(path) // A file that cannot be read has no profiles.
	for _, header := range sectionHeader.FindAllStringSubmatch(string(text), -1) {
		names = append(names, strings.TrimSpace(header[1]))
	}
	return names
}
