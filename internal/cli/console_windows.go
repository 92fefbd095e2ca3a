package cli

import (
	"io"
	"os"

	"golang.org/x/sys/windows"
)

const terminalDevice = "CONIN$"

// enableEscapes asks the console to act on escape codes, which older ones print instead.
func enableEscapes(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	var mode uint32
	console := windows.Handle(file.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
