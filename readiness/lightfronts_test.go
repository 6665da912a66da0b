package readiness_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/dockerapi"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

// socketClient is a Docker client of a socket.
type socketClient string

func (c socketClient) DaemonHost() string { return string(c) }

func (c socketClient) Dialer() func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", pathOf(string(c)))
	}
}

// endpointsInEveryState has a socket for each way in which a wait on one can end.
func endpointsInEveryState(t *testing.T) map[string]string {
	dir := testenv.Dir(t)
	staleSocket(t, dir+"/stale")
	return map[string]string{
		"containerd":    simulate(t, readiness.Containerd, behavior{}),
		"CRI-O":         crio(t),
		"Docker":        simulate(t, readiness.Docker, behavior{}),
		"Docker 29":     docker29(t, answerPing),
		"initializing":  simulate(t, readiness.Containerd, behavior{InitFor: time.Hour}),
		"CRI disabled":  simulate(t, readiness.Containerd, behavior{DisableCRI: true}),
		"Docker failed": simulate(t, readiness.Docker, behavior{ServerError: "oops"}),
		"a web server":  serveHTTP(t, "unix", answerWith(http.StatusOK, "hello")),
		"silent":        serveRaw(t, "unix", staySilent),
		"missing":       "unix://" + dir + "/missing",
		"stale":         "unix://" + dir + "/stale",
		"a directory":   "unix://" + dir,
	}
}

// timeoutReason returns the reason in err if it is one that a timed-out attempt gives, and otherwise "".
func timeoutReason(err error) string {
	return regexp.MustCompile(`\((NoAnswer|Unreachable)\)`).FindString(fmt.Sprint(err))
}

// agree runs a light wait and a full one side by side, and compares how they end.
func agree(t *testing.T, name string, light func(context.Context) error, endpoint string, option readiness.Option, sameWords bool) {
	runBoth := func() (got, want error) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		var waiting sync.WaitGroup
		waiting.Go(func() { want = waitForRuntime(ctx, endpoint, option) })
		got = light(ctx)
		waiting.Wait()
		return got, want
	}
	ctx := patient(t)
	got, want := runBoth()
	// A light wait has no option to lengthen its attempts, and a stall can make the last one time out for only one of the two.
	for timeoutReason(got) != timeoutReason(want) && ctx.Err() == nil {
		t.Logf("%s: only one timed out, so asking again:\n got: %v\nwant: %v", name, got, want)
		got, want = runBoth()
	}
	for _, cause := range []error{nil, context.DeadlineExceeded, fs.ErrNotExist} {
		if errors.Is(got, cause) != errors.Is(want, cause) {
			t.Errorf("%s: they differ in matching %v:\n got: %v\nwant: %v", name, cause, got, want)
		}
	}
	var failure *readiness.Error
	if got == nil || !errors.As(want, &failure) {
		return
	}
	parts := []string{string(failure.Status.Reason), failure.Status.Endpoint}
	if sameWords {
		parts = append(parts, failure.Status.Message, failure.Status.Hint)
	}
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(got.Error()), strings.ToLower(part)) {
			t.Errorf("%s: %q is missing from: %v", name, part, got)
		}
	}
}

func TestTheLightFrontsEndAsTheFullOneDoes(t *testing.T) {
	t.Parallel()
	var comparing sync.WaitGroup
	defer comparing.Wait()
	for name, endpoint := range endpointsInEveryState(t) {
		comparing.Go(func() {
			agree(t, "cri.Wait on "+name,
				func(ctx context.Context) error { return criWait(ctx, endpoint) },
				endpoint, readiness.WithAPI(readiness.CRI), true)
		})
		// Without gRPC, dockerapi cannot ask a CRI runtime for its name.
		speaksCRI := slices.Contains([]string{"containerd", "CRI-O", "initializing", "CRI disabled"}, name)
		comparing.Go(func() {
			agree(t, "dockerapi.Wait on "+name,
				func(ctx context.Context) error { return dockerWait(ctx, socketClient(endpoint)) },
				"auto", readiness.WithDockerClient(socketClient(endpoint)), !speaksCRI)
		})
	}
}

func TestTheLightFrontsWaitForALateRuntime(t *testing.T) {
	t.Parallel()
	late := behavior{StartAfter: 100 * time.Millisecond, InitFor: 100 * time.Millisecond}
	must(t, cri.Wait(patient(t), pathOf(simulate(t, readiness.Containerd, late))))
	must(t, dockerapi.Wait(patient(t), socketClient(simulate(t, readiness.Docker, late))))
}

func TestTheLightFrontsRefuseWhatTheyCannotReach(t *testing.T) {
	t.Parallel()
	for _, endpoint := range []string{"auto", "tcp://127.0.0.1:1", "ssh://node.invalid", "container://node", "", "containerd.sock"} {
		want := "readiness.WaitForRuntime"
		if endpoint == "containerd.sock" {
			want = "./containerd.sock"
		}
		if err := cri.Wait(patient(t), endpoint); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want an error that names %s, got: %v", endpoint, want, err)
		}
	}
	if err := dockerapi.Wait(patient(t), (*socketClient)(nil)); err == nil || !strings.Contains(err.Error(), "nil") {
		t.Errorf("want an error for a nil client, got: %v", err)
	}
}

func TestAnErrorHasTheCallersCause(t *testing.T) {
	t.Parallel()
	missing := "unix://" + testenv.Dir(t) + "/x.sock"
	exited := errors.New("containerd exited: status 1")
	for name, wait := range map[string]func(context.Context) error{
		"WaitForRuntime": func(ctx context.Context) error { return waitForRuntime(ctx, missing) },
		"cri.Wait":       func(ctx context.Context) error { return criWait(ctx, missing) },
		"dockerapi.Wait": func(ctx context.Context) error { return dockerWait(ctx, socketClient(missing)) },
		"WaitForAll": func(ctx context.Context) error {
			_, err := waitForAll(ctx, []string{missing, missing})
			return err
		},
	} {
		ctx, cancel := context.WithCancelCause(patient(t))
		time.AfterFunc(20*time.Millisecond, func() { cancel(exited) })
		err := wait(ctx)
		if !errors.Is(err, context.Canceled) || !errors.Is(err, exited) || strings.Count(err.Error(), exited.Error()) != 1 {
			t.Errorf("%s: want the cause once, got: %v", name, err)
		}
		plain, stop := context.WithTimeout(patient(t), time.Millisecond)
		if err := wait(plain); strings.Contains(err.Error(), "deadline exceeded") {
			t.Errorf("%s: a context with no cause of its own is quoted: %v", name, err)
		}
		stop()
	}
}

func TestADockerClientsSocketIsWatched(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux watches sockets")
	}
	t.Parallel()
	path := testenv.Dir(t) + "/docker.sock"
	client := readiness.WithDockerClient(socketClient("unix://" + path))
	w := startWait(t, "auto", client, readiness.WithBackoff(time.Hour, time.Hour), unhurried)
	w.reaches(readiness.ReasonSocketMissing)
	placeSocket(t, readiness.Docker, path)
	w.endsReady()
}

func TestADirectoryInThePlaceOfADockerClientsSocket(t *testing.T) {
	t.Parallel()
	client := readiness.WithDockerClient(socketClient("unix://" + testenv.Dir(t)))
	fails(t, check(t, "auto", client), readiness.ReasonNotASocket, "directory")
}
