package dial

import (
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// slowStream is a stream whose read ends only some time after it has been closed.
type slowStream struct {
	io.Writer
	delay     time.Duration
	closed    chan struct{}
	readEnded atomic.Bool
}

func newSlowStream(delay time.Duration) *slowStream {
	return &slowStream{Writer: io.Discard, delay: delay, closed: make(chan struct{})}
}

func (s *slowStream) Read([]byte) (int, error) {
	<-s.closed
	time.Sleep(s.delay)
	s.readEnded.Store(true)
	return 0, io.EOF
}

func (s *slowStream) Close() error {
	close(s.closed)
	return nil
}

func TestClosingAnAdoptedStreamWaitsForItsGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := newSlowStream(time.Hour)
		Adopt(own).Close()
		foreign := newSlowStream(foreignCloseLimit / 2)
		adoptForeign(foreign).Close()
		if !own.readEnded.Load() || !foreign.readEnded.Load() {
			t.Errorf("the read had ended: %t for our own stream, %t for a caller's", own.readEnded.Load(), foreign.readEnded.Load())
		}
	})
}

func TestACallersStuckStreamDoesNotHoldClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := newSlowStream(time.Hour)
		adoptForeign(stuck).Close()
		if stuck.readEnded.Load() {
			t.Error("Close waited for the caller's read")
		}
		time.Sleep(2 * time.Hour) // the bubble must end with no goroutine left
	})
}
