package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// route is one way to reach a node's containerd. It makes one attempt, or waits and gives up on a dead unit at once.
type route func(t *testing.T, once bool) readiness.Status

func throughCommand(argv ...string) route {
	return func(t *testing.T, once bool) readiness.Status {
		flags := []string{"--json", "--once"}
		if !once {
			flags = []string{"--json", "--fail-on-dead-service", "--fail-fast", "0"}
		}
		output, _ := exec.CommandContext(lab.Context(t), argv[0], slices.Concat(argv[1:], flags)...).Output() // the JSON says it
		var document struct{ Runtimes []readiness.Status }
		if err := json.Unmarshal(output, &document); err != nil {
			t.Errorf("%q printed %s", argv, output)
			return readiness.Status{}
		}
		return document.Runtimes[0]
	}
}

func throughLibrary(endpoint string, opts ...readiness.Option) route {
	return func(t *testing.T, once bool) readiness.Status {
		if once {
			status, _ := readiness.Check(lab.Context(t), endpoint, opts...)
			return status
		}
		statuses, _ := readiness.WaitForAll(lab.Context(t), []string{endpoint}, append(opts, readiness.WithFailOnDeadService(), readiness.WithFailFast(0))...)
		return statuses[0]
	}
}

func TestWaitsSayWhyADaemonIsDead(t *testing.T) {
	engine := lab.StartEngine(t)
	sshd := lab.NewSSHD(t)
	node := engine.Create(t)
	lab.Run(t, "docker", "cp", lab.Shared()+"/bin/runtimewait", node.Name+":/usr/local/bin")
	lab.Run(t, command(node.Start().Endpoint())...)
	node.Sh("cp /etc/containerd/config.toml /root")
	n := serviceNode{Node: node, enter: node.Exec()}
	// The node has no network, so its ssh sessions come through this sshd.
	key := lab.Run(t, "cat", sshd.Dir+"/user.pub")
	lab.WriteFile(t, sshd.Dir+"/user.pub", `command="docker -H `+engine.Endpoint()+` exec -i `+node.Name+` sh -c \"$SSH_ORIGINAL_COMMAND\"" `+key+"\n")
	sshd.Start()

	routes := map[string]route{
		"on the node": throughCommand(node.Exec(command()...)...),
		"container":   throughLibrary(node.Endpoint()),
		"ssh":         throughCommand(command("ssh://alias")...),
		"WithExec":    throughLibrary("auto", dockerExec(node)),
	}
	onEveryRoute := func(t *testing.T, once bool, reason readiness.Reason, state, cause, hint string) {
		// One at a time, since diagnoses that share a busy processor can all run out of time.
		for name, route := range routes {
			s := route(t, once)
			t.Logf("%s: %s: %s; %s", name, s.Reason, s.Message, s.Hint)
			if s.Reason != reason || !strings.HasPrefix(s.Message, "containerd.service "+cause) || !strings.Contains(s.Hint, hint) ||
				s.Service == nil || s.Service.Unit != "containerd.service" || !strings.Contains(s.Service.State, state) {
				t.Errorf("%s: want %s, %q, %q and %q; got %+v and %+v", name, reason, state, cause, hint, s, s.Service)
			}
		}
	}
	const once, wait = true, false

	t.Run("not started, then masked", func(t *testing.T) {
		n.reset(t)
		onEveryRoute(t, once, readiness.ReasonSocketMissing, "inactive", "is not started", "systemctl start containerd")
		n.sh(t, "systemctl mask containerd")
		onEveryRoute(t, wait, readiness.ReasonServiceFailed, "masked", "is masked", "systemctl unmask containerd")
	})
	t.Run("failed", func(t *testing.T) {
		n.reset(t)
		n.unit(t, "containerd.service.d/test.conf", "[Service]", "Restart=no")
		n.sh(t, breakContainerdConfig+"; systemctl start containerd || true")
		onEveryRoute(t, once, readiness.ReasonSocketMissing, "failed", "has failed: containerd: "+tomlError, "journalctl -u containerd")
		onEveryRoute(t, wait, readiness.ReasonServiceFailed, "failed", "has failed: containerd: "+tomlError, "systemctl start containerd")

		// By default the reason and the causes stay, and a repair is waited for.
		w := startWait(t, node.Endpoint(), readiness.WithFailFast(0))
		w.reaches(readiness.ReasonSocketMissing, tomlError)
		lab.Contains(t, w.latest().Service.LastError, tomlError)
		if _, err := readiness.Check(lab.Context(t), node.Endpoint()); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the error is no longer fs.ErrNotExist: %v", err)
		}
		n.sh(t, "cp /root/config.toml /etc/containerd; systemctl start containerd")
		if s := w.endsReady(); s.Service != nil {
			t.Errorf("a ready status has the old diagnosis: %+v", s.Service)
		}
	})
	t.Run("restarting", func(t *testing.T) {
		n.reset(t)
		n.unit(t, "containerd.service.d/test.conf", "[Unit]", "StartLimitIntervalSec=0", "[Service]", "RestartSec=300ms")
		n.sh(t, breakContainerdConfig+"; systemctl start --no-block containerd")
		onEveryRoute(t, wait, readiness.ReasonServiceFailed, "activating", "is restarting (restart count", "journalctl -u containerd")
	})
	t.Run("killed a second after each start", func(t *testing.T) {
		n.reset(t)
		n.unit(t, "containerd.service.d/test.conf", "[Unit]", "StartLimitIntervalSec=0", "[Service]", "RestartSec=100ms",
			"ExecStartPost=/bin/sh -c '(sleep 1; kill -KILL $MAINPID) &'")
		n.sh(t, "systemctl start containerd")
		failure := givesUp(t, node.Endpoint(), options(readiness.WithStableFor(time.Minute), readiness.WithFailOnDeadService()),
			readiness.ReasonServiceFailed, "is restarting", "status=9/KILL")
		if failure.Status.Restarts == 0 {
			t.Error("the wait counted no restart")
		}
	})
	t.Run("silent", func(t *testing.T) {
		n.reset(t)
		n.sh(t, "systemctl start containerd; systemctl kill --signal STOP containerd")
		w := startWait(t, node.Endpoint(), readiness.WithFailOnDeadService(), readiness.WithFailFast(0))
		w.reaches(readiness.ReasonNoAnswer, "containerd.service is running but does not answer")
		n.sh(t, "systemctl kill --signal CONT containerd")
		w.endsReady()
	})
	t.Run("not installed, with a hung systemctl", func(t *testing.T) {
		n.reset(t)
		ctx, cancel := context.WithCancel(lab.Context(t))
		defer cancel()
		err := readiness.WaitForRuntime(ctx, node.Endpoint()+crioSocket, readiness.WithFailOnDeadService(), readiness.WithFailFast(0),
			readiness.WithProgress(func(s readiness.Status) {
				if strings.Contains(s.Message, "CRI-O is not installed") {
					cancel()
				}
			}))
		if !errors.Is(err, context.Canceled) || !strings.HasPrefix(err.Error(), "CRI-O is not installed") || !strings.Contains(err.Error(), "(SocketMissing)") {
			t.Errorf("got %v", err)
		}

		node.Put("/usr/local/sbin/systemctl", "#!/bin/sh\nexec sleep 1h\n", 0o755)
		defer node.Sh("rm /usr/local/sbin/systemctl")
		w := startWait(t, node.Endpoint())
		lab.Eventually(t, func() string {
			if s := w.latest(); !strings.Contains(s.Hint, "check by hand (docker ") || !strings.HasPrefix(s.Message, containerdSocket+" does not exist") {
				return "the status is " + s.Message + "; " + s.Hint
			}
			return ""
		})
		node.Sh("/bin/systemctl start containerd")
		w.endsReady()
	})
}

func TestAStaleBindMountOfTheSocket(t *testing.T) {
	d := lab.Dockerd(t).Start()
	mounted := lab.Dir(t) + "/docker.sock"
	lab.WriteFile(t, mounted, "")
	lab.Run(t, "mount", "--bind", d.Socket, mounted)
	defer lab.Run(t, "umount", mounted)
	d.Stop(syscall.SIGTERM)
	d.Start()
	exits(t, 1, command("--once", mounted), "ConnectionRefused", "is stale", "mount the socket's directory")
}
