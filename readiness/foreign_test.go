package readiness_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
)

// noDeadlines is like an SSH channel.
type noDeadlines struct{ net.Conn }

func (noDeadlines) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (noDeadlines) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (noDeadlines) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

func dialBelow(root string) readiness.Option {
	return readiness.WithDialer(func(_ context.Context, network, path string) (net.Conn, error) {
		conn, err := net.Dial(network, root+path)
		return noDeadlines{conn}, err
	})
}

func TestWithDialerLooksOnlyAtTheFarSide(t *testing.T) {
	near, far := testenv.Root(t), testenv.Dir(t)
	t.Setenv("CONTAINER_RUNTIME_ENDPOINT", simulate(t, readiness.Containerd, behavior{Path: near + containerdSocket}))
	if failure := fails(t, check(t, "auto", dialBelow(far)), readiness.ReasonSocketMissing); strings.Contains(failure.Error(), near) {
		t.Errorf("got %v", failure)
	}
	simulate(t, readiness.CRI, behavior{Path: far + crioSocket})
	if s, err := checkOnce(patient(t), "auto", dialBelow(far)); err != nil || s.Endpoint != "unix://"+crioSocket {
		t.Errorf("got %+v", s)
	}
}

type dialerFunc func(context.Context) (net.Conn, error)

func (d dialerFunc) Dialer() func(context.Context) (net.Conn, error) { return d }

func TestAFunctionThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		release := make(chan bool)
		defer close(release)
		stuck := func() error {
			calls.Add(1)
			<-release
			return io.EOF
		}
		for _, opt := range options(
			readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) { return nil, stuck() }),
			readiness.WithExec("node", func(context.Context, []string, io.Writer, io.Writer) error { return stuck() }),
			readiness.WithDockerClient(dialerFunc(func(context.Context) (net.Conn, error) { return nil, stuck() })),
		) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			failure := fails(t, waitForRuntime(ctx, "auto", opt), readiness.ReasonNoAnswer)
			if cancel(); failure.Status.Elapsed != time.Hour || calls.Swap(0) != 1 {
				t.Errorf("got %+v", failure.Status)
			}
		}
	})
}

func TestWithDockerClientAsksTheEngineItself(t *testing.T) {
	s, err := checkOnce(patient(t), "auto", readiness.WithDockerClient(&dockerClient{pathOf(simulate(t, readiness.Docker, behavior{}))}))
	if err != nil || s.Runtime != "docker" {
		t.Errorf("got %+v", s)
	}
}

// crictlSays is a node with no shell, whose crictl info has the given output.
func crictlSays(stdout, stderr string, failed bool) readiness.Option {
	return readiness.WithExec("node", func(_ context.Context, argv []string, out, errOut io.Writer) error {
		switch {
		case argv[0] != "crictl":
			return fmt.Errorf("exec: %q: executable file not found in $PATH", argv[0])
		case slices.Contains(argv, "--max-retries=0"):
			fmt.Fprintln(errOut, "Incorrect Usage: flag provided but not defined: -max-retries")
			return errors.New("exit status 1")
		case slices.Contains(argv, "info"):
			fmt.Fprint(out, stdout)
			fmt.Fprint(errOut, stderr)
		}
		if failed {
			return fmt.Errorf("exit status 1, with output %s", stdout) // as kind's does
		}
		return nil
	})
}

func TestWithExecJudgesTheOutput(t *testing.T) {
	const secret = `"config": {"registry": {"password": "hunter2"}}`
	info := func(ready bool) string {
		return fmt.Sprintf("WARN no config\r\n{\r\n"+`"status": {"conditions": [{"type": "RuntimeReady", "status": %t}]}, %s}`, ready, secret)
	}
	for name, c := range map[string]struct {
		node   readiness.Option
		reason readiness.Reason
	}{
		"ready":                   {crictlSays(info(true), "", false), "Ready"},
		"false, with success":     {crictlSays(info(false), "", false), "RuntimeNotReady"},
		"nothing, with success":   {crictlSays("", "", false), "ServerError"},
		"garbage, with success":   {crictlSays(secret, "", false), "ServerError"},
		"true, with failure":      {crictlSays(info(true), "", true), "Unreachable"},
		"too much":                {crictlSays(info(true)+strings.Repeat(" ", 5<<20), "", false), "ServerError"},
		"initializing":            {crictlSays("", "rpc error: code = Unknown desc = server is not initialized yet", true), "Initializing"},
		"no socket":               {crictlSays("", "dial unix /x.sock: connect: no such file or directory", true), "SocketMissing"},
		"a forbidden socket":      {crictlSays("", "dial unix /x.sock: connect: permission denied", true), "PermissionDenied"},
		"a server's such words":   {crictlSays("", "rpc error: code = Unknown desc = open /x: permission denied", true), "ServerError"},
		"a node that has stopped": {crictlSays("", "Error response from daemon: container is not running", true), "Unreachable"},
	} {
		s, err := checkOnce(patient(t), "/x.sock", c.node)
		if s.Reason != c.reason || strings.Contains(fmt.Sprint(s, err), "hunter2") {
			t.Errorf("%s: %+v", name, s)
		}
	}
}

func TestWithExecKeepsTheEnginesComplaint(t *testing.T) {
	const complaint = "OCI runtime exec failed: unable to apply caps: operation not permitted"
	fails(t, check(t, "/x.sock", crictlSays(complaint+"\r\n", "", true)), readiness.ReasonUnreachable, complaint)
}

func TestWithExecKeepsTheRunnersError(t *testing.T) {
	absent := errors.New(`container "node" in namespace "default": not found`)
	err := check(t, "auto", readiness.WithExec("node", func(context.Context, []string, io.Writer, io.Writer) error { return absent }))
	if fails(t, err, readiness.ReasonUnreachable, absent.Error()); !errors.Is(err, absent) {
		t.Error("the runner's error is not the cause")
	}
}

func TestPreflight(t *testing.T) {
	endpoint := simulate(t, readiness.Containerd, behavior{V1Alpha2Only: true})
	report, err := runPreflight(patient(t), endpoint, preflight.Config{KubeletVersion: "1.30"}, dialBelow(""))
	if !fails(t, err, readiness.ReasonPreflightFailed, "cri-version", "upgrade").Permanent || len(report.Findings) != 9 {
		t.Fatalf("got %+v", report)
	}
	for _, f := range report.Findings {
		if f.Check != preflight.CRIVersion && f.Check != preflight.Responsive && f.Result != preflight.Unknown {
			t.Errorf("this machine's files stood in for the far side's: %+v", f)
		}
	}
	_, err = runPreflight(patient(t), endpoint, preflight.Config{Skip: []preflight.Check{"nope"}})
	fails(t, err, readiness.ReasonInvalidOption, "nope")
	_, err = runPreflight(patient(t), testenv.Dir(t), preflight.Config{}, readiness.WithFailFast(0))
	fails(t, err, readiness.ReasonNotASocket)
}
