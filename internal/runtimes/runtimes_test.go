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
		if r.DependsOn != "" && !slices.ContainsFunc(All, func(other Entry) bool { return other.Name == r.DependsOn }) {
			t.Errorf("%s depends on %s, which is not in the catalog", r.Name, r.DependsOn)
		}
		for _, expr := range r.Patterns() {
			if _, err := regexp.Compile(expr); err != nil {
				t.Errorf("%s: %v", r.Name, err)
			}
		}
	}
}

// unmarked removes the marks that say where a command runs.
var unmarked = strings.NewReplacer("{run}", "", "{runAsUser}", "")

func TestHints(t *testing.T) {
	for _, test := range []struct{ goos, socket, start, log string }{
		{"linux", "/var/run/containerd/containerd.sock", "start containerd (systemctl start containerd)", "read containerd's log (journalctl -u containerd)"},
		{"linux", "/run/cri-dockerd.sock", "systemctl start cri-docker)", "journalctl -u cri-docker)"},
		{"linux", "/run/user/1000/docker.sock", "systemctl --user start docker)", "journalctl --user -u docker)"},
		{"linux", "/run/podman/podman.sock", "systemctl start podman.socket", "journalctl -u podman)"},
		{"linux", "/run/k3s/containerd/containerd.sock", "rke2-agent", "containerd.log"},
		{"linux", "/run/k0s/containerd.sock", "k0s start", "k0sworker"},
		{"linux", "/tmp/root/run/containerd/containerd.sock", "check the path", ""},
		{"linux", "", "name the socket", ""},
		{"darwin", "/var/run/docker.sock", "Docker Desktop", ""},
		{"darwin", "/Users/me/.config/colima/default/docker.sock", "colima start", "colima ssh"},
		{"darwin", "/var/directories/T/podman/podman-machine-default-api.sock", "podman machine start", "podman machine ssh"},
		{"windows", `\\.\pipe\containerd-containerd`, "Start-Service containerd", "--log-file"},
		{"windows", "//./pipe/dockerDesktopLinuxEngine", "docker desktop start", "docker desktop logs"},
		{"windows", "", "Start-Service", ""},
	} {
		start := unmarked.Replace(Host{OS: test.goos}.StartHint(test.socket))
		log := unmarked.Replace(Host{OS: test.goos}.LogHint(test.socket))
		if !strings.Contains(start, test.start) || !strings.Contains(log, cmp.Or(test.log, "read the runtime's log")) ||
			test.goos != "linux" && strings.Contains(start, "systemctl") {
			t.Errorf("%+v: got %q and %q", test, start, log)
		}
	}
}

func TestHintsFitTheAPIAndTheInitSystem(t *testing.T) {
	for _, test := range []struct {
		host         Host
		socket, want string
	}{
		{Host{OS: "linux", API: Docker}, "", "start Docker (systemctl start docker)"},
		{Host{OS: "linux", API: Docker, NoSystemd: true}, "", "start Docker (dockerd &)"},
		{Host{OS: "linux", API: CRI, NoSystemd: true}, "", "start containerd (containerd &)"},
		{Host{OS: "linux", NoSystemd: true}, "/run/podman/podman.sock", "start Podman (podman system service --time 0 &)"},
		{Host{OS: "windows", API: CRI}, "", "start containerd (Start-Service containerd)"},
		{Host{OS: "darwin", API: CRI}, "", "start a runtime"},
	} {
		if got := unmarked.Replace(test.host.StartHint(test.socket)); !strings.HasPrefix(got, test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
	noSystemd := Host{OS: "linux", NoSystemd: true}
	for _, socket := range append(Addresses(NodeSockets("")), "", "/run/user/1000/docker.sock") {
		if hints := noSystemd.StartHint(socket) + noSystemd.LogHint(socket); strings.Contains(hints, "systemctl") || strings.Contains(hints, "journalctl") {
			t.Errorf("%q without systemd: got %q", socket, hints)
		}
	}
}
