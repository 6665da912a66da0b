package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

const (
	criTable   = `[plugins."io.containerd.grpc.v1.cri"]`
	disableCRI = `disabled_plugins = ["io.containerd.grpc.v1.cri"]`
)

var brokenCRI = map[string]struct{ config, complaint string }{
	lab.Containerd1: {criTable + "\nsystemd_cgroup = true", "`systemd_cgroup` only works for runtime io.containerd.runtime.v1.linux"},
	lab.Containerd2: {criTable + "\nregistry.config_path = \"/etc/certs.d\"\nregistry.mirrors.\"example.com\".endpoint = [\"https://example.com\"]",
		"`mirrors` cannot be set when `config_path` is provided"},
}

func forEachContainerd(t *testing.T, test func(t *testing.T, release string)) {
	for _, release := range []string{lab.Containerd1, lab.Containerd2} {
		t.Run(release, func(t *testing.T) { test(t, release) })
	}
}

func TestFindsDaemonsThatStartLate(t *testing.T) {
	for _, c := range []struct {
		runtime, version string
		api              readiness.API
		daemon           *lab.Daemon
	}{
		{"containerd", "1.6.", readiness.CRI, lab.Containerd(t, lab.Containerd1, "")},
		{"containerd", "2.4.", readiness.CRI, lab.Containerd(t, lab.Containerd2, "")},
		{"docker", "20.10.", readiness.Docker, lab.Dockerd(t)},
		{"docker", "29.5.", readiness.Docker, lab.Dockerd29(t)},
		{"podman", "5.8.", readiness.Docker, lab.Podman(t)},
	} {
		t.Run(c.runtime+c.version, func(t *testing.T) {
			commandEnds := startCommand(t, command(c.daemon.Endpoint())...)
			w := startWait(t, c.daemon.Endpoint())
			w.reaches(readiness.ReasonSocketMissing)
			time.Sleep(200 * time.Millisecond)
			c.daemon.Launch()

			if s := w.endsReady(); s.Runtime != c.runtime || !strings.Contains(s.Version, c.version) || s.API != c.api {
				t.Errorf("got %+v", s)
			}
			output, code := commandEnds()
			t.Log(output)
			if code != 0 {
				t.Errorf("the command exited with %d", code)
			}
			lab.Contains(t, output, "Ready: "+c.runtime, c.version)

			lab.Must(t, readiness.WaitForRuntime(lab.Context(t), c.daemon.Endpoint(), readiness.WithStableFor(500*time.Millisecond)))

			// A name must not decide what a socket speaks.
			for _, name := range []string{"docker.sock", "containerd.sock", "x.ttrpc"} {
				link := lab.Dir(t) + "/" + name
				lab.Must(t, os.Symlink(c.daemon.Socket, link))
				if s, err := readiness.Check(lab.Context(t), link); err != nil || s.API != c.api {
					t.Errorf("as %s: %+v", name, s)
				}
			}
		})
	}
}

func TestCRIDisabled(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.Containerd(t, release, disableCRI).Start()
		givesUp(t, d.Endpoint(), nil, readiness.ReasonCRIDisabled, release, "disabled_plugins")
		lab.Must(t, readiness.WaitForRuntime(lab.Context(t), d.Endpoint(), readiness.WithAPI(readiness.Containerd)))

		w := startWait(t, d.Endpoint())
		w.reaches(readiness.ReasonCRIDisabled)
		d.Configure("")
		d.Stop(syscall.SIGTERM)
		d.Launch()
		w.endsReady()
	})
}

func TestCRIDisabledAsDockersPackageShipsIt(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.Containerd(t, release, "")
		lab.WriteFile(t, d.Dir+"/config.toml", `disabled_plugins = ["cri"]`)
		d.Argv = append(d.Argv, "--root", d.Dir+"/root", "--state", d.Dir+"/state", "--address", d.Socket)
		exits(t, 1, command("--fail-fast", "200ms", d.Start().Socket), "CRIDisabled")
	})
}

func TestCRIPluginFailed(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.Containerd(t, release, brokenCRI[release].config).Start()
		givesUp(t, d.Endpoint(), nil, readiness.ReasonCRIPluginFailed, brokenCRI[release].complaint)
	})
}

func TestNetworkIsNeededOnlyWhenAskedFor(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		confDir := lab.Dir(t)
		d := lab.Containerd(t, release, criTable+"\ncni.conf_dir = \""+confDir+`"`).Start()
		lab.Must(t, readiness.WaitForRuntime(lab.Context(t), d.Endpoint()))
		w := startWait(t, d.Endpoint(), readiness.WithNetworkReady())
		w.reaches(readiness.ReasonNetworkNotReady, "cni plugin not initialized")
		lab.WriteFile(t, confDir+"/10.conflist", bridgeNetwork)
		w.endsReady()
	})
}

const bridgeNetwork = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "ipam": {"type": "host-local"}}]}`

func TestWrongProtocol(t *testing.T) {
	ask := func(api readiness.API) []readiness.Option { return options(readiness.WithAPI(api)) }
	for d, name := range map[*lab.Daemon]string{lab.Dockerd(t): "docker", lab.Dockerd29(t): "docker", lab.Podman(t): "podman"} {
		givesUp(t, d.Start().Endpoint(), ask(readiness.CRI), readiness.ReasonWrongProtocol, name, "WithAPI(readiness.Docker)")
		givesUp(t, d.Endpoint(), ask(readiness.Containerd), readiness.ReasonWrongProtocol, name, "WithAPI(readiness.Docker)")
	}
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.Containerd(t, release, "").Start()
		givesUp(t, d.Endpoint(), ask(readiness.Docker), readiness.ReasonWrongProtocol, "containerd", "WithAPI(readiness.CRI)")
		for _, opts := range [][]readiness.Option{nil, ask(readiness.CRI), ask(readiness.Docker)} {
			givesUp(t, d.Endpoint()+".ttrpc", opts, readiness.ReasonWrongProtocol, "ttrpc socket", "main socket")
		}
	})
}

func TestPermissionDenied(t *testing.T) {
	d := lab.Containerd(t, lab.Containerd1, "").Start()
	asNobody := append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, command("--fail-fast=0", d.Socket)...)
	lab.Must(t, os.Chmod(d.Dir+"/run", 0o755))
	exits(t, 1, asNobody, "PermissionDenied", "owner root:root, mode 0660", "the caller is nobody, in groups nogroup")
	lab.Must(t, os.Chmod(d.Dir+"/run", 0o700))
	exits(t, 1, asNobody, "PermissionDenied", "the directory "+d.Dir+"/run has owner root:root, mode 0700")
}

func TestRecovers(t *testing.T) {
	t.Run("from a stale socket", func(t *testing.T) {
		d := lab.Containerd(t, lab.Containerd2, "").Start()
		d.Stop(syscall.SIGKILL)
		w := startWait(t, d.Endpoint())
		w.reaches(readiness.ReasonConnectionRefused)
		d.Launch()
		w.endsReady()
	})
	t.Run("from a socket replaced under a hung connection", func(t *testing.T) {
		hung, successor := lab.Containerd(t, lab.Containerd1, "").Start(), lab.Containerd(t, lab.Containerd2, "")
		hung.Pause()
		w := startWait(t, hung.Endpoint(), readiness.WithAttemptTimeout(time.Hour))
		time.Sleep(200 * time.Millisecond)
		successor.Socket = hung.Socket
		successor.Configure("")
		successor.Launch()
		lab.Contains(t, w.endsReady().Version, lab.Containerd2)
	})
	t.Run("from a directory that is mounted over", func(t *testing.T) {
		d := lab.Containerd(t, lab.Containerd2, "")
		lab.Must(t, os.Mkdir(d.Dir+"/run", 0o755))
		w := startWait(t, d.Endpoint())
		w.reaches(readiness.ReasonSocketMissing)
		lab.Run(t, "mount", "-t", "tmpfs", "tmpfs", d.Dir+"/run")
		defer lab.Run(t, "umount", "--lazy", d.Dir+"/run")
		d.Launch()
		w.endsReady()
	})
}

func TestWithoutInotify(t *testing.T) {
	d := lab.Containerd(t, lab.Containerd2, "")
	ends := startCommand(t, lab.WithoutInotify(command(d.Socket)...)...)
	time.Sleep(500 * time.Millisecond)
	d.Launch()
	if output, code := ends(); code != 0 {
		t.Errorf("exit %d: %s", code, output)
	}
}

func TestDiscoveryAtTheRealPaths(t *testing.T) {
	exits(t, 124, command("-t", "2", "--verbose"), "none of the well-known sockets exists", "/run/crio/crio.sock")

	docker := lab.Dockerd(t, "--host", "unix:///var/run/docker.sock").Start()
	defer os.Remove("/var/run/docker.sock")
	exits(t, 0, command(), "unix:///var/run/docker.sock Ready: docker", "from well-known sockets")
	exits(t, 124, command("-t", "2", "--api", "cri"), "SocketMissing")
	exits(t, 124, command("-t", "2", "/run/absent.sock"), "a runtime is listening on unix:///var/run/docker.sock")

	containerd := lab.Containerd(t, lab.Containerd1, "")
	containerd.Socket = "/run/containerd/containerd.sock"
	defer os.RemoveAll("/run/containerd")
	containerd.Configure(disableCRI)
	containerd.Start()
	exits(t, 0, command(), "Ready: docker")
	exits(t, 1, command("--api", "cri", "--fail-fast", "0"), "CRIDisabled")
	containerd.Stop(syscall.SIGTERM)
	containerd.Configure("")
	containerd.Start()
	exits(t, 0, command(), "Ready: containerd")

	lab.WriteFile(t, "/etc/crictl.yaml", "runtime-endpoint: unix:///run/crio/crio.sock\n")
	defer os.Remove("/etc/crictl.yaml")
	exits(t, 1, command("--once"), "unix:///run/crio/crio.sock (from /etc/crictl.yaml)", "listening on unix:///run/containerd/containerd.sock")

	t.Setenv("DOCKER_CONFIG", lab.Dir(t))
	lab.Run(t, "docker", "context", "create", "--docker", "host="+docker.Endpoint(), "lab")
	lab.Run(t, "docker", "context", "use", "lab")
	exits(t, 0, command("--api", "docker"), docker.Endpoint(), `from Docker context "lab"`)
}
