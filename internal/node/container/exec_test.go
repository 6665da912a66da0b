package container

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/testutil/testtrace"
)

func (s *standIn) run(ctx context.Context, t *testing.T) (node.Output, error) {
	t.Helper()
	s.enters(t, "before a command", nil)
	return node.Through(s).Run(ctx, "true")
}

func TestACommandGivesItsOutputAndExitCodeInTheEnginesAPIVersion(t *testing.T) {
	// 1.24 is older than the client's minimum.
	for engine, used := range map[string]string{"1.24": "1.24", "1.51": "1.51", "9.0": client.MaxAPIVersion} {
		s := newStandIn(t, nil)
		s.with(func() { s.apiVersion = engine })
		if got, err := s.run(t.Context(), t); err != nil || got != (node.Output{Stdout: "out", Stderr: "err", Code: 7}) {
			t.Errorf("API %s: want both streams and code 7, got %+v and %v", engine, got, err)
		}
		var paths []string
		s.with(func() {
			for _, r := range s.requests {
				paths = append(paths, r.URL.Path)
			}
		})
		v := "/v" + used
		if want := []string{"/_ping", v + "/containers/node/json", v + "/containers/1234/exec", v + "/exec/e/start", v + "/exec/e/json"}; !slices.Equal(paths, want) {
			t.Errorf("API %s: requested %q, want %q", engine, paths, want)
		}
	}
}

func TestRequestsShareAConnectionUntilTheEngineClosesIt(t *testing.T) {
	s := newStandIn(t, kindNode)
	s.handle("logs", answer(200, logLine(0, "Starting")))
	for range 5 {
		s.enters(t, "during the boot", fault.ContainerStarting)
	}
	if dials := s.dials.Load(); dials != 1 {
		t.Errorf("five attempts made %d connections, want 1", dials)
	}
	s.Engine.idle.Close()
	s.enters(t, "after the idle connection has ended", fault.ContainerStarting)
}

func TestAPlainWebServerIsNoEngine(t *testing.T) {
	for _, body := range []string{"", "It works", "{}", "[]"} {
		s := newStandIn(t, nil)
		s.with(func() { s.apiVersion = "" })
		s.handle("json", answer(200, body))
		s.enters(t, "answering 200 and "+body, fault.UnknownServer)
	}
}

func TestAFieldThatTheClientCannotParseDoesNoHarm(t *testing.T) {
	for _, field := range []string{
		`"NetworkSettings": {"Networks": {"kind": {"IPv6Gateway": "fc00:f853:ccd:e793::1/64"}}}`,
		`"Config": {"ExposedPorts": {"30000-32767/tcp": {}}}`,
		`"HostConfig": {"Dns": ["none"]}`,
		`"Config": {"StopSignal": 15}`,
	} {
		s := newStandIn(t, nil)
		s.handle("json", answer(200, `{`+field+`, "Id": "1234", "Name": "/node", "State": {"Status": "running"}}`))
		s.enters(t, "with "+field, nil)
	}
}

func TestBehindAProxyThatRefusesThePingPathsHaveNoVersion(t *testing.T) {
	for _, code := range []int{403, 404} {
		s := newStandIn(t, nil)
		s.handle("_ping", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Del("Api-Version")
			w.WriteHeader(code)
		})
		s.enters(t, "after a ping that gave "+http.StatusText(code), nil)
		s.with(func() {
			if got := s.requests[1].URL.Path; got != "/containers/node/json" {
				t.Errorf("requested %s, which an older engine would refuse", got)
			}
		})
	}
}

func TestAnExecWithNoExitCodeYetHasNotSucceeded(t *testing.T) {
	for _, state := range []string{`{"Running": false, "ExitCode": null}`, `{"Running": true, "ExitCode": 0}`} {
		s := newStandIn(t, nil)
		s.enters(t, "before a command", nil)
		s.handle("json", func(w http.ResponseWriter, r *http.Request) {
			s.handle("json", nil)
			answer(200, state)(w, r)
		})
		if got, err := node.Through(s).Run(t.Context(), "false"); err != nil || got.Code != 7 {
			t.Errorf("after %s: want the code 7 that came later, got %+v and %v", state, got, err)
		}
	}
}

func TestAShortNameIsNotTakenForTheStartOfAnotherContainersID(t *testing.T) {
	const id = "db0123456789abcdef"
	for name, want := range map[string]*fault.Kind{"db": fault.ContainerAbsent, id[:12]: nil, "node": nil} {
		s := newStandIn(t, nil)
		s.with(func() { s.inspected.ID = id })
		s.Name = name
		s.enters(t, "asking for "+name, want)
	}
}

func TestRepliesAndOutputAreLimited(t *testing.T) {
	s := newStandIn(t, nil)
	s.handle("start", attach("\x01\x00\x00\x00\xff\xff\xff\xff"))
	if _, err := s.run(t.Context(), t); !errors.Is(err, dial.ErrTooLarge) {
		t.Errorf("a frame that claims 4 GiB gave %v, want the size limit", err)
	}
	s.handle("start", attach(strings.Repeat(frame(1, strings.Repeat("x", dial.MaxReply)), 5)))
	if _, err := s.run(t.Context(), t); err == nil || !strings.Contains(err.Error(), "more than the limit") {
		t.Errorf("5 MiB of output gave %v, want the size limit", err)
	}
	s.handle("json", answer(200, strings.Repeat(" ", 2*dial.MaxReply)))
	if _, err := s.Enter(t.Context()); !errors.Is(err, dial.ErrTooLarge) {
		t.Errorf("a reply of 2 MiB gave %v, want the size limit", err)
	}
}

func TestAnAttachEndsWithItsContext(t *testing.T) {
	for _, upgrades := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		closed, s := make(chan struct{}), newStandIn(t, nil)
		hang := func(conn net.Conn) {
			cancel()
			_, _ = io.Copy(io.Discard, conn)
			close(closed)
		}
		s.handle("start", func(w http.ResponseWriter, r *http.Request) {
			if upgrades {
				attach(frame(1, "out"), hang)(w, r)
			} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				defer conn.Close()
				hang(conn)
			}
		})
		if _, err := s.run(ctx, t); err == nil {
			t.Errorf("upgraded=%t: a command that never ended gave no error", upgrades)
		}
		<-closed
	}
}

func TestARefusedExecInAStoppingContainerIsNotTheEnginesFault(t *testing.T) {
	for _, c := range []struct {
		name    string
		code    int
		message string
		stops   bool
		want    string
	}{
		{"Docker", 409, "container is not running", true, "ContainerNotReady"},
		{"Podman", 500, "can only create exec sessions on running containers: container state improper", false, "ContainerNotReady"},
		{"other words", 500, "oops", true, "ContainerNotReady"},
		{"a failing engine", 500, "oops", false, "Unreachable"},
	} {
		s := newStandIn(t, nil)
		s.handle("exec", func(w http.ResponseWriter, r *http.Request) {
			if c.stops {
				s.with(func() { s.inspected.State.Status = "stopping" })
			}
			answer(c.code, `{"message": "`+c.message+`"}`)(w, r)
		})
		if _, err := s.run(t.Context(), t); err == nil || fault.From(err, fault.BadOption).Kind.Reason != fault.Reason(c.want) {
			t.Errorf("%s: want %s, got: %v", c.name, c.want, err)
		}
	}
}

func TestNothingIsLoggedOrTraced(t *testing.T) {
	s := newStandIn(t, nil)
	if _, err := s.run(testtrace.Forbid(t), t); err != nil {
		t.Fatal(err)
	}
}

func TestALogLineThatTheLimitHasCutIsNotQuoted(t *testing.T) {
	s := newStandIn(t, nil)
	s.with(func() { s.inspected.State.Status = "exited" })
	const first, cut = "first\n", "http://robot:hunter2"
	s.handle("logs", answer(200, first+strings.Repeat("\n", dial.MaxReply-len(first+cut))+cut+"@proxy\n"))
	if _, err := s.Enter(t.Context()); err == nil || !strings.HasSuffix(err.Error(), "its log ends: first") {
		t.Errorf("got %v", err)
	}
}
