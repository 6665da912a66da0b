package e2e

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// These two cover both engines and both cgroup versions. A cgroup v2 machine cannot offer v1.
func TestNodesOnDocker20(t *testing.T) { testNodesOn(t, lab.Dockerd(t), lab.CgroupV2()) }
func TestNodesOnDocker29(t *testing.T) { testNodesOn(t, lab.Dockerd29(t).OnCgroupV2(), true) }

func testNodesOn(t *testing.T, dockerd *lab.Daemon, cgroupV2 bool) {
	engine := lab.StartEngineOn(t, dockerd)
	node := engine.Create(t).Start()
	lab.Run(t, command(node.Endpoint())...)
	if fsType := node.Sh("stat --file-system --format %T /sys/fs/cgroup"); (fsType == "cgroup2fs") != cgroupV2 {
		t.Fatalf("the node's /sys/fs/cgroup is a %s; want cgroup v2: %t", fsType, cgroupV2)
	}
	node.Remove()

	for name, test := range map[string]func(*testing.T, *lab.Engine){
		"no exec while booting":     testNoExecWhileBooting,
		"no boot line":              testNoBootLine,
		"container states":          testContainerStates,
		"routes":                    testRoutes,
		"a replaced container":      testReplacedContainer,
		"few execs":                 testFewExecs,
		"no tool":                   testNoTool,
		"a sandbox starts":          testNodeStartsASandbox,
		"a silent Docker":           testSilentDocker,
		"a killed client":           testKilledClient,
		"six together":              testSixTogether,
		"preflight of a fresh node": testPreflightOnNode,
		"preflight before kubeadm":  testPreflightBeforeKubeadm,
		"a sleeping node":           testSleepingNode,
		"a removed node":            testRemovedNode,
		"a pasted hint":             testPastedHint,
		"socket-activated dockerd":  testSocketActivatedDockerd,
	} {
		t.Run(name, func(t *testing.T) { test(t, engine) })
	}
}

// execTimes returns when the engine was asked to run a command in the node.
func execTimes(t *testing.T, node *lab.Node, since time.Time) []time.Time {
	var times []time.Time
	for stamp := range strings.FieldsSeq(lab.Run(t, "docker", "events", "--since", since.Format(time.RFC3339Nano), "--until", time.Now().Format(time.RFC3339Nano),
		"--filter", "container="+node.Name, "--filter", "event=exec_create", "--format", "{{.TimeNano}}")) {
		nanos, err := strconv.ParseInt(stamp, 10, 64)
		lab.Must(t, err)
		times = append(times, time.Unix(0, nanos))
	}
	return times
}

func nothingLeftIn(t *testing.T, node *lab.Node) {
	t.Helper()
	lab.Eventually(t, func() string {
		// A process that an exec started has no parent in the node.
		left := node.Sh(`ps -eo pid=,ppid=,args= | awk -v me=$$ '$1 != 1 && $1 != me && ($2 == 0 || $3 ~ /^(sleep|socat|nc|perl|crictl|ctr)$/)'`)
		return left[:min(len(left), 200)]
	})
}

func testNoExecWhileBooting(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t)
	node.DelayContainerd(time.Second)
	// After a restart, the log holds the first boot's line already.
	for _, start := range []string{"start", "restart"} {
		began := time.Now()
		lab.Run(t, "sh", "-c", `docker kill "$0"; docker start "$0"`, node.Name)
		w := startWait(t, node.Endpoint())
		w.reaches(readiness.ReasonContainerNotReady, "still booting")
		w.endsReady()

		var booted time.Time
		for line := range strings.Lines(lab.Run(t, "docker", "logs", "--timestamps", node.Name)) {
			if strings.Contains(line, "Multi-User System") {
				booted, _ = time.Parse(time.RFC3339Nano, strings.Fields(line)[0])
			}
		}
		if execs := execTimes(t, node, began); len(execs) == 0 || booted.Before(began) || execs[0].Before(booted) {
			t.Errorf("%s: the boot ended at %v, and the execs were at %v", start, booted, execs)
		}
		nothingLeftIn(t, node)
	}
}

func testNoBootLine(t *testing.T, engine *lab.Engine) {
	hung := engine.Create(t)
	hung.DelayContainerd(time.Hour)
	diagnosed := startWait(t, hung.Start().Endpoint())
	noTerminal, noLog := engine.Create(t, "--tty=false").Start(), engine.Create(t, "--log-driver", "none").Start()
	_, err := readiness.WaitForAll(lab.Context(t), []string{noTerminal.Endpoint(), noLog.Endpoint()})
	lab.Must(t, err)
	diagnosed.reaches(readiness.ReasonSocketMissing, "containerd.service is starting")
}

func testContainerStates(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t)
	name := engine.Name(t).Name
	w := startWait(t, "container://"+name)
	w.reaches(readiness.ReasonContainerNotReady, "there is no container named "+name, engine.Endpoint())
	lab.Run(t, "docker", "rename", node.Name, name)
	w.reaches(readiness.ReasonContainerNotReady, "is created")
	lab.Run(t, "docker", "start", name)
	w.endsReady()

	lab.Run(t, "docker", "pause", name)
	w = startWait(t, "container://"+name+"/run/containerd/containerd.sock")
	w.reaches(readiness.ReasonContainerNotReady, "is paused")
	lab.Run(t, "docker", "unpause", name)
	w.endsReady()

	for _, tty := range []string{"--tty=true", "--tty=false"} {
		dying := engine.Create(t, tty)
		dying.Put("/usr/local/bin/entrypoint", "#!/bin/sh\necho starting\nsleep 0.2\nprintf '\\033[31mno cgroups\\033[0m\\n' >&2\nexit 42\n", 0o755)
		givesUp(t, dying.Start().Endpoint(), nil, readiness.ReasonContainerExited, "exited with code 42; its log ends: starting | no cgroups")
	}

	t.Setenv("DOCKER_HOST", "unix:///run/absent.sock")
	exits(t, 1, command("--once", "container://"+name), "Unreachable", "engine unix:///run/absent.sock")
}

func dockerExec(node *lab.Node) readiness.Option {
	return readiness.WithExec(node.Name, func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		argv = node.Exec(argv...)
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr = stdout, stderr
		return cmd.Run()
	})
}

// waitAWhile cancels a wait once it has reported the reason and has lasted 3 s. A slow attempt is not cut off and repeated.
func waitAWhile(t *testing.T, endpoint string, opts []readiness.Option, reason readiness.Reason) error {
	ctx, cancel := context.WithCancel(lab.Context(t))
	defer cancel()
	end := time.Now().Add(3 * time.Second)
	cancelAtEnd := readiness.WithProgress(func(s readiness.Status) {
		if s.Reason == reason {
			time.AfterFunc(time.Until(end), cancel)
		}
	})
	return readiness.WaitForRuntime(ctx, endpoint, slices.Concat(opts, options(cancelAtEnd, readiness.WithAttemptTimeout(lab.Patience)))...)
}

// testRoutes takes every way into a node through the same faults.
func testRoutes(t *testing.T, engine *lab.Engine) {
	const socket = "/run/containerd/containerd.sock"
	for route, setup := range map[string]string{
		"perl":     "rm /usr/local/bin/crictl",
		"socat":    "rm /usr/bin/perl /usr/local/bin/crictl; cp /host/bin/socat /usr/bin; cp /host/lib/*/libwrap.so.0 /host/lib/*/libnsl.so.2 /host/lib/*/libtirpc.so.3 /host/lib/*/lib*k*5*.so.? /host/lib/*/libkeyutils.so.1 /usr/lib",
		"nc":       "rm /usr/bin/perl /usr/local/bin/crictl; cp /host/bin/nc.openbsd /usr/bin/nc; cp /host/lib/*/libbsd.so.0 /usr/lib",
		"crictl":   "rm /usr/bin/perl",
		"WithExec": "true",
	} {
		t.Run(route, func(t *testing.T) {
			node := engine.Create(t, "--volume", "/usr:/host:ro").Start()
			endpoint := node.Endpoint()
			opts := options(readiness.WithAPI(readiness.CRI))
			lab.Must(t, readiness.WaitForRuntime(lab.Context(t), endpoint))
			if route == "WithExec" {
				endpoint = "auto"
				opts = append(opts, dockerExec(node))
			}
			node.Put("/etc/systemd/system/containerd.service.d/quick.conf", "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=no\n", 0)
			node.Sh(setup + "; systemctl daemon-reload")
			node.StopContainerd()

			began := time.Now()
			err := waitAWhile(t, endpoint, opts, readiness.ReasonSocketMissing)
			if !errors.Is(err, os.ErrNotExist) || !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			// One bridge reads the node's crictl.yaml, another waits for the socket that this names, and one exec diagnoses.
			if execs := len(execTimes(t, node, began)); execs == 0 || execs > 3 && route != "crictl" && route != "WithExec" {
				t.Errorf("the wait took %d execs", execs)
			}
			nothingLeftIn(t, node)

			w := startWait(t, endpoint, append(opts, readiness.WithoutFailFast())...)
			w.reaches(readiness.ReasonSocketMissing)
			node.Sh("mkdir " + socket)
			w.reaches(readiness.ReasonNotASocket, "is a directory")
			reconfigure := func(config string) {
				node.Put("/etc/containerd/config.toml", "version = 2\n"+config, 0)
				node.Sh("rmdir " + socket + " || true; systemctl restart containerd")
			}
			reconfigure(disableCRI)
			w.reaches(readiness.ReasonCRIDisabled, "containerd 1.6")
			node.Sh("pkill -KILL -x containerd")
			w.reaches(readiness.ReasonConnectionRefused)
			reconfigure(brokenCRI[lab.Containerd1].config)
			w.reaches(readiness.ReasonCRIPluginFailed, brokenCRI[lab.Containerd1].complaint)
			node.Sh("pkill -STOP -x containerd")
			w.reaches(readiness.ReasonNoAnswer)
			node.Sh("pkill -KILL -x containerd")
			reconfigure("")
			if s := w.endsReady(); s.Runtime != "containerd" || !strings.HasPrefix(s.Version, "1.6.") || len(s.Conditions) < 2 {
				t.Errorf("got %+v", s)
			}

			// A connection that is open still works after its socket has gone, but no other client gets one.
			w = startWait(t, endpoint, append(opts, readiness.WithNetworkReady())...)
			w.reaches(readiness.ReasonNetworkNotReady)
			node.Sh("rm " + socket)
			w.reaches(readiness.ReasonSocketMissing)
			node.Put("/etc/cni/net.d/10.conflist", bridgeNetwork, 0)
			node.Sh("systemctl restart containerd")
			if s := w.endsReady(); s.Restarts != 1 {
				t.Errorf("the wait counted %d restarts, not 1", s.Restarts)
			}

			const period = 4 * time.Second
			w = startWait(t, endpoint, append(opts, readiness.WithStableFor(period))...)
			w.reaches(readiness.ReasonUnstable)
			// The node's own clock says when, since docker exec can be slow to start and to return.
			stopped, err := time.Parse(time.RFC3339Nano, node.Sh("systemctl stop containerd; date --iso-8601=ns; systemctl start containerd"))
			lab.Must(t, err)
			w.endsReady()
			if time.Since(stopped) < period {
				t.Error("the stable period spanned a restart")
			}
			_, err = readiness.Check(lab.Context(t), endpoint, append(opts, readiness.WithAPI(readiness.Containerd))...)
			lab.Must(t, err)
			nothingLeftIn(t, node)
		})
	}
}

func testReplacedContainer(t *testing.T, engine *lab.Engine) {
	old, successor := engine.Create(t).Start(), engine.Create(t).Start()
	lab.Run(t, command(old.Endpoint(), successor.Endpoint())...)
	old.StopContainerd()
	successor.StopContainerd()
	w := startWait(t, old.Endpoint()+containerdSocket)
	renamed := engine.Name(t)
	w.reaches(readiness.ReasonSocketMissing)
	lab.Run(t, "docker", "rename", old.Name, renamed.Name)
	lab.Run(t, "docker", "rename", successor.Name, old.Name)
	renamed.Sh("systemctl start containerd; until crictl info; do sleep 0.1; done; sleep 1")
	if s := w.latest(); s.Ready {
		t.Fatal("the runtime of the container that used to have the name was taken for the new one's")
	}
	old.Sh("systemctl start containerd")
	w.endsReady()
}

// testFewExecs also moves the runtime to a socket that only the node's crictl.yaml names.
func testFewExecs(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t).Start()
	lab.Run(t, command(node.Endpoint())...)
	takesAtMost := func(want, code int, args ...string) {
		t.Helper()
		began := time.Now()
		exits(t, code, command(append(args, node.Endpoint())...))
		if execs := len(execTimes(t, node, began)); execs > want {
			t.Errorf("%q took %d execs, not at most %d", args, execs, want)
		}
	}
	takesAtMost(1, 124, "--network-ready", "-t", "3")
	takesAtMost(1, 0, "--watch", "-t", "3")
	takesAtMost(5, 0, "--preflight")

	node.Sh(`printf '[grpc]\naddress = "/run/custom/cri.sock"\n' >>/etc/containerd/config.toml
		printf '\357\273\277runtime-endpoint: "unix:///run/custom/cri.sock" # moved\r\n' >/etc/crictl.yaml
		systemctl restart containerd; until crictl ps; do sleep 0.1; done`)
	lab.Must(t, readiness.WaitForRuntime(lab.Context(t), node.Endpoint()))
	lab.Must(t, readiness.WaitForRuntime(lab.Context(t), "auto", dockerExec(node)))
}

func testNoTool(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t).Start()
	lab.Run(t, command(node.Endpoint())...)
	node.Sh("rm /usr/bin/perl /usr/local/bin/crictl")
	givesUp(t, node.Endpoint(), nil, readiness.ReasonUnsupported, "no crictl", "perl or socat")
	givesUp(t, "auto", options(dockerExec(node)), readiness.ReasonUnsupported, "no crictl", node.Name)

	// With no shell at all, crictl alone has to do.
	lab.Run(t, "docker", "cp", lab.Cached("crictl/crictl"), node.Name+":/usr/local/bin")
	node.Sh("rm /usr/bin/sh")
	exits(t, 0, command(node.Endpoint()), "Ready: containerd")
}

func testSilentDocker(t *testing.T, engine *lab.Engine) {
	inner := lab.Dockerd(t).Start()
	node := engine.Create(t, "--volume", "/usr/bin/docker:/usr/bin/docker:ro", "--volume", inner.Dir+"/run:/inner").Start()
	lab.Run(t, command(node.Endpoint())...)
	node.Sh("rm /usr/bin/perl")
	exits(t, 0, command(node.Endpoint()+"/inner/docker.sock"), "Ready: docker 20.10")
	inner.Pause()
	exits(t, 124, command("-t", "4", node.Endpoint()+"/inner/docker.sock"), "NoAnswer")
	nothingLeftIn(t, node)
}

func testKilledClient(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t).Start()
	lab.Run(t, command(node.Endpoint())...)
	client := exec.Command("runtimewait", node.Endpoint()+"/run/absent.sock")
	lab.Must(t, client.Start())
	lab.Eventually(t, func() string {
		if _, code := lab.Try(node.Exec("pgrep", "-x", "perl")...); code != 0 {
			return "no bridge is running"
		}
		return ""
	})
	lab.Must(t, client.Process.Kill())
	_ = client.Wait() // it was killed
	nothingLeftIn(t, node)
}

func testSixTogether(t *testing.T, engine *lab.Engine) {
	start, endpoints := []string{"docker", "start"}, []string(nil)
	for i := range 6 {
		node := engine.Create(t)
		node.DelayContainerd(time.Duration(6-i) * time.Second)
		// docker starts one after the other, so the quickest goes first.
		start = slices.Insert(start, 2, node.Name)
		endpoints = append(endpoints, node.Endpoint())
	}
	defer startCommand(t, start...)()
	statuses, err := readiness.WaitForAll(lab.Context(t), endpoints, readiness.WithAPI(readiness.CRI))
	lab.Must(t, err)
	for i, s := range statuses {
		if !s.Ready || s.Endpoint != endpoints[i] {
			t.Errorf("got %+v", s)
		}
	}
	if statuses[5].Elapsed > statuses[0].Elapsed {
		t.Error("the quickest node was seen after the slowest, so they were not awaited together")
	}
}

func TestPodmanAsTheEngine(t *testing.T) {
	podman := lab.Podman(t).Start()
	containerd := lab.Containerd(t, lab.Containerd2, "")
	podman.ImportBusybox()
	t.Setenv("CONTAINER_HOST", podman.Endpoint())
	lab.WriteFile(t, containerd.Dir+"/run/keep", "")
	remote := []string{lab.Cached("podman/env/bin/podman-remote")}
	lab.Run(t, append(remote, "run", "--detach", "--name", "node", "--network", "none", "--cgroup-parent", lab.Cgroup(), "--ulimit", "host", "--oom-score-adj", "0",
		"--volume", "/usr:/usr:ro", "--volume", "/usr/lib:/lib:ro", "--volume", "/usr/lib64:/lib64:ro",
		"--volume", containerd.Dir+"/run:/run/containerd", "localhost/busybox")...)
	defer lab.Run(t, append(remote, "rm", "--force", "--time", "0", "node")...)

	w := startWait(t, "container://node")
	w.reaches(readiness.ReasonSocketMissing, podman.Endpoint())
	containerd.Launch()
	w.endsReady()
	lab.Eventually(t, func() string {
		if processes := lab.Run(t, append(remote, "exec", "node", "ps", "-e")...); strings.Contains(processes, "perl") {
			return processes
		}
		return ""
	})
}
