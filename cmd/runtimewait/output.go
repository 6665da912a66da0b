package main

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// impatientWriter keeps a full pipe, or a terminal under Ctrl-S, from holding the command past its timeout or a signal.
// Once ended is closed, a write that stalls is abandoned, and so are all after it.
type impatientWriter struct {
	w     io.Writer
	ended <-chan struct{}

	mu      sync.Mutex
	stalled bool
}

func (w *impatientWriter) Write(p []byte) (int, error) {
	const patience = 500 * time.Millisecond
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stalled {
		return 0, os.ErrDeadlineExceeded
	}
	written := make(chan error, 1)
	go func(p []byte) {
		_, err := w.w.Write(p)
		written <- err
	}(bytes.Clone(p))
	select {
	case err := <-written:
		return len(p), err
	case <-w.ended:
	}
	select {
	case err := <-written:
		return len(p), err
	case <-time.After(patience):
		w.stalled = true
		return 0, os.ErrDeadlineExceeded
	}
}

// terminal returns a screen's present size, in which zero stands for unknown.
type terminal func() (width, height int)

// terminalOf returns nil unless file is a terminal that takes escape sequences.
func terminalOf(file *os.File) terminal {
	if !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || !enableEscapes(file) {
		return nil
	}
	return func() (int, int) {
		width, height, _ := term.GetSize(int(file.Fd()))
		return width, height
	}
}
