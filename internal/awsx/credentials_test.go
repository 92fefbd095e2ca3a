package awsx

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestACredentialProcessIsRunAgainTwoMinutesEarly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the process is cat")
	}
	expires := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	path := filepath.Join(t.TempDir(), "keys.json")
	keys := fmt.Sprintf(`{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": %q}`, expires.Format(time.RFC3339))
	if err := os.WriteFile(path, []byte(keys), 0o600); err != nil {
		t.Fatal(err)
	}
	withProfiles(t, "[default]\ncredential_process = cat "+path+"\n")
	config, err := Load(t.Context(), LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	got, err := config.Credentials.Retrieve(t.Context())
	if early := expires.Sub(got.Expires).Round(time.Minute); err != nil || early != refreshEarly {
		t.Errorf("the keys are kept until %s before they expire (%v)", early, err)
	}
}

func TestEarlyRefreshNeverFailsACallWhoseKeysAreGood(t *testing.T) {
	const life = 15 * time.Minute
	for name, c := range map[string]struct {
		// keys is the process, at this long after the start.
		keys func(after time.Duration) (expiresAfter time.Duration, err error)
		// margin is the least life that keys have when they are used, and good is how long there are any.
		margin, good time.Duration
	}{
		"rotates":       {func(after time.Duration) (time.Duration, error) { return after + life, nil }, refreshEarly - time.Second, 2 * life},
		"has own cache": {func(after time.Duration) (time.Duration, error) { return after.Truncate(life) + life, nil }, 0, 2 * life},
		"breaks": {func(after time.Duration) (time.Duration, error) {
			if after > 0 {
				return 0, errors.New("exit status 1")
			}
			return life, nil
		}, 0, life},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, runs := time.Now(), 0
			provider := aws.NewCredentialsCache(&earlyRefresh{source: aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
				runs++
				after, err := c.keys(time.Since(start))
				return aws.Credentials{AccessKeyID: after.String(), SecretAccessKey: "s", CanExpire: true, Expires: start.Add(after)}, err
			}))})
			for ; time.Since(start) < c.good; time.Sleep(time.Second) {
				keys, err := provider.Retrieve(t.Context())
				if expiresAfter, _ := time.ParseDuration(keys.AccessKeyID); err != nil || expiresAfter-time.Since(start) <= c.margin {
					t.Fatalf("%s: after %s got the keys that end at %s: %v", name, time.Since(start), expiresAfter, err)
				}
			}
			if _, err := provider.Retrieve(t.Context()); runs > 30 || (err != nil) != (name == "breaks") {
				t.Errorf("%s: the process ran %d times, and at the end: %v", name, runs, err)
			}
		})
	}
}

func TestAQueuesURLIsInItsPartition(t *testing.T) {
	for queueARN, want := range map[string]string{
		"arn:aws:sqs:eu-west-1:123456789012:q":            "https://sqs.eu-west-1.amazonaws.com/123456789012/q",
		"arn:aws-cn:sqs:cn-north-1:123456789012:q":        "https://sqs.cn-north-1.amazonaws.com.cn/123456789012/q",
		"arn:aws-us-gov:sqs:us-gov-west-1:123456789012:q": "https://sqs.us-gov-west-1.amazonaws.com/123456789012/q",
		"arn:aws-eusc:sqs:eusc-de-east-1:123456789012:q":  "https://sqs.eusc-de-east-1.amazonaws.eu/123456789012/q",
	} {
		if got := QueueOf(queueARN).URL; got != want || RegionOf(got) != ParseARN(queueARN).Region {
			t.Errorf("%s is at %s", queueARN, got)
		}
	}
}
