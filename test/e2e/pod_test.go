package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// podRoute is one way to reach a runtime.
type podRoute struct {
	name, endpoint string
	opts           []readiness.Option
}

func (r podRoute) options() []readiness.Option {
	return append(options(readiness.WithTestPod()), r.opts...)
}

// execHere runs commands in the lab. Like docker exec, it cannot end them.
var execHere = readiness.WithExec("lab", func(_ context.Context, argv []string, stdout, stderr io.Writer) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	return cmd.Run()
})

// holdRunc returns a script that writes a runc which makes the file RUNC.called, waits for RUNC.go and runs RUNC.real.
func holdRunc(runc string) string {
	return `printf '#!/bin/sh\n: >"$0.called"\nuntil [ -e "$0.go" ]; do /bin/sleep 0.02; done\nexec "$0.real" "$@"\n' >` + runc + "; chmod +x " + runc
}

// check sees a pod fail without runc, and pass with it. It also ends a wait while its pod is starting.
// sh runs a script on the runtime's machine.
func (r podRoute) check(t *testing.T, runc string, crictl []string, sh func(script string) string) {
	sh("mv " + runc + " " + runc + ".real")
	givesUp(t, r.endpoint, r.options(), readiness.ReasonSandboxFailed, `test pod: exec: "runc": executable file not found`, "install runc")

	sh(holdRunc(runc))
	ctx, cancel := context.WithCancel(lab.Context(t))
	var wait sync.WaitGroup
	wait.Go(func() { _ = readiness.WaitForRuntime(ctx, r.endpoint, r.options()...) }) // its pod may yet succeed
	sh("until [ -e " + runc + ".called ]; do sleep 0.02; done")
	cancel()
	sh(": >" + runc + ".go")
	wait.Wait()
	noTestPods(t, crictl)

	sh("mv " + runc + ".real " + runc + "; rm " + runc + ".*")
	_, err := readiness.Check(lab.Context(t), r.endpoint, r.options()...)
	lab.Must(t, err)
	noTestPods(t, crictl)
}

func TestPodRoutesWithCgroupfs(t *testing.T) {
	lab.StartSSHD(t)
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.StartPodContainerd(t, release)
		routes := []podRoute{
			{"local", d.Endpoint(), nil},
			{"ssh", "ssh://alias" + d.Socket, nil},
			{"WithExec", d.Endpoint(), options(execHere)},
			{"WithDialer", "unix:///elsewhere.sock", options(readiness.WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", d.Socket)
			}))},
		}
		if release == lab.Containerd1 {
			routes = append(routes, podRoute{"v1alpha2", hideCRIv1(t, d), nil})
		}
		for _, route := range routes {
			t.Run(route.name, func(t *testing.T) {
				route.check(t, d.Bin()+"/runc", d.Crictl(), func(script string) string { return lab.Run(t, "sh", "-ec", script) })
			})
		}
	})
}

func TestPodRoutesWithSystemd(t *testing.T) {
	node := lab.StartEngine(t).Create(t).Start()
	lab.Run(t, command(node.Endpoint())...)
	runc := node.Sh("command -v runc")
	check := func(route podRoute) {
		t.Run(route.name, func(t *testing.T) { route.check(t, runc, node.Exec("crictl"), node.Sh) })
	}
	check(podRoute{"container", node.Endpoint(), nil})
	check(podRoute{"WithExec", "auto", options(dockerExec(node))})
	node.Sh("rm /usr/bin/perl")
	check(podRoute{"container without perl", node.Endpoint(), nil})
	if left := node.Sh("find /sys/fs/cgroup -name '*cri-containerd*'"); left != "" {
		t.Errorf("cgroups are left:\n%s", left)
	}
}

// hideCRIv1 returns the endpoint of a proxy that makes a containerd 1.6 look like an older one.
func hideCRIv1(t *testing.T, d *lab.Daemon) string {
	backend, err := grpc.NewClient(d.Endpoint(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	lab.Must(t, err)
	proxy := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		if strings.HasPrefix(method, "/runtime.v1.") {
			return status.Error(codes.Unimplemented, "unknown service runtime.v1.RuntimeService")
		}
		var request, response emptypb.Empty // they keep the fields that they do not know
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		if err := backend.Invoke(stream.Context(), method, &request, &response); err != nil {
			return err
		}
		return stream.SendMsg(&response)
	}))
	listener, err := net.Listen("unix", d.Dir+"/proxy.sock")
	lab.Must(t, err)
	go func() { _ = proxy.Serve(listener) }()
	t.Cleanup(func() {
		proxy.Stop()
		backend.Close()
	})
	return "unix://" + listener.Addr().String()
}

// pullingFrom returns a running containerd whose sandbox image is in a registry with the given handler.
func pullingFrom(t *testing.T, release string, handler http.HandlerFunc) (d *lab.Daemon, image string) {
	registry := httptest.NewServer(handler)
	t.Cleanup(registry.Close)
	config := lab.WorkingPodConfig()
	config.SandboxImage = registry.Listener.Addr().String() + "/pause:lab"
	return lab.PodContainerd(t, release, config).Start(), config.SandboxImage
}

func TestPodSitsOutASlowPull(t *testing.T) {
	for name, opts := range map[string][]readiness.Option{"gRPC": nil, "WithExec": {execHere}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var first sync.Once
			d, image := pullingFrom(t, lab.Containerd2, func(w http.ResponseWriter, r *http.Request) {
				first.Do(func() {
					select {
					case <-time.After(5 * time.Second):
					case <-r.Context().Done():
						t.Error("the pull was cut off")
					}
				})
				w.WriteHeader(http.StatusNotFound)
			})
			w := startWait(t, d.Endpoint(), append(opts, readiness.WithTestPod())...)
			w.reaches(readiness.ReasonSandboxImageUnavailable, "not found")
			d.ImportSandboxImage(lab.CRINamespace, image)
			w.endsReady()
		})
	}
}

// A crictl that outlived the wait would start a pod that nobody removes.
func TestPodPullEndsWithTheWait(t *testing.T) {
	for name, opts := range map[string][]readiness.Option{"gRPC": nil, "WithExec": {execHere}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, _ := pullingFrom(t, lab.Containerd1, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			err := readiness.WaitForRuntime(ctx, d.Endpoint(), append(opts, readiness.WithTestPod(), readiness.WithFailFast(0))...)
			t.Log(err)
			if !errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "SandboxFailed") {
				t.Errorf("a stalled pull gave: %v", err)
			}
			lab.Eventually(t, func() string {
				left, _ := lab.Try("pgrep", "--list-full", "--full", d.Socket+".* runp")
				return left
			})
		})
	}
}

func TestPodHidesARegistrysCredentials(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d, _ := pullingFrom(t, release, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "http://SECRET:SECRET@127.0.0.1:1/blob?signature=SECRET", http.StatusTemporaryRedirect)
		})
		if output := exits(t, 1, command("--once", "--test-pod", d.Endpoint()), "SandboxImageUnavailable", "127.0.0.1:1/blob"); strings.Contains(output, "SECRET") {
			t.Error("the output has a credential")
		}
	})
}

func TestPodSurvivesARestartOfTheDaemon(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.StartPodContainerd(t, release)
		runc := d.Bin() + "/runc"
		lab.Run(t, "sh", "-ec", "mv "+runc+" "+runc+".real; "+holdRunc(runc))
		w := startWait(t, d.Endpoint(), readiness.WithTestPod())
		lab.Run(t, "sh", "-ec", "until [ -e "+runc+".called ]; do sleep 0.02; done")
		shim, err := strconv.Atoi(lab.Run(t, "pgrep", "--oldest", "--full", d.Bin()+"/containerd-shim"))
		lab.Must(t, err)
		orphan, err := os.FindProcess(shim)
		lab.Must(t, err)
		t.Cleanup(func() { _ = orphan.Kill() }) // containerd can lose track of a shim when it is killed during a start
		d.Stop(syscall.SIGKILL)
		lab.WriteFile(t, runc+".go", "")
		d.Launch()
		w.endsReady()
		noTestPods(t, d.Crictl())
	})
}

func TestPodOfAKilledRunIsRemoved(t *testing.T) {
	d := lab.StartPodContainerd(t, lab.Containerd2)
	for name, lifetime := range map[string]string{"killed": "1ms", "live": "1h"} {
		marks := `{"labels": {"runtimewait/test-pod": "true"}, "annotations": {"runtimewait/lifetime": "` + lifetime + `"},`
		lab.Must(t, os.WriteFile(d.Dir+"/pod.json", []byte(marks+lab.PodJSON(name, "")[1:]), 0o600))
		lab.Run(t, d.Crictl("--timeout", "1m", "runp", d.Dir+"/pod.json")...)
	}
	lab.Run(t, d.RunPod("foreign", "")...)
	exits(t, 0, command("--test-pod", d.Endpoint()))
	if left := exits(t, 0, d.Crictl("pods"), "live", "foreign"); strings.Contains(left, "killed") {
		t.Error("the killed run's pod is still there")
	}
}
