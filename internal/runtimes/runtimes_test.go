package runtimes

import (
	"cmp"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestDiscoveryOrder(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has pipes")
	}
	t.Setenv("HOME", "/h")
	t.Setenv("XDG_RUNTIME_DIR", "/x")
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("COLIMA_HOME", "")
	want := strings.Fields(`/r/run/containerd/containerd.sock /r/run/crio/crio.sock /r/run/cri-dockerd.sock
		/r/run/k3s/containerd/containerd.sock /r/run/k3s/cri-dockerd/cri-dockerd.sock /r/run/k0s/containerd.sock
		/r/var/snap/microk8s/common/run/containerd.sock /r/var/run/docker.sock /x/docker.sock /h/.docker/run/docker.sock
		/h/.docker/desktop/docker.sock /h/.colima/default/docker.sock /h/.config/colima/default/docker.sock /h/.rd/docker.sock
		/h/.orbstack/run/docker.sock /h/.local/share/containers/podman/machine/podman.sock /x/podman/podman.sock /r/run/podman/podman.sock`)
	if got := Addresses(LocalSockets("/r", "")); !slices.Equal(got, want) {
		t.Errorf("local sockets:\n got %q\nwant %q", got, want)
	}
	want = []string{"/var/run/docker.sock", "/run/podman/podman.sock"}
	if got := Addresses(NodeSockets(Docker)); !slices.Equal(got, want) {
		t.Errorf("a node's Docker sockets: got %q, want %q", got, want)
	}
}

func TestEveryEntryIsWhole(t *testing.T) {
	for _, r := range All {
		if len(r.APIs) == 0 || len(r.Sockets) == 0 || len(r.Services) == 0 && r.Start == "" {
			t.Errorf("%s needs an API, a socket, and a service or a start command", r.Name)
		}
		if r.DependsOn != "" && !slices.ContainsFunc(All, func(other Runtime) bool { return other.Name == r.DependsOn }) {
			t.Errorf("%s depends on %s, which is not in the catalog", r.Name, r.DependsOn)
		}
		for _, expr := range append([]string{r.AllAddresses, r.OnlyIf, r.Unless}, r.Address...) {
			if _, err := regexp.Compile(expr); err != nil {
				t.Errorf("%s: %v", r.Name, err)
			}
		}
	}
}

func TestHints(t *testing.T) {
	for _, test := range []struct{ goos, socket, start, log string }{
		{"linux", "/var/run/containerd/containerd.sock", "start containerd (systemctl start containerd)", "read containerd's log (journalctl -u containerd)"},
		{"linux", "/run/cri-dockerd.sock", "systemctl start cri-docker)", "journalctl -u cri-docker)"},
		{"linux", "/run/user/1000/docker.sock", "systemctl --user start docker)", "journalctl --user -u docker)"},
		{"linux", "/run/podman/podman.sock", "systemctl start podman.socket", "journalctl -u podman)"},
		{"linux", "/run/k3s/containerd/containerd.sock", "rke2-agent", "containerd.log"},
		{"linux", "/run/k0s/containerd.sock", "k0s start", "k0sworker"},
		{"linux", "/tmp/root/run/containerd/containerd.sock", "check the path", ""},
		{"linux", "", "name its socket", "journalctl"},
		{"darwin", "/var/run/docker.sock", "Docker Desktop", ""},
		{"darwin", "/Users/me/.config/colima/default/docker.sock", "colima start", "colima ssh"},
		{"darwin", "/var/directories/T/podman/podman-machine-default-api.sock", "podman machine start", "podman machine ssh"},
		{"windows", `\\.\pipe\containerd-containerd`, "Start-Service containerd", "--log-file"},
		{"windows", "//./pipe/dockerDesktopLinuxEngine", "docker desktop start", "docker desktop logs"},
		{"windows", "", "Start-Service", ""},
	} {
		start, log := StartHint(test.goos, test.socket), LogHint(test.goos, test.socket)
		if !strings.Contains(start, test.start) || !strings.Contains(log, cmp.Or(test.log, "read the runtime's log")) ||
			test.goos != "linux" && strings.Contains(start, "systemctl") {
			t.Errorf("%+v: got %q and %q", test, start, log)
		}
	}
}
