package e2e

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// linkSocket makes a daemon's socket appear at a well-known path.
func linkSocket(t *testing.T, d *lab.Daemon, path string) {
	lab.Run(t, "sh", "-ec", `mkdir -p "${1%/*}"; ln -sf "$0" "$1"`, d.Socket, path)
	t.Cleanup(func() { os.Remove(path) })
}

func TestDockerRunsAfterItsOwnDaemon(t *testing.T) {
	linkSocket(t, lab.Containerd(t, lab.Containerd1, "").Start(), defaultCRISocket)
	dockerd := lab.Dockerd(t)
	linkSocket(t, dockerd, "/var/run/docker.sock")
	wait := startCommand(t, command("--", "docker", "ps")...)
	time.Sleep(2 * time.Second)
	dockerd.Launch()
	if output, code := wait(); code != 0 {
		t.Fatalf("docker ps exited with %d:\n%s", code, output)
	}

	// Now the only engine is at a rootless socket, of which the docker CLI knows nothing.
	lab.Must(t, os.Remove("/var/run/docker.sock"))
	linkSocket(t, dockerd, "/run/user/0/docker.sock")
	exits(t, 1, []string{"docker", "ps"})
	exits(t, 1, command("--once", "--", "docker", "ps"), "/var/run/docker.sock does not exist", "unix:///run/user/0/docker.sock")

	config := lab.Dir(t)
	lab.Run(t, "docker", "--config", config, "context", "create", "rootless", "--docker", "host=unix:///run/user/0/docker.sock")
	exits(t, 0, command("--once", "--", "docker", "--config", config, "--context", "rootless", "ps"), "CONTAINER ID")

	// A systemd unit has no HOME, and docker still finds its user's current context.
	lab.Run(t, "docker", "--config", config, "context", "use", "rootless")
	lab.Must(t, os.Symlink(config, os.Getenv("HOME")+"/.docker"))
	exits(t, 0, append([]string{"env", "-u", "HOME"}, command("--once", "--", "docker", "ps")...), "CONTAINER ID")
	lab.Must(t, os.Remove(os.Getenv("HOME")+"/.docker"))
}

func testPreflightBeforeKubeadm(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t)
	config := "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n---\n" + kubeletInContainer
	node.Put("/etc/cgroupfs.yaml", config+"cgroupDriver: cgroupfs\n", 0)
	lab.Run(t, "docker", "cp", lab.Shared()+"/bin/runtimewait", node.Name+":/usr/local/bin")
	lab.Run(t, command(node.Start().Endpoint())...)

	exits(t, 3, node.Exec(command("--preflight", "--", "kubeadm", "init", "--config", "/etc/cgroupfs.yaml")...),
		"uses systemd", "the kubelet uses cgroupfs (cgroupDriver in /etc/cgroupfs.yaml)")
	// This route and the two below learn the kubelet's version from the node.
	exits(t, 0, node.Exec(command("--preflight", "--verbose")...), "a kubelet of 1.34")
	exits(t, 0, command("--preflight", "--kubelet-version", node.Sh("kubelet --version"), node.Endpoint()))

	withConfig := options(readiness.WithKubeadmConfig([]byte(config)))
	for endpoint, opts := range map[string][]readiness.Option{node.Endpoint(): withConfig, "auto": slices.Concat(withConfig, options(dockerExec(node)))} {
		finds(t, endpoint, preflight.Config{}, opts, preflight.CgroupDriver, preflight.Pass, "kubeadm's default")
		finds(t, endpoint, preflight.Config{}, opts, preflight.KubeletSupport, preflight.Pass, "a kubelet of 1.34")
		finds(t, endpoint, preflight.Config{}, opts, preflight.Inotify, preflight.Pass)
	}
	node.Sh("rm /usr/bin/perl")
	finds(t, "auto", preflight.Config{}, options(dockerExec(node)), preflight.Inotify, preflight.Unknown, "has no perl")
}

func TestKubeadmsSocketOverSSH(t *testing.T) {
	lab.StartSSHD(t)
	d := lab.Containerd(t, lab.Containerd1, "").Start()
	config := "apiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\nnodeRegistration: {criSocket: " + d.Socket + "}\n"
	withConfig := options(readiness.WithKubeadmConfig([]byte(config)))
	// This kubelet is in no PATH, so only its unit can name it.
	lab.WriteFile(t, "/etc/systemd/system/kubelet.service", "[Service]\nExecStart="+lab.Cached("kubernetes/env/bin/kubelet")+"\n")
	defer os.Remove("/etc/systemd/system/kubelet.service")
	finds(t, "ssh://admin@alias?sudo", preflight.Config{}, withConfig, preflight.KubeletSupport, preflight.Pass, "a kubelet of 1.34")
	finds(t, "ssh://admin@alias?sudo", preflight.Config{}, withConfig, preflight.Inotify, preflight.Pass)

	lab.Must(t, os.Chmod(d.Socket, 0o666))
	lab.Run(t, "chmod", "a+x", d.Dir+"/run")
	finds(t, "ssh://admin@alias", preflight.Config{}, withConfig, preflight.Inotify, preflight.Unknown, "as root")
}
