package readiness_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"github.com/runtimewait/runtimewait/readiness"
)

func TestEndlessRepliesAreCutOff(t *testing.T) {
	const pingHead = "HTTP/1.1 200 OK\r\nApi-Version: 1.51\r\n"
	for name, c := range map[string]struct{ head, repeated string }{
		"a status line":   {"HTTP/1.1 200 ", "K"},
		"headers":         {pingHead, "X-Header: value\r\n"},
		"a body":          {pingHead + "\r\n", "OK"},
		"a chunked body":  {pingHead + "Transfer-Encoding: chunked\r\n\r\n", "2\r\nOK\r\n"},
		"a declared body": {pingHead + "Content-Length: 999999999999\r\n\r\n", "OK"},
		"an error":        {"HTTP/1.1 500 No\r\n\r\n", "no"},
		"zeros":           {"", "\x00"},
	} {
		t.Run(name, func(t *testing.T) {
			var sent atomic.Int64
			endpoint := serveRaw(t, "unix", func(conn net.Conn) {
				block := strings.Repeat(c.repeated, 1024)
				for _, err := io.WriteString(conn, c.head); err == nil; _, err = io.WriteString(conn, block) {
					sent.Add(int64(len(block)))
				}
			})
			// One attempt, but not a Check: half a million chunks can take more than its 10 s on a loaded machine.
			ctx, cancel := context.WithCancel(patient(t))
			defer cancel()
			var status readiness.Status
			err := waitForRuntime(ctx, endpoint, readiness.WithAPI(readiness.Docker), unhurried, readiness.WithProgress(func(s readiness.Status) {
				status = s
				cancel()
			}))
			if fails(t, err, status.Reason); sent.Load() > 4<<20 || len(err.Error()) > 2048 || status.Reason == readiness.ReasonNoAnswer {
				t.Errorf("after %d bytes: %v", sent.Load(), err)
			}
		})
	}
}

func TestAHugeGRPCReplyIsRefused(t *testing.T) {
	huge := []readiness.Condition{{Type: "RuntimeReady", Status: true, Message: strings.Repeat("x", 2<<20)}}
	fails(t, check(t, simulate(t, readiness.CRI, behavior{Conditions: huge})), readiness.ReasonServerError, "larger than max")
}

func TestGarbageIsNeverReady(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for _, head := range []string{"", "HTTP/1.1 ", "HTTP/1.1 200 OK\r\n", "\x00\x00\x00\x04\x00\x00\x00\x00\x00", "\x15\x03\x03"} {
		for range 10 {
			garbage := make([]byte, 300)
			_, _ = random.Read(garbage)
			status, err := checkOnce(patient(t), serveRaw(t, "unix", func(conn net.Conn) { _, _ = conn.Write(append([]byte(head), garbage...)) }))
			fails(t, err, status.Reason)
			isPrintable(t, err.Error())
		}
	}
}

func TestAServersTextHasNoControlCharacters(t *testing.T) {
	const nasty = "a\x1b[2J\x1b]0;title\x07\r\n\x00\u009b\u202eb"
	for _, endpoint := range []string{
		simulate(t, readiness.CRI, behavior{ServerError: nasty}),
		simulate(t, readiness.Docker, behavior{ServerError: nasty}),
		simulate(t, readiness.Containerd, behavior{PluginError: nasty, Version: nasty}),
		simulate(t, readiness.CRI, behavior{Name: nasty, Version: nasty, Conditions: []readiness.Condition{{Type: "RuntimeReady", Reason: nasty, Message: nasty}, {Type: nasty}}}),
		serveHTTP(t, "unix", answerWith(http.StatusOK, nasty)),
		"/run/" + nasty,
	} {
		status, err := checkOnce(patient(t), endpoint)
		isPrintable(t, fmt.Sprintf("%v %+v", err, status))
	}
}

func isPrintable(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		t.Errorf("%q is not printable", text)
	}
}
