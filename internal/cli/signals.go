package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// repeatWindow is how soon a repeated signal counts as the same one: timeout(1)
// and some shells signal both the process and its group.
const repeatWindow = 100 * time.Millisecond

// Main runs the process's own command line, on its own streams and signals.
func Main() int {
	paceCollector()
	// Without a handler, a write to a closed pipe kills the process while it holds messages.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Respect nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		<-signals
		stop()
		awaitSecondInterrupt(signals)
		fmt.Fprintln(os.Stderr, "\nStopped at once. Held messages come back within their visibility timeout; `undlq resume` finishes the run.")
		os.Exit(exitInterrupted)
	}()
	return Run(ctx, os.Args[1:], Options{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}

func awaitSecondInterrupt(signals <-chan os.Signal) {
	first := time.Now()
	for received := range signals {
		if received == os.Interrupt && time.Since(first) > repeatWindow {
			return
		}
	}
}
