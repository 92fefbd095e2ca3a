//go:build !windows

package cli

import "io"

const terminalDevice = "/dev/tty"

func enableEscapes(io.Writer) bool { return true }
