package callback

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

//go:noinline
func indexOutOfRange() error { return []error{}[len(os.Args)] }

//go:noinline
func panicsWithAWord() error { panic("boom") }

// relayed calls f in another goroutine, and raises its panic in this one.
func relayed(f func() error) {
	relay := new(Relay)
	stopped := make(chan struct{})
	relay.Open(func() { close(stopped) })
	go func() { _ = relay.Do(f) }()
	<-stopped
	relay.Close()
}

func TestARuntimeErrorSaysWhereItHappened(t *testing.T) {
	defer func() {
		failure, ok := recover().(runtime.Error)
		if !ok || !strings.Contains(failure.Error(), "index out of range") || !strings.Contains(failure.Error(), "indexOutOfRange") {
			t.Errorf("want a runtime error with its first stack, got %v", failure)
		}
	}()
	relayed(indexOutOfRange)
}

func TestACrashShowsTheFirstStack(t *testing.T) {
	if os.Getenv("CRASH") != "" {
		relayed(panicsWithAWord)
	}
	crash := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
	crash.Env = append(os.Environ(), "CRASH=1")
	output, err := crash.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "panic: boom") || !strings.Contains(string(output), "panicsWithAWord") {
		t.Errorf("want a crash with the value and the first stack, got %v:\n%s", err, output)
	}
}
