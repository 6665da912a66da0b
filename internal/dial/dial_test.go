package dial

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/fault"
)

type stream struct {
	io.Reader
	io.Writer
}

func (stream) Close() error { return nil }

func TestTheFirstBytesTellTheProtocol(t *testing.T) {
	for first, want := range map[string]Detected{
		"": Nothing, "HTTP/1.1 400 Bad Request": SpeaksHTTP1, "\x00\x00\x06\x04\x00\x00\x00\x00\x00": SpeaksHTTP2,
		"\x15\x03\x01\x00\x02": SpeaksTLS, "SSH-2.0-OpenSSH": SpeaksOther,
	} {
		ends := 0
		conn := &Conn{Conn: Adopt(stream{iotest.OneByteReader(strings.NewReader(first)), io.Discard}), OnEnd: func() { ends++ }}
		_, _ = io.ReadAll(conn)
		_, _ = io.ReadAll(conn)
		if got, _ := conn.Detected(); got != want || !conn.Ended() || ends != 1 {
			t.Errorf("%q: want protocol %d and one end, got %d and %d", first, want, got, ends)
		}
		conn.Close()
	}
}

func TestClosingIsNotTakenForTheServersEnd(t *testing.T) {
	near, _ := net.Pipe()
	conn := &Conn{Conn: near, OnEnd: func() { t.Error("OnEnd was called") }}
	conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil || conn.Ended() {
		t.Errorf("the read gave %v and Ended is %t", err, conn.Ended())
	}
}

func TestAnAdoptedStreamKeepsItsError(t *testing.T) {
	broken := errors.New("broken")
	conn := Adopt(stream{iotest.ErrReader(broken), io.Discard})
	defer conn.Close()
	if _, err := io.ReadAll(conn); !errors.Is(err, broken) {
		t.Errorf("got %v, want the stream's error", err)
	}
}

func TestAGuardReturnsOnTimeWithOneCallOutstanding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, discarded := NewGuard[int](), make(chan int, 3)
		for i := range 3 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := guard.Call(ctx, func() (int, error) {
				time.Sleep(time.Minute)
				return i, nil
			}, func(late int) { discarded <- late })
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("call %d gave %v, want the context's error", i, err)
			}
		}
		time.Sleep(time.Hour)
		if len(discarded) != 1 || <-discarded != 0 {
			t.Error("want only the first call to be made, and its late result discarded")
		}
	})
}

func TestANameServersRefusalIsNotTheRuntimes(t *testing.T) {
	route := NewForeign("tcp", new(callback.Relay), func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.DNSError{Name: "node.invalid", Err: "read: connection refused"}
	})
	if _, err := One(t.Context(), route, "node.invalid:2375", HTTP1); !fault.Is(err, fault.Unreachable) {
		t.Errorf("got %#v, want Unreachable", err)
	}
}
