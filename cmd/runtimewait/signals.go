package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// surviveBrokenPipes makes a write to a closed stdout or stderr fail, where it would otherwise kill the process.
// signal.Ignore would do that too, but COMMAND would inherit it.
func surviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// watchSignals returns a context that a signal ends. caught gives the signals back their usual effect,
// and returns the one that came, or 0.
func watchSignals(parent context.Context) (ctx context.Context, caught func() syscall.Signal) {
	ctx, cancel := context.WithCancel(parent)
	signals := make(chan os.Signal, 1)
	first := make(chan syscall.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		received, ok := (<-signals).(syscall.Signal)
		first <- received
		if ok {
			cancel()
		}
	}()
	return ctx, func() syscall.Signal {
		signal.Stop(signals)
		close(signals)
		return <-first
	}
}
