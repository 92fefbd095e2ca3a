//go:build unix

package trial

import (
	"context"
	"os/exec"
	"syscall"
)

// shell gives the command a session of its own: its children can be ended with it, and none can draw on the terminal.
func shell(ctx context.Context, line string) *exec.Cmd {
	process := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// SIGTERM comes first, as `docker run` passes it on to its container.
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGTERM) }
	return process
}

// killChildren ends what SIGTERM did not.
func killChildren(process *exec.Cmd) {
	if process.Process != nil {
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // Usually none is left.
	}
}

// checkSyntax returns the shell's complaint about a command line, without running it.
func checkSyntax(ctx context.Context, line string) string {
	complaint, err := exec.CommandContext(ctx, "/bin/sh", "-n", "-c", line).CombinedOutput()
	if err == nil {
		return ""
	}
	return string(complaint)
}
