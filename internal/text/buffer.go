package text

import (
	"bytes"
	"sync"
)

// Buffer keeps the first Limit bytes written to it and drops the rest.
// It may be read while a command that was given up on still writes.
type Buffer struct {
	Limit int

	mu         sync.Mutex
	data       []byte
	overflowed bool
}

// Write never fails, so that a talkative command is not blocked.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	room := b.Limit - len(b.data)
	b.overflowed = b.overflowed || len(p) > room
	b.data = append(b.data, p[:min(len(p), room)]...)
	return len(p), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.data)
}

// Lines is String for text that may be quoted. It leaves out a last line that the limit has cut,
// since half a secret is not recognized.
func (b *Buffer) Lines() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if end := bytes.LastIndexByte(b.data, '\n'); b.overflowed && end >= 0 {
		return string(b.data[:end+1])
	}
	return string(b.data)
}

// Overflowed reports whether anything was dropped.
func (b *Buffer) Overflowed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.overflowed
}
