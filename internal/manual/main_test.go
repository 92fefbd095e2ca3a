package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWritesWhatAReleaseShips(t *testing.T) {
	dir := t.TempDir()
	if err := write(dir); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"man/undlq.1":            "undlq-redrive(1)",
		"man/undlq-redrive.1":    "--max-bounces",
		"man/undlq-move-start.1": "--wait",
		"completions/undlq.bash": "__complete",
		"completions/undlq.zsh":  "#compdef undlq",
		"completions/undlq.fish": "complete -c undlq",
		"completions/undlq.ps1":  "Register-ArgumentCompleter",
	} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q (%v)", name, want, err)
		}
	}
}
