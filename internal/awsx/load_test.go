package awsx

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// withProfiles hides the machine's own AWS set-up behind this config file.
func withProfiles(t *testing.T, config string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name) // Setenv has arranged to put it back.
		}
	}
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_CONFIG_FILE", path)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

const defaultProfile = "[default]\nregion = eu-west-1\naws_access_key_id = a\naws_secret_access_key = b\n"

func countingServer(t *testing.T, each func(*http.Request)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		each(r)
		_, _ = w.Write([]byte("{}"))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEndpointOptionOutranksEveryOther(t *testing.T) {
	for _, variable := range []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_SQS"} {
		var right, wrong atomic.Int32
		other := countingServer(t, func(*http.Request) { wrong.Add(1) })
		withProfiles(t, defaultProfile+"services = local\n[services local]\nsqs =\n  endpoint_url = "+other+"\n")
		t.Setenv(variable, other)
		config, err := Load(t.Context(), LoadOptions{Endpoint: countingServer(t, func(*http.Request) { right.Add(1) })})
		if err != nil {
			t.Fatal(err)
		}
		_, err = New(config).SQS("").ListQueues(t.Context(), &sqs.ListQueuesInput{})
		if err != nil || right.Load() != 1 || wrong.Load() != 0 {
			t.Errorf("with %s: %d calls to the option's server and %d to the other (%v)", variable, right.Load(), wrong.Load(), err)
		}
	}
}

func TestConnectionsOfABusyRunAreReused(t *testing.T) {
	const workers = 150
	var peers sync.Map
	var together sync.WaitGroup
	withProfiles(t, defaultProfile)
	config, err := Load(t.Context(), LoadOptions{Endpoint: countingServer(t, func(r *http.Request) {
		peers.Store(r.RemoteAddr, true)
		together.Done()
		together.Wait()
	})})
	if err != nil {
		t.Fatal(err)
	}
	client := New(config).SQS("")
	for range 3 {
		together.Add(workers)
		var calls sync.WaitGroup
		for range workers {
			calls.Go(func() { _, _ = client.ListQueues(t.Context(), &sqs.ListQueuesInput{}) })
		}
		calls.Wait()
	}
	connections := 0
	for range peers.Range {
		connections++
	}
	if connections >= 2*workers {
		t.Errorf("three rounds of %d calls took %d connections", workers, connections)
	}
}

func TestUnusableFailsEachCallWithTheReason(t *testing.T) {
	reason := errors.New("no such profile")
	config := Unusable(reason)
	config.BaseEndpoint = new(countingServer(t, func(*http.Request) { t.Error("a call was sent") }))
	if _, err := New(config).SQS("").ListQueues(t.Context(), &sqs.ListQueuesInput{}); !errors.Is(err, reason) {
		t.Errorf("got %v", err)
	}
}

func TestProfiles(t *testing.T) {
	withProfiles(t, "[profile prod] # live\n[default]\n[sso-session work]\n  [profile  dev ]\n[services local]\n")
	if got, want := Profiles(), []string{"default", "dev", "prod"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRegionOf(t *testing.T) {
	for ref, want := range map[string]string{
		"orders-dlq": "",
		"arn:aws:sqs:eu-west-1:123456789012:orders-dlq":               "eu-west-1",
		"https://sqs.us-gov-west-1.amazonaws.com/123456789012/orders": "us-gov-west-1",
		"https://ap-south-1.queue.amazonaws.com/123456789012/orders":  "ap-south-1",
		"http://localhost:4566/123456789012/eu-west-1.fifo":           "",
		"s3://logs.eu-west-1.example/prefix":                          "",
	} {
		if got := RegionOf(ref); got != want {
			t.Errorf("RegionOf(%q) = %q, want %q", ref, got, want)
		}
	}
}

func TestSeveralRegionsInTheVariableAreRefused(t *testing.T) {
	withProfiles(t, defaultProfile)
	t.Setenv("AWS_REGION", "us-east-1,eu-west-1")
	if _, err := Load(t.Context(), LoadOptions{}); err == nil || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("got %v", err)
	}
}
