package trial

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// shell passes the line as it is, since cmd.exe has quoting rules of its own.
// In its own process group, the handler does not take the console's Ctrl-C for a failure of the message.
func shell(ctx context.Context, line string) *exec.Cmd {
	process := exec.CommandContext(ctx, cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	process.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`, CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	process.Cancel = func() error {
		return exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(process.Process.Pid)).Run()
	}
	return process
}

// killChildren has nothing to do, as taskkill ends the whole tree.
func killChildren(*exec.Cmd) {}

// checkSyntax finds nothing, as cmd.exe cannot check a line without running it.
func checkSyntax(context.Context, string) string { return "" }
