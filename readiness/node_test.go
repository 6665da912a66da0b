package readiness_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

func TestContainersThatCannotBeEntered(t *testing.T) {
	justNow := time.Now().Add(time.Hour).Format(time.RFC3339)
	states := map[string]string{
		"created":  `"Status": "created"`,
		"paused":   `"Status": "paused"`,
		"looping":  `"Status": "restarting", "ExitCode": 1`,
		"booting":  `"Status": "running", "StartedAt": "` + justNow + `"`,
		"exited":   `"Status": "exited", "ExitCode": 137, "OOMKilled": true`,
		"unusable": `"Status": "created", "Error": "no such device"`,
	}
	engine := serveHTTP(t, "unix", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.51")
		name, request, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1.51/containers/"), "/")
		switch {
		case r.URL.Path == "/_ping", request == "archive":
		case request == "logs":
			_, _ = io.WriteString(w, "Welcome\r\n\x1b[31mFailed to mount\x1b[0m\r\n")
		case request != "json":
			t.Errorf("the engine was asked for %s", r.URL)
		case states[name] == "":
			http.NotFound(w, r)
		default:
			fmt.Fprintf(w, `{"Id": "1234", "Name": "/%s", "Path": "/sbin/init", "Config": {"Tty": true}, "State": {%s}}`, name, states[name])
		}
	})
	t.Setenv("DOCKER_HOST", engine)
	for name, words := range map[string]string{"absent": "no container named", "created": "is created", "paused": "is paused", "looping": "restarting", "booting": "still booting"} {
		fails(t, check(t, "container://"+name), readiness.ReasonContainerNotReady, words, "engine "+engine)
	}
	fails(t, check(t, "container://exited"), readiness.ReasonContainerExited, "code 137, out of memory", "Welcome | Failed to mount")
	fails(t, check(t, "container://unusable", readiness.WithDockerClient(&dockerClient{pathOf(engine)})), readiness.ReasonContainerExited, "no such device")

	t.Setenv("DOCKER_HOST", closedPort(t))
	fails(t, check(t, "container://node"), readiness.ReasonUnreachable, "cannot reach the engine")
	t.Setenv("DOCKER_HOST", serveHTTP(t, "unix", answerWith(http.StatusOK, "It works")))
	fails(t, check(t, "container://node"), readiness.ReasonWrongProtocol, "does not speak the Docker API")
}

// fakeSSH puts an ssh in PATH that runs script, with the remote command in $command.
func fakeSSH(t *testing.T, script string) {
	dir := testenv.Dir(t)
	testenv.WriteFile(t, dir+"/ssh", "#!/bin/sh\nfor command; do [ \"$command\" != -G ] || exit 0; done\n"+script)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestSSHFailures(t *testing.T) {
	for complaint, reason := range map[string]readiness.Reason{
		"ssh: connect to host node port 22: No route to host":  "Unreachable",
		"me@node: Permission denied (publickey).":              "PermissionDenied",
		"Host key verification failed.":                        "PermissionDenied",
		"config: terminating, 1 bad configuration options":     "Unsupported",
		"kex_exchange_identification: read: Connection reset.": "Unreachable",
	} {
		fakeSSH(t, "echo '"+complaint+"' >&2; exit 255")
		fails(t, check(t, "ssh://node"), reason, complaint)
	}
	t.Setenv("PATH", testenv.Dir(t))
	fails(t, check(t, "ssh://node"), readiness.ReasonUnsupported, "no ssh")
}

func TestTheBridgeCarriesEveryAPI(t *testing.T) {
	if _, err := exec.LookPath("perl"); err != nil {
		t.Skip("there is no perl; the tests of real runtimes cover the bridge")
	}
	fakeSSH(t, `echo "Welcome to the node"; eval "exec $command"`)
	for _, api := range []readiness.API{readiness.CRI, readiness.Containerd, readiness.Docker} {
		path := testenv.Dir(t) + `/it's $(a) "b".sock`
		w := startWait(t, "ssh://node"+path, readiness.WithAPI(api))
		w.reaches(readiness.ReasonSocketMissing, path)
		simulate(t, api, behavior{Path: path})
		w.endsReady()
	}
}
