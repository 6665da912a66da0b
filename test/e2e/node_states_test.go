package e2e

import (
	"regexp"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// sleepingNode has systemd's stop signal and a tmpfs on /run, but boots nothing.
func sleepingNode(t *testing.T, engine *lab.Engine, flags ...string) *lab.Node {
	node := engine.Name(t)
	argv := []string{"docker", "run", "--detach", "--name", node.Name, "--network", "none", "--tmpfs", "/run", "--stop-signal", "SIGRTMIN+3", "--entrypoint", "sleep"}
	lab.Run(t, append(append(argv, flags...), engine.Image(), "infinity")...)
	return node
}

// commandIn returns the first of a hint's commands that begins with prefix.
func commandIn(t *testing.T, hint, prefix string) string {
	t.Helper()
	found := regexp.MustCompile(`\((` + prefix + `[^()]*)\)`).FindStringSubmatch(hint)
	if found == nil {
		t.Fatalf("%q has no command that begins with %q", hint, prefix)
	}
	return found[1]
}

func testSleepingNode(t *testing.T, engine *lab.Engine) {
	node := sleepingNode(t, engine)
	status, _ := readiness.Check(lab.Context(t), node.Endpoint()+containerdSocket)
	if status.Reason != readiness.ReasonSocketMissing {
		t.Fatalf("want the node to be entered at once, got %+v", status)
	}
	behindAShell := engine.Name(t)
	lab.Run(t, "docker", "run", "--detach", "--name", behindAShell.Name, "--network", "none", "--tmpfs", "/run", "--entrypoint", "sh", engine.Image(), "-c", "exec sleep infinity")
	if got, _ := readiness.Check(lab.Context(t), behindAShell.Endpoint()); got.Reason != readiness.ReasonSocketMissing {
		t.Errorf("want a shell that has become sleep to be entered at once, got %+v", got)
	}
	lab.Run(t, "sh", "-c", commandIn(t, status.Hint, "docker exec -d"))
	lab.Must(t, readiness.WaitForRuntime(lab.Context(t), node.Endpoint(), readiness.WithAPI(readiness.Containerd)))
}

func testRemovedNode(t *testing.T, engine *lab.Engine) {
	node := sleepingNode(t, engine, "--rm")
	w := startWait(t, node.Endpoint())
	w.reaches(readiness.ReasonSocketMissing)
	lab.Run(t, "docker", "kill", node.Name)
	err := <-w.done
	if status := w.latest(); err == nil || status.Reason != readiness.ReasonContainerExited {
		t.Errorf("got %+v and %v", status, err)
	}
	t.Log(err)
}

func testPastedHint(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t).Start()
	lab.Run(t, command(node.Endpoint())...)
	node.StopContainerd()
	status, _ := readiness.Check(lab.Context(t), node.Endpoint()+containerdSocket)
	lab.Run(t, "sh", "-c", commandIn(t, status.Hint, "docker exec [^()]*systemctl start"))
	lab.Run(t, command(node.Endpoint())...)
}
