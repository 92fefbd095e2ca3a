// Command undlq drains AWS dead-letter queues.
package main

import (
	"os"

	"github.com/undlq/undlq/internal/cli"
)

func main() { os.Exit(cli.Main()) }
