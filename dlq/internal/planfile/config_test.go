package planfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/internal/statedir"
)

func TestOpensAVersion1Config(t *testing.T) {
	config, err := LoadConfig("testdata/v1/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const everywhere = "s3://dlq-archive/all"
	for queue, want := range map[string]dlqtype.QueueConfig{
		"other":      {ArchiveTo: everywhere, Rate: 20},
		plannedQueue: {ArchiveTo: everywhere, Rate: dlqtype.MaxRate, Logs: []string{"/ecs/orders", "/ecs/inventory"}, Ledger: "dynamodb://undlq"},
		"arn:aws:sqs:us-east-1:123456789012:payments-dlq.fifo": {ArchiveTo: everywhere, Rate: 20, Logs: []string{"/ecs/payments"}, ReadOnly: true},
	} {
		if diff := cmp.Diff(want, config.For(queue)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", queue, diff)
		}
	}
}

func TestTheConfigFileIsFoundInOrder(t *testing.T) {
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "USERPROFILE": home, "APPDATA": "", "XDG_CONFIG_HOME": "", "UNDLQ_CONFIG": ""} {
		t.Setenv(name, value)
	}
	wantRate := func(want dlqtype.Rate) {
		t.Helper()
		if config, err := LoadConfig(""); err != nil || config.Defaults.Rate != want {
			t.Fatalf("rate = %v, %v; want %v", config.Defaults.Rate, err, want)
		}
	}
	wantRate(0)
	for i, step := range []struct{ file, variable, value string }{
		{".config/undlq/config.yml", "HOME", ""},
		{".config/undlq/config.yaml", "HOME", ""},
		{"xdg/undlq/config.yaml", "XDG_CONFIG_HOME", "xdg"},
		{"own.yaml", "UNDLQ_CONFIG", "own.yaml"},
	} {
		if err := statedir.WriteFile(filepath.Join(home, step.file), []byte("\ufeffdefaults:\r\n  rate: "+dlqtype.Rate(i+1).String())); err != nil {
			t.Fatal(err)
		}
		t.Setenv(step.variable, filepath.Join(home, step.value))
		wantRate(dlqtype.Rate(i + 1))
	}
	t.Setenv("UNDLQ_CONFIG", os.DevNull)
	wantRate(0)
	if _, err := LoadConfig(home); err == nil {
		t.Error("a config file that cannot be read was passed over")
	}
}

func TestAConfigsMistakesGetTheirLineAndAFix(t *testing.T) {
	for text, want := range map[string]string{
		"defaults:\n  readonly: true":          `line 2: unknown field "readonly"; did you mean "read_only"?`,
		"read_only: true":                      `line 1: "read_only" belongs under "defaults:"`,
		"queue:\n  a: {}":                      `did you mean "queues"?`,
		"queues:\n  prod-*:\n    rate: 1":      `line 2: "prod-*" is not a queue's name or ARN`,
		"queues:\n  orders:\n  read_only: yes": "line 3: read_only must hold fields",
		"queues:\n  - orders":                  "line 2: queues must hold fields",
		"defaults:\n  rate: 0":                 "line 2: rate",
		"version: 2":                           "upgrade undlq",
	} {
		if _, err := parseConfig("config.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}
