// Command manual writes the man pages and shell completions that a release ships.
//
//	go run ./internal/manual DIR
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/undlq/undlq/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manual DIR")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	// The page of a command that is gone must not be shipped.
	if err := errors.Join(os.RemoveAll(man), os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cli.Commands()
	root.DisableAutoGenTag = true
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "undlq", Manual: "undlq manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "undlq.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "undlq.zsh")),
		root.GenFishCompletionFile(filepath.Join(completions, "undlq.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, "undlq.ps1")),
	)
}
