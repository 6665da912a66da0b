package main

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
)

const (
	// patience is how long one write may stall once the wait has ended.
	patience = 400 * time.Millisecond
	// lastChance follows it. If this whole process was held up, the write has had no time yet.
	lastChance = 50 * time.Millisecond
	// chunkSize is the most bytes in one write. A pipe makes room a page at a time, so a larger write would make
	// a slow reader look like one that has stopped.
	chunkSize = 4096
	// maxPending is how much output may queue up before Write waits for the reader.
	maxPending = 1 << 20
)

// impatientWriter keeps a full pipe, or a terminal under Ctrl-S, from holding the command past its timeout or a signal.
// It queues the output for one goroutine to write. Once ended is closed, it gives up on a reader that has stopped,
// but not on one that is only slow.
type impatientWriter struct {
	w     io.Writer
	ended <-chan struct{}

	mu      sync.Mutex
	pending bytes.Buffer
	// drained is closed when the goroutine has nothing more to write. It is nil while there is no goroutine.
	drained chan struct{}
	// lastWrite is when the latest write to w began.
	lastWrite time.Time
	// err is the first failure, after which all output is dropped.
	err error
}

func (w *impatientWriter) Write(p []byte) (int, error) {
	if w.enqueue(p) > maxPending {
		return len(p), w.Flush()
	}
	return len(p), nil
}

func (w *impatientWriter) enqueue(p []byte) (pending int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil || len(p) == 0 {
		return 0
	}
	w.pending.Write(p)
	if w.drained == nil {
		w.drained = make(chan struct{})
		w.lastWrite = time.Now()
		go w.drain()
	}
	return w.pending.Len()
}

func (w *impatientWriter) drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.pending.Len() > 0 && w.err == nil {
		chunk := w.nextChunk()
		w.lastWrite = time.Now()
		w.mu.Unlock()
		_, err := w.w.Write(chunk)
		w.mu.Lock()
		if err != nil {
			w.err = err
		}
	}
	close(w.drained)
	w.drained = nil
}

// nextChunk ends with a whole line where it can, so that another writer to the same pipe does not split one.
func (w *impatientWriter) nextChunk() []byte {
	size := w.pending.Len()
	if size > chunkSize {
		size = bytes.LastIndexByte(w.pending.Bytes()[:chunkSize], '\n') + 1
	}
	if size == 0 {
		size = chunkSize
	}
	return bytes.Clone(w.pending.Next(size))
}

// Flush waits until all the output is written. It returns os.ErrDeadlineExceeded if it has given up on the reader.
// The goroutine is then left in its write, which nothing but the process's exit can interrupt.
func (w *impatientWriter) Flush() error {
	for {
		drained, giveUpAt, err := w.state()
		if drained == nil || err != nil {
			return err
		}
		select {
		case <-drained:
			continue
		case <-w.ended:
		}
		select {
		case <-drained:
			continue
		case <-time.After(time.Until(giveUpAt)):
		}
		select {
		case <-drained:
		case <-time.After(lastChance):
			w.giveUpIfStalled()
		}
	}
}

func (w *impatientWriter) state() (drained <-chan struct{}, giveUpAt time.Time, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.drained, w.lastWrite.Add(patience), w.err
}

func (w *impatientWriter) giveUpIfStalled() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.drained != nil && time.Since(w.lastWrite) >= patience {
		w.err = os.ErrDeadlineExceeded
	}
}

// unqueued waits for each write, so that frames do not pile up before a slow terminal.
type unqueued struct{ w *impatientWriter }

func (u unqueued) Write(p []byte) (int, error) {
	u.w.enqueue(p)
	return len(p), u.w.Flush()
}
