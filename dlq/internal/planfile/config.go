package planfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/yamlfile"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/setting"
	"github.com/undlq/undlq/internal/textfile"
)

const configFileVersion = 1

// LoadConfig reads a config file.
func LoadConfig(path string) (dlqtype.Config, error) {
	if path == "" {
		path = defaultConfigPath()
	}
	data, err := textfile.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return dlqtype.Config{}, nil
	}
	// The file may say read_only, so one that cannot be read is never passed over.
	if err != nil {
		return dlqtype.Config{}, fmt.Errorf("cannot read the config file %s: %w; fix it, or name another with UNDLQ_CONFIG", path, err)
	}
	return parseConfig(path, data)
}

// defaultConfigPath is empty if there is no home to look in.
func defaultConfigPath() string {
	if path := os.Getenv("UNDLQ_CONFIG"); path != "" {
		return path
	}
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) && runtime.GOOS == "windows" {
		dir = os.Getenv("APPDATA")
	}
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(home, ".config")
	}
	path := filepath.Join(dir, "undlq", "config.yaml")
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return filepath.Join(dir, "undlq", "config.yml")
	}
	return path
}

// configQueueKey is all that Config.For can match. Any other key would be ignored in silence.
var configQueueKey = regexp.MustCompile(`^(arn:[a-z-]+:sqs:[a-z0-9-]+:\d+:)?[A-Za-z0-9_-]{1,80}(\.fifo)?$`)

func parseConfig(name string, data []byte) (dlqtype.Config, error) {
	file, err := yamlfile.Parse(name, data, configFileVersion)
	if err != nil {
		return dlqtype.Config{}, err
	}
	var config dlqtype.Config
	regions := func(v yamlfile.Value) { config.Regions = readRegions(v) }
	file.Root().Decode(yamlfile.Fields{
		Read: map[string]func(yamlfile.Value){
			"version":  func(yamlfile.Value) {}, // Parse has checked it.
			"defaults": func(v yamlfile.Value) { config.Defaults = readQueueConfig(v, regions) },
			"regions":  regions,
			"queues":   func(v yamlfile.Value) { config.Queues = readQueueConfigs(v) },
		},
		Elsewhere: belongs(`under "defaults:", or under a queue's name in "queues:"`, "archive_to", "sse", "sse_kms_key_id", "logs", "join", "rate", "read_only", "no_save", "ledger"),
	})
	if err := file.Err(); err != nil {
		return dlqtype.Config{}, err
	}
	return config, nil
}

func readQueueConfigs(value yamlfile.Value) map[string]dlqtype.QueueConfig {
	if value.IsNull() {
		return nil
	}
	queues := map[string]dlqtype.QueueConfig{}
	for key, settings := range value.Entries() {
		queue := key.Text()
		if queue != "" && !configQueueKey.MatchString(queue) {
			key.Failf("%q is not a queue's name or ARN; URLs and patterns do not work here", queue)
		}
		queues[queue] = readQueueConfig(settings, func(v yamlfile.Value) {
			v.Failf(`"regions" belongs at the top level, not under a queue`)
		})
	}
	return queues
}

func readExpressions(value yamlfile.Value) (texts []string) {
	for _, item := range value.Each() {
		texts = append(texts, readExpression(item))
	}
	return texts
}

func readRegions(value yamlfile.Value) (regions []string) {
	for _, item := range value.Each() {
		for region := range strings.SplitSeq(item.Text(), ",") {
			region = strings.TrimSpace(region)
			if err := awsx.CheckRegion(region); err != nil {
				item.Failf("%v", err)
			}
			regions = append(regions, region)
		}
	}
	return regions
}

func readQueueConfig(value yamlfile.Value, regions func(yamlfile.Value)) dlqtype.QueueConfig {
	var config dlqtype.QueueConfig
	if value.IsNull() {
		return config
	}
	var plan dlqtype.Plan
	read := map[string]func(yamlfile.Value){
		"logs":      func(v yamlfile.Value) { config.Logs = v.Texts() },
		"join":      func(v yamlfile.Value) { config.Join = readExpressions(v) },
		"regions":   regions,
		"read_only": func(v yamlfile.Value) { config.ReadOnly = v.Bool() },
		"no_save":   func(v yamlfile.Value) { config.NoSave = v.Bool() },
	}
	for _, key := range []string{"archive_to", "sse", "sse_kms_key_id", "rate", "ledger"} {
		read[key] = func(v yamlfile.Value) { readSetting(v, setting.ByKey(key), &plan) }
	}
	value.Decode(yamlfile.Fields{Read: read})
	config.ArchiveTo, config.SSE, config.SSEKMSKeyID, config.Rate, config.Ledger = plan.ArchiveTo, plan.SSE, plan.SSEKMSKeyID, plan.Rate, plan.Ledger
	return config
}
