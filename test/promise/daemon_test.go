package promise

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

// dockerGroup is the ID that install.sh gives it.
const dockerGroup = 2375

// daemon is a real one on a machine, which does what its plan says.
type daemon struct {
	daemonPlan
	m *machine
	// name is that of its program, and id that of its files.
	name, id string
	argv     []string
	path     string
	// client succeeds once the daemon is as ready as it will be.
	client []string
	// aboutToServe is in a line that it logs before its first answer.
	aboutToServe string

	process *process
	// bootProcess is the process that was there before the waits began, if any.
	bootProcess *process
	// longestBeforeCrash is the most for which it can have served before a crash.
	longestBeforeCrash time.Duration
}

// startDaemons brings each daemon to the state in which the waits first see it.
func (m *machine) startDaemons() {
	containerd := m.newContainerd("containerd", m.containerd)
	m.daemons = []*daemon{containerd, m.newContainerd("second", m.secondCRI), m.newPodman()}
	for _, d := range m.daemons {
		d.boot()
	}
	if m.dockerd.state == absent {
		return
	}
	// As Docker's packages ship, dockerd uses the machine's containerd. Where that is not dependable, it has its own.
	isDependable := containerd.state == ready || containerd.state == withoutCRI
	if !isDependable || m.dockerd.newest && !containerd.newest {
		containerd = m.newContainerd("dockerd-containerd", daemonPlan{withoutCRI, "/run/docker/containerd/containerd.sock", m.dockerd.newest, ordinary})
		containerd.boot()
	}
	dockerd := m.newDockerd(containerd.socket)
	dockerd.boot()
	m.daemons = append(m.daemons, dockerd)
}

func (m *machine) newContainerd(id string, p daemonPlan) *daemon {
	d := &daemon{daemonPlan: p, m: m, name: "containerd", id: id, path: machinePath, aboutToServe: "serving..."}
	if p.newest {
		d.path = "/opt/containerd2:" + machinePath
	}
	d.argv = []string{"containerd"}
	if id != "containerd" {
		d.argv = append(d.argv, "--config", d.configFile())
	}
	if p.state != absent {
		d.configureContainerd(p.state != withoutCRI && p.state != repaired)
	}
	return d
}

func (d *daemon) configFile() string { return "/etc/" + d.id + "/config.toml" }

func (d *daemon) configureContainerd(withCRI bool) {
	const layout = `version = 2
root = "/var/lib/%[1]s"
state = "/run/%[1]s"
disabled_plugins = ["io.containerd.nri.v1.nri", %[2]s]
[grpc]
address = %[3]q
gid = %[4]d
`
	disabled := `"io.containerd.grpc.v1.cri"`
	d.client = words("ctr --address " + d.socket + " version")
	if withCRI {
		disabled = ""
		d.client = words("crictl --config /dev/null --runtime-endpoint unix://" + d.socket + " info")
	}
	group := 0
	if d.m.groupMayUseCRI {
		group = dockerGroup
	}
	lab.WriteFile(d.m.t, d.m.path(d.configFile()), fmt.Sprintf(layout, d.id, disabled, d.socket, group))
}

func (m *machine) newDockerd(containerdSocket string) *daemon {
	d := &daemon{daemonPlan: m.dockerd, m: m, name: "dockerd", id: "docker", path: machinePath, aboutToServe: "Daemon has completed initialization"}
	d.client = words("docker --host unix://" + d.socket + " version")
	d.argv = words("dockerd --bridge none --iptables=false --ip-forward=false --storage-driver vfs --exec-opt native.cgroupdriver=cgroupfs --containerd " + containerdSocket)
	if d.socket != dockerSocket {
		d.argv = append(d.argv, "--host", "unix://"+d.socket)
	}
	if d.state == repaired {
		d.argv = append(d.argv, "--group", "root")
	}
	if d.newest {
		d.path = "/opt/docker29:/opt/containerd2:" + machinePath
		d.argv = append(d.argv, "--ip6tables=false", "--userland-proxy=false")
	} else {
		d.argv = append(d.argv, "--oom-score-adjust=0")
	}
	return d
}

func (m *machine) newPodman() *daemon {
	return &daemon{
		daemonPlan: m.podman, m: m, name: "podman", id: "podman", path: machinePath,
		argv: words("podman system service --time 0"), client: words("podman --remote version"),
	}
}

// obstacle is a file that keeps a slow or locked daemon from serving, until it is removed.
func (d *daemon) obstacle() string { return "/run/" + d.id + ".obstacle" }

func (d *daemon) boot() {
	switch d.state {
	case ready, withoutCRI, repaired:
		d.start()
	case slow, locked:
		d.obstruct()
		d.launch()
		lab.Eventually(d.m.t, func() string { return d.m.try("grep", "-qi", "starting", d.log()) })
	case stale, restarted, crashLooping, crashesThenRuns:
		d.start()
		d.stop(syscall.SIGKILL)
	}
	d.bootProcess = d.process
}

func (d *daemon) obstruct() {
	lab.WriteFile(d.m.t, d.m.path(d.obstacle()), "")
	if d.state != locked {
		return
	}
	const backup = `mkdir -p "${1%/*}"; exec 9>>"$1"; flock 9; (while [ -e "$0" ]; do sleep 0.2; done) &`
	d.m.run("sh", "-ec", backup, d.obstacle(), "/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db")
}

// change brings the daemon to its last state.
func (d *daemon) change() {
	switch d.state {
	case late, restarted:
		d.start()
	case slow, locked:
		lab.Must(d.m.t, os.Remove(d.m.path(d.obstacle())))
		d.awaitReady()
	case repaired:
		d.repair()
	case crashLooping:
		d.crashLoop()
	case crashesThenRuns:
		d.crashLoop()
		d.start()
	}
}

func (d *daemon) repair() {
	if d.name == "dockerd" {
		lab.Must(d.m.t, os.Chown(d.m.path(d.socket), 0, dockerGroup))
		return
	}
	d.configureContainerd(true)
	d.stop(syscall.SIGTERM)
	d.start()
}

// crashLoop ends with the daemon dead, as when systemd has reached its start limit.
func (d *daemon) crashLoop() {
	for range 3 {
		log := d.m.path(d.log())
		earlier := countIn(log, d.aboutToServe)
		notYetServing := time.Now()
		d.launch()
		lab.Eventually(d.m.t, func() string {
			now := time.Now()
			if countIn(log, d.aboutToServe) > earlier {
				return ""
			}
			notYetServing = now
			return d.name + " does not serve: " + d.process.output()
		})
		time.Sleep(d.m.crashAfter)
		d.stop(syscall.SIGKILL)
		d.longestBeforeCrash = max(d.longestBeforeCrash, time.Since(notYetServing))
		time.Sleep(200 * time.Millisecond)
	}
}

func countIn(file, text string) int {
	content, _ := os.ReadFile(file) // a log that is not there yet has nothing
	return strings.Count(string(content), text)
}

func (d *daemon) start() {
	d.launch()
	d.awaitReady()
}

func (d *daemon) awaitReady() {
	lab.Eventually(d.m.t, func() string {
		if d.process.hasEnded() {
			d.m.t.Fatalf("%s has exited: %s", d.name, d.process.output())
		}
		if !accepts("unix", d.m.path(d.socket)) {
			return d.name + " does not listen: " + d.process.output()
		}
		return d.m.try(d.client...)
	})
}

// log is where people send the output of a daemon that they start from a script.
func (d *daemon) log() string { return "/var/log/" + d.id + ".log" }

func (d *daemon) launch() {
	var starter []string
	namespaceOf := d.m.pid
	switch d.oddity {
	case sidecar:
		namespaceOf = os.Getpid()
		fallthrough
	case childNamespace:
		// A daemon has the same ID in each new namespace, so this removes its pid file as docker:dind's entrypoint does.
		starter = []string{"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", `rm -f "/run/$0.pid"; exec "$@"`, d.id}
	case sharedLog:
		starter = []string{"sh", "-c", `(set -x; while sleep 1; do : "error: failed to start $1: exit status 1"; done) & exec "$@"`, "sh"}
	case inheritedLockFile:
		starter = []string{"sh", "-c", `exec 9>"/run/provision-$0.lock"; flock -n 9; sleep 3600 & exec "$@"`, d.id}
	}
	cmd := d.m.inside(root, slices.Concat(starter, d.argv)...)
	path := d.path
	if d.state == slow {
		path = "/opt/slow:" + path
	}
	cmd.Env = append(cmd.Env, "PATH="+path, "SLOW_WHILE="+d.obstacle())
	d.process = startProcess(d.m.t, cmd, namespaceOf, d.m.path(d.log()))
}

// stop returns once the socket is dead. Behind unshare, the daemon may outlive the process that was started.
func (d *daemon) stop(signal syscall.Signal) {
	d.process.stop(signal)
	d.process = nil
	lab.Eventually(d.m.t, func() string {
		if accepts("unix", d.m.path(d.socket)) {
			return d.name + " still listens"
		}
		return ""
	})
}

// hasRunSinceBoot reports whether there has been no moment of any wait at which the daemon was not running.
func (d *daemon) hasRunSinceBoot() bool {
	return d.process != nil && d.process == d.bootProcess && !d.process.hasEnded()
}

// dockerdIsSilent reports whether dockerd may be listening and not answering, for which its clients wait without end.
func (m *machine) dockerdIsSilent() bool {
	_, err := os.Stat(m.path("/run/docker.obstacle"))
	return err == nil
}
