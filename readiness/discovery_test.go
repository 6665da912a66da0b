package readiness_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

const containerdSocket, crioSocket, dockerSocket = "/run/containerd/containerd.sock", "/run/crio/crio.sock", "/var/run/docker.sock"

func TestSettingsInTheirOrder(t *testing.T) {
	root := testenv.Root(t)
	simulate(t, readiness.Containerd, behavior{Path: root + containerdSocket})
	setVariables(t, fmt.Sprintf("CONTAINER_RUNTIME_ENDPOINT=%s/1 CONTAINERD_ADDRESS=%[1]s/2 DOCKER_HOST=unix://%[1]s/3 CONTAINER_HOST=unix://%[1]s/4", root))
	testenv.WriteFile(t, root+"/etc/crictl.yaml", "runtime-endpoint: unix://"+root+"/5\n")
	testenv.WriteFile(t, root+"/.docker/config.json", `{"currentContext": "mine"}`)
	testenv.WriteFile(t, fmt.Sprintf("%s/.docker/contexts/meta/%x/meta.json", root, sha256.Sum256([]byte("mine"))),
		`{"Endpoints": {"docker": {"Host": "unix://`+root+`/6"}}}`)

	if s, _ := checkOnce(patient(t), "auto", readiness.WithAPI(readiness.Docker)); s.Source != "DOCKER_HOST" {
		t.Errorf("for Docker, got %+v", s)
	}
	for i, c := range []struct {
		source string
		api    readiness.API
		remove func() error
	}{
		{"CONTAINER_RUNTIME_ENDPOINT", readiness.CRI, func() error { return os.Setenv("CONTAINER_RUNTIME_ENDPOINT", "") }},
		{"CONTAINERD_ADDRESS", readiness.Containerd, func() error { return os.Unsetenv("CONTAINERD_ADDRESS") }},
		{"DOCKER_HOST", readiness.Docker, func() error { return os.Unsetenv("DOCKER_HOST") }},
		{"CONTAINER_HOST", readiness.Docker, func() error { return os.Unsetenv("CONTAINER_HOST") }},
		{root + "/etc/crictl.yaml", readiness.CRI, func() error { return os.Remove(root + "/etc/crictl.yaml") }},
		{`Docker context "mine"`, readiness.Docker, func() error { return os.Remove(root + "/.docker/config.json") }},
	} {
		// A setting never falls back, though the hint names the socket that is live.
		s := fails(t, check(t, "auto"), readiness.ReasonSocketMissing, "(from "+c.source+")", "listening on unix://"+root+containerdSocket).Status
		if s.Endpoint != fmt.Sprint("unix://", root, "/", i+1) || s.API != c.api {
			t.Errorf("got %+v", s)
		}
		must(t, c.remove())
	}
	must(t, check(t, "auto"))
}

func TestABadSettingFailsAtOnce(t *testing.T) {
	testenv.Root(t)
	t.Setenv("DOCKER_HOST", "unix://var/run/docker.sock")
	fails(t, waitForRuntime(patient(t), "auto"), readiness.ReasonInvalidEndpoint, "DOCKER_HOST", "unix:///var/run/docker.sock")
}

// lookedFor checks that the error's cause has the path, and its short message does not.
func lookedFor(t *testing.T, err error, path string) {
	t.Helper()
	failure := fails(t, err, readiness.ReasonSocketMissing, "none of the well-known sockets exists")
	if cause := new(fs.PathError); !errors.As(err, &cause) || !strings.Contains(cause.Path, path) || strings.Contains(failure.Status.Message, path) {
		t.Errorf("%s is not in the cause alone: %v, %v", path, err, failure.Unwrap())
	}
}

func TestEveryWellKnownSocketIsFoundLate(t *testing.T) {
	userRun := fmt.Sprint("/run/user/", os.Getuid())
	for api, paths := range map[readiness.API][]string{
		readiness.CRI: {
			containerdSocket, crioSocket, "/run/cri-dockerd.sock", "/run/k3s/containerd/containerd.sock", "/run/k0s/containerd.sock",
			"/var/snap/microk8s/common/run/containerd.sock",
		},
		readiness.Docker: {
			dockerSocket, userRun + "/docker.sock", "/.docker/run/docker.sock", "/.docker/desktop/docker.sock", "/.colima/default/docker.sock",
			"/run/podman/podman.sock", userRun + "/podman/podman.sock",
		},
	} {
		for _, path := range paths {
			root := testenv.Root(t)
			lookedFor(t, check(t, "auto"), root+path)
			w := startWait(t, "auto")
			w.reaches(readiness.ReasonSocketMissing)
			simulate(t, api, behavior{Path: root + path})
			if s := w.endsReady(); s.Endpoint != "unix://"+root+path || s.Source != "well-known sockets" || s.API != api {
				t.Errorf("got %+v", s)
			}
		}
	}
}

func TestWhichWellKnownSocketCounts(t *testing.T) {
	stale := func(t *testing.T, path string) {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		staleSocket(t, path)
	}
	running := func(api readiness.API, b behavior) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			b.Path = path
			simulate(t, api, b)
		}
	}
	docker, withoutCRI := running(readiness.Docker, behavior{}), running(readiness.Containerd, behavior{DisableCRI: true})
	for name, c := range map[string]struct {
		first, second func(*testing.T, string)
		socket        string
		reason        readiness.Reason
	}{
		"CRI goes first":                {running(readiness.Containerd, behavior{}), docker, containerdSocket, "Ready"},
		"a starting one holds back":     {running(readiness.Containerd, behavior{InitFor: time.Hour}), docker, containerdSocket, "Initializing"},
		"a stale one does not":          {stale, docker, dockerSocket, "Ready"},
		"nor one without CRI":           {withoutCRI, docker, dockerSocket, "Ready"},
		"one with hope prevents an end": {withoutCRI, stale, dockerSocket, "ConnectionRefused"},
		"all are permanent":             {withoutCRI, func(*testing.T, string) {}, containerdSocket, "CRIDisabled"},
	} {
		t.Run(name, func(t *testing.T) {
			root := testenv.Root(t)
			c.first(t, root+containerdSocket)
			c.second(t, root+dockerSocket)
			if s, _ := checkOnce(patient(t), "auto"); s.Reason != c.reason || s.Endpoint != "unix://"+root+c.socket {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func TestASocketThatIsHeldBackCausesNoSpinning(t *testing.T) {
	root := testenv.Root(t)
	w := startWait(t, "auto", readiness.WithBackoff(200*time.Millisecond, 200*time.Millisecond), unhurried)
	w.reaches(readiness.ReasonSocketMissing)
	simulate(t, readiness.Containerd, behavior{Path: root + containerdSocket, InitFor: time.Hour})
	w.reaches(readiness.ReasonInitializing)
	simulate(t, readiness.Docker, behavior{Path: root + dockerSocket})
	time.Sleep(time.Second)
	if s := fails(t, w.stop(), readiness.ReasonInitializing).Status; s.Attempts > 30+int(s.Elapsed/(100*time.Millisecond)) {
		t.Errorf("there were %d attempts in %v", s.Attempts, s.Elapsed)
	}
}

func TestDockerNeverStandsInForCRI(t *testing.T) {
	root := testenv.Root(t)
	t.Setenv("DOCKER_HOST", simulate(t, readiness.Docker, behavior{Path: root + dockerSocket}))
	lookedFor(t, check(t, "auto", readiness.WithAPI(readiness.CRI)), root+crioSocket)
	fails(t, check(t, "auto", readiness.WithNetworkReady()), readiness.ReasonSocketMissing, "exists for the cri API")
	fails(t, check(t, "auto", withCRISocket("")), readiness.ReasonSocketMissing, "none of these sockets exists: "+root+containerdSocket)
}
