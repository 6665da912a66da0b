package recipes

import (
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/test/lab"
)

// usualContainerd listens on containerd's default socket, in the lab's own /run.
func usualContainerd(t *testing.T) *lab.Daemon {
	d := lab.Containerd(t, lab.Containerd1, "")
	d.Socket = "/run/containerd/containerd.sock"
	d.Configure("")
	return d
}

func restartWithoutCRI(d *lab.Daemon) {
	d.Stop(syscall.SIGTERM)
	d.Configure(withoutCRI)
	d.Start()
}

func TestManyHostsOverSSH(t *testing.T) {
	lab.StartSSHD(t).ConfigureClient("Host node1 node2\nHostName 127.0.0.1\nPort 2222\nHost *")
	run := []string{"sh", "-c", recipe(t, "Many hosts over SSH")}
	containerd := usualContainerd(t)
	launchLate(containerd)
	lab.Contains(t, lab.Run(t, run...), "node1?sudo Ready", "node2?sudo Ready")

	restartWithoutCRI(containerd)
	fails(t, []string{"sh", "-c", impatient(recipe(t, "Many hosts over SSH"))}, "not ready (CRIDisabled", "fix: remove")
}

func TestInitContainersArguments(t *testing.T) {
	type pod struct {
		InitContainers []struct{ Args []string } `yaml:"initContainers"`
	}
	run := append([]string{"runtimewait"}, yamlRecipe[pod](t, "A Kubernetes init container").InitContainers[0].Args...)
	containerd := usualContainerd(t)
	launchLate(containerd)
	lab.Contains(t, lab.Run(t, run...), "Ready: containerd", "(cri v1)")

	restartWithoutCRI(containerd)
	fails(t, append(run, "--fail-fast", "0"), "CRIDisabled", "fix: remove")
}

func TestAProgramThatStartsItsOwnDaemon(t *testing.T) {
	d := lab.Containerd(t, lab.Containerd1, "")
	run := append([]string{"daemon", d.Dir + "/config.toml", d.Socket}, d.Crictl("--max-retries=0", "--timeout=1m", "version")...)
	lab.Contains(t, lab.Run(t, run...), "RuntimeName:  containerd")
	if left, code := lab.Try("pgrep", "-a", "-x", "containerd"); code == 0 {
		t.Errorf("the program left its daemon running: %s", left)
	}

	d.Configure("typo")
	fails(t, run, "failed to load TOML", "containerd has ended with exit status 1")
}
