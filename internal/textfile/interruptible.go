package textfile

import (
	"context"
	"io"
)

// Interruptible lets Ctrl-C end a read from a terminal or a stalled pipe.
func Interruptible(ctx context.Context, in io.Reader) (out io.Reader, stop func()) {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, in)
		writer.CloseWithError(err)
	}()
	release := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	return reader, func() {
		release()
		_ = reader.Close() // A pipe's Close cannot fail.
	}
}
