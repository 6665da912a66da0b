//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/internal/testutil/testsecret"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

// A secretSource makes some outside party say line, and returns all that the library and the command then show.
type secretSource func(t *testing.T, line string) string

var secretSources = map[string]secretSource{
	"a gRPC error": func(t *testing.T, line string) string {
		return shownByBoth(t, readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{ServerError: line}).Endpoint(), nil)
	},
	"a Docker 500": func(t *testing.T, line string) string {
		return shownByBoth(t, readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{ServerError: line}).Endpoint(), nil)
	},
	"a plugin's error": func(t *testing.T, line string) string {
		return shownByBoth(t, readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{PluginError: line}).Endpoint(), nil)
	},
	"a condition": func(t *testing.T, line string) string {
		conditions := []readiness.Condition{{Type: "RuntimeReady", Reason: "Broken", Message: line}}
		return shownByBoth(t, readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Conditions: conditions}).Endpoint(), nil)
	},
	"preflight": func(t *testing.T, line string) string {
		conditions := []readiness.Condition{{Type: "RuntimeReady", Status: true}, {Type: "NetworkReady", Message: line}}
		return shownByCommand(t, "--preflight", "--no-diagnosis", readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Conditions: conditions}).Endpoint())
	},
	"a test pod": func(t *testing.T, line string) string {
		endpoint := readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{SandboxError: line}).Endpoint()
		return shownByBoth(t, endpoint, []string{"--test-pod"}, readiness.WithTestPod())
	},
	"a web server": func(t *testing.T, line string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, line, http.StatusNotFound) }))
		defer server.Close()
		return shownByBoth(t, server.URL, []string{"--api", "docker"}, readiness.WithAPI(readiness.Docker))
	},
	"a container's log": func(t *testing.T, line string) string {
		serveExitedContainer(t, "", "starting\n"+line+"\n")
		return shownByBoth(t, "container://node", nil)
	},
	"a container's error": func(t *testing.T, line string) string {
		serveExitedContainer(t, line, "")
		return shownByBoth(t, "container://node", nil)
	},
	"a unit's journal": func(t *testing.T, line string) string {
		node := readinesstest.StartNode(t, readinesstest.NodeBehavior{UnitError: line})
		return shownByLibrary(t, node.Endpoint(), readiness.WithDockerClient(node))
	},
	"a log file": func(t *testing.T, line string) string {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux is diagnosed")
		}
		dir := testenv.Dir(t)
		testenv.WriteFile(t, dir+"/log", "failed to start daemon: "+line+"\n")
		return shownByLibrary(t, dir+"/x.sock", readiness.WithLogFile(dir+"/log"))
	},
	"ssh's stderr": func(t *testing.T, line string) string {
		dir := testenv.Dir(t)
		testenv.WriteFile(t, dir+"/ssh", "#!/bin/sh\nprintf '%s\\n' \"$SSH_SAYS\" >&2; exit 255\n")
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		t.Setenv("SSH_SAYS", line)
		return shownByBoth(t, "ssh://host.invalid", nil)
	},
	"a dialer's error": func(t *testing.T, line string) string {
		return shownByLibrary(t, "/x.sock", readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) { return nil, errors.New(line) }))
	},
	"a tool's stderr": func(t *testing.T, line string) string {
		return shownByLibrary(t, "/x.sock", readiness.WithExec("node", func(_ context.Context, _ []string, _, stderr io.Writer) error {
			fmt.Fprintln(stderr, line)
			return errors.New("exit status 1")
		}))
	},
	"a flag's value": func(t *testing.T, line string) string { return shownByCommand(t, "--timeout", line) },
	"a command's name": func(_ *testing.T, line string) string {
		shown := &text.Buffer{Limit: text.MaxFile}
		runCommand([]string{line}, shown)
		return shown.String()
	},
}

func TestNoPasswordIsShown(t *testing.T) {
	for name, source := range secretSources {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(17, uint64(len(name))))
			for _, shape := range testsecret.Shapes {
				t.Run(shape.Name, func(t *testing.T) {
					line := "oops " + shape.Plant(testsecret.Password(random))
					shown := source(t, line)
					if testsecret.Leaks(shown) || !strings.Contains(shown, "oops") {
						t.Errorf("want all but the password of\n%s\ngot\n%s", line, shown)
					}
				})
			}
		})
	}
}

func TestNoPasswordInAnAddressIsShown(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	for range 20 {
		for _, scheme := range []string{"", "tcp://", "ssh://", "ftp://"} {
			address := scheme + "robot:" + testsecret.Password(random) + "@host.invalid:2376"
			t.Setenv("DOCKER_HOST", address)
			shown := shownByBoth(t, address, nil) + shownByBoth(t, "auto", nil)
			if testsecret.Leaks(shown) || !strings.Contains(shown, "host.invalid") {
				t.Errorf("want all but the password of %s, got\n%s", address, shown)
			}
		}
	}
}

func TestAPasswordInAServersFirstBytesIsNotShown(t *testing.T) {
	socket := testenv.Dir(t) + "/x.sock"
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	greeting := "oops http://robot:" + strings.Repeat(testsecret.Password(rand.New(rand.NewPCG(17, 1))), 10) + "@host.invalid\n"
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, greeting)
			_, _ = conn.Read(make([]byte, 4096))
			conn.Close()
		}
	}()
	if shown := shownByBoth(t, socket, nil); testsecret.Leaks(shown) || !strings.Contains(shown, "oops") {
		t.Errorf("got\n%s", shown)
	}
}

// shownByBoth leaves out the diagnosis of this machine, which is slow and quotes no server.
func shownByBoth(t *testing.T, endpoint string, flags []string, opts ...readiness.Option) string {
	return shownByLibrary(t, endpoint, append(opts, readiness.WithoutDiagnosis())...) + shownByCommand(t, append(flags, "--no-diagnosis", endpoint)...)
}

// shownByLibrary returns the error, the status and the log.
func shownByLibrary(t *testing.T, endpoint string, opts ...readiness.Option) string {
	log := &text.Buffer{Limit: text.MaxFile}
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	status, err := readiness.Check(t.Context(), endpoint, append(opts, readiness.WithLogger(logger))...)
	return fmt.Sprintf("%v\n%+v\n%s", err, status, log)
}

// shownByCommand returns the terminal's output and the JSON.
func shownByCommand(t *testing.T, args ...string) string {
	output, err := os.Create(testenv.Dir(t) + "/output")
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	run(t.Context(), append([]string{"--once", "--verbose", "--json"}, args...), target.Options{Root: os.Getenv("HOME")}, output, output)
	shown, err := os.ReadFile(output.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(shown)
}

// serveExitedContainer points DOCKER_HOST at an engine whose container has exited.
func serveExitedContainer(t *testing.T, failure, log string) {
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.51")
		if strings.HasSuffix(r.URL.Path, "/logs") {
			fmt.Fprint(w, log)
			return
		}
		quoted, _ := json.Marshal(failure) // a string always encodes
		fmt.Fprintf(w, `{"Id": "1234", "Name": "/node", "Config": {"Tty": true}, "State": {"Status": "exited", "Error": %s}}`, quoted)
	}))
	t.Cleanup(engine.Close)
	t.Setenv("DOCKER_HOST", engine.URL)
}
