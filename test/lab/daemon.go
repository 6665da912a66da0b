package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/readiness"
)

// Daemon is a real server, which is ended with its test. Its methods are for one goroutine.
type Daemon struct {
	Dir, Socket string
	// Argv may be changed before a start.
	Argv []string
	// Env overrides variables of the test's environment, and may be changed before a start.
	Env []string

	t       testing.TB
	api     readiness.API
	process *exec.Cmd
}

// NewDaemon returns a daemon with a directory and no command yet.
func NewDaemon(t testing.TB, socketName string) *Daemon {
	d := &Daemon{t: t, Dir: Dir(t)}
	d.Socket = filepath.Join(d.Dir, "run", socketName)
	t.Cleanup(func() {
		d.Stop(syscall.SIGTERM)
		if log, _ := os.ReadFile(d.Dir + "/log"); t.Failed() {
			t.Logf("the log of %s ends: %s", socketName, text.LastLines(string(log), 2))
		}
	})
	return d
}

// The containerd releases.
const (
	Containerd1 = "1.6"
	Containerd2 = "2.4"
)

// Containerd returns a containerd that is not started. config is added to a version 2 config.
func Containerd(t testing.TB, release, config string) *Daemon {
	d := NewDaemon(t, "containerd.sock")
	d.api = readiness.Containerd
	d.Argv = []string{containerdProgram(release, "containerd"), "--config", d.Dir + "/config.toml"}
	d.Configure(config)
	return d
}

func containerdProgram(release, name string) string {
	return filepath.Join(map[string]string{Containerd1: "/usr/bin", Containerd2: Cached("containerd2")}[release], name)
}

// Configure rewrites a containerd's config.
func (d *Daemon) Configure(config string) {
	// Two daemons that start together would race for the default NRI socket, and the loser exits.
	const layout = `version = 2
root = %q
state = %q
%s
[grpc]
address = %q
[plugins."io.containerd.nri.v1.nri"]
socket_path = %q
`
	WriteFile(d.t, d.Dir+"/config.toml", fmt.Sprintf(layout, d.Dir+"/root", d.Dir+"/state", config, d.Socket, d.Dir+"/nri.sock"))
}

// Dockerd returns a dockerd 20.10 that is not started.
func Dockerd(t testing.TB, flags ...string) *Daemon {
	return dockerd(t, "dockerd", append([]string{"--oom-score-adjust=0"}, flags...))
}

// Dockerd29 returns a dockerd 29 that is not started.
func Dockerd29(t testing.TB, flags ...string) *Daemon {
	d := dockerd(t, Cached("docker29/dockerd"), append([]string{"--ip6tables=false", "--userland-proxy=false"}, flags...))
	// It needs containerd 2, and a newer runc than Debian's, which Podman brings.
	d.Env = []string{"PATH=" + Cached("containerd2") + ":" + Cached("podman/env/bin") + ":" + os.Getenv("PATH")}
	return d
}

func dockerd(t testing.TB, program string, flags []string) *Daemon {
	d := NewDaemon(t, "docker.sock")
	Must(t, os.MkdirAll(filepath.Dir(d.Socket), 0o755))
	d.api = readiness.Docker
	d.Argv = slices.Concat([]string{
		program, "--host", d.Endpoint(), "--data-root", d.Dir + "/data", "--exec-root", d.Dir + "/exec", "--pidfile", d.Dir + "/pid",
		"--bridge", "none", "--iptables=false", "--ip-forward=false", "--dns", "127.0.0.1",
		"--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", Cgroup(),
	}, flags)
	return d
}

// OnCgroupV2 makes a daemon that is not started see cgroup v2. On a cgroup v1 machine, it sees no controllers there.
func (d *Daemon) OnCgroupV2() *Daemon {
	const remount = `umount --recursive /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup; exec "$@"`
	if !CgroupV2() {
		d.Argv = append([]string{"unshare", "--mount", "sh", "-ec", remount, "sh"}, d.Argv...)
	}
	return d
}

// Podman returns a Podman service that is not started.
func Podman(t testing.TB) *Daemon {
	d := NewDaemon(t, "podman.sock")
	Must(t, os.MkdirAll(filepath.Dir(d.Socket), 0o755))
	WriteFile(t, "/etc/containers/policy.json", `{"default": [{"type": "insecureAcceptAnything"}]}`)
	bin := Cached("podman/env/bin")
	d.api = readiness.Docker
	d.Argv = []string{
		bin + "/podman", "--root", d.Dir + "/root", "--runroot", d.Dir + "/state", "--tmpdir", d.Dir + "/tmp", "--storage-driver", "vfs",
		"--conmon", bin + "/conmon", "--runtime", bin + "/runc", "--cgroup-manager", "cgroupfs", "--events-backend", "none",
		"system", "service", "--time", "0", d.Endpoint(),
	}
	return d
}

// Endpoint is the socket as a unix:// endpoint.
func (d *Daemon) Endpoint() string { return "unix://" + d.Socket }

// Launch starts the daemon and does not wait for it.
func (d *Daemon) Launch() {
	d.t.Helper()
	log, err := os.OpenFile(d.Dir+"/log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Must(d.t, err)
	defer log.Close()
	process := exec.Command(d.Argv[0], d.Argv[1:]...)
	process.Env = append(os.Environ(), d.Env...)
	process.Stdout = log
	process.Stderr = log
	Must(d.t, process.Start())
	d.process = process
}

// Start returns once the daemon's own API answers, and a containerd's CRI is no longer initialising.
func (d *Daemon) Start() *Daemon {
	d.t.Helper()
	d.Launch()
	Must(d.t, readiness.WaitForRuntime(Context(d.t), d.Endpoint(), readiness.WithAPI(d.api)))
	Eventually(d.t, func() string {
		if status, _ := readiness.Check(Context(d.t), d.Endpoint()); status.Reason == readiness.ReasonInitializing {
			return status.Message
		}
		return ""
	})
	return d
}

// PID is the running daemon's.
func (d *Daemon) PID() int { return d.process.Process.Pid }

// Signal sends a signal to the running daemon.
func (d *Daemon) Signal(signal syscall.Signal) { Must(d.t, d.process.Process.Signal(signal)) }

// Pause returns once every thread of the daemon has stopped.
func (d *Daemon) Pause() {
	d.Signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(d.PID(), nil, syscall.WUNTRACED, nil)
	Must(d.t, err)
}

// Stop sends the signal, and returns once the daemon has gone.
func (d *Daemon) Stop(signal syscall.Signal) {
	if d.process == nil {
		return
	}
	process := d.process.Process
	// These fail only if it has ended already. A paused daemon has to go on to handle the signal.
	_ = process.Signal(signal)
	_ = process.Signal(syscall.SIGCONT)
	defer time.AfterFunc(20*time.Second, func() { _ = process.Kill() }).Stop()
	_ = d.process.Wait() // a signal makes it an error
	d.process = nil
}

// Docker returns the docker CLI's command line for this daemon.
func (d *Daemon) Docker(args ...string) []string {
	return append([]string{"docker", "--host", d.Endpoint()}, args...)
}

// Crictl returns crictl's command line for this daemon.
func (d *Daemon) Crictl(args ...string) []string {
	return append([]string{"crictl", "--runtime-endpoint", d.Endpoint(), "--image-endpoint", d.Endpoint()}, args...)
}

// ImportBusybox gives a Docker API server the image "localhost/busybox".
func (d *Daemon) ImportBusybox() {
	root := Dir(d.t)
	Run(d.t, "sh", "-ec", strings.Join([]string{
		`mkdir -p "$0/root/bin"`, `cd "$0/root"`, "cp /usr/bin/busybox bin",
		`for tool in sh sleep stat id cat head ls sed readlink; do ln -s busybox "bin/$tool"; done`, "tar -cf ../busybox.tar .",
	}, "\n"), root)
	Run(d.t, d.Docker("import", "--change", `CMD ["/bin/sleep", "86400"]`, root+"/busybox.tar", "localhost/busybox:latest")...)
}
