package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// watchSignals returns a context that a signal ends. stop gives the signals back their usual effect,
// and returns the one that came, or 0.
func watchSignals() (ctx context.Context, stop func() syscall.Signal) {
	ctx, cancel := context.WithCancel(context.Background())
	signals, caught := make(chan os.Signal, 1), make(chan syscall.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		defer cancel()
		first, _ := (<-signals).(syscall.Signal)
		caught <- first
	}()
	return ctx, func() syscall.Signal {
		signal.Stop(signals)
		close(signals)
		return <-caught
	}
}
