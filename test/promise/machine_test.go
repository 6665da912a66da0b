package promise

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

func (p plan) name() string { return fmt.Sprint("machine", p.number) }

// sshAddress is below the ports that the kernel hands out, since the machines share the lab's network.
func (p plan) sshAddress() string { return fmt.Sprint("127.0.0.1:", 10000+p.number%20000) }

func (p plan) sshEndpoint(user caller) string { return "ssh://" + string(user) + "@" + p.sshAddress() }

// machine is a container that runs sshd, so that every route reaches the same daemons. Its methods are for one goroutine.
type machine struct {
	plan
	t      *testing.T
	engine *lab.Daemon
	// pid is that of the container's first process.
	pid int
	// dir is on the workstation. It is the home of the user there, and has the commands' output.
	dir     string
	daemons []*daemon
	started int
}

// boot returns a machine as the waits first see it.
func boot(t *testing.T, engine *lab.Daemon, p plan) *machine {
	m := &machine{plan: p, t: t, engine: engine, dir: lab.Dir(t)}
	t.Cleanup(func() { lab.Try(engine.Docker("rm", "--force", p.name())...) })
	lab.Run(t, engine.Docker("run", "--detach", "--name", p.name(), "--network", "host", "--cap-add", "SYS_PTRACE",
		"--security-opt", "seccomp=unconfined", "--security-opt", "apparmor=unconfined", "--env", "PATH="+machinePath,
		"--volume", "/usr:/usr:ro", "--volume", "/opt:/opt:ro", "--tmpfs", "/var/lib:mode=755", machineImage,
		"tini", "--", "sh", "-ec", `rm /.dockerenv; mkdir /run/sshd /run/other /run/podman; exec /usr/sbin/sshd -D -e -o "ListenAddress $0"`, p.sshAddress())...)
	pid, err := strconv.Atoi(lab.Run(t, engine.Docker("inspect", "--format", "{{.State.Pid}}", p.name())...))
	lab.Must(t, err)
	m.pid = pid
	lab.Eventually(t, func() string {
		if !accepts("tcp", p.sshAddress()) {
			return "sshd does not listen"
		}
		return ""
	})
	if p.hidesProcesses {
		m.run("mount", "-o", "remount,hidepid=2", "/proc")
	}
	for _, user := range []caller{root, member} {
		context := dockerContext(m.dir+"/.docker", string(user), p.sshEndpoint(user))
		lab.WriteFile(t, context.path, context.content)
	}
	m.writeSettings(false)
	// Podmans that race to set up its storage can fail.
	if slices.ContainsFunc(p.commands, func(c commandLine) bool { return c.mentions("podman") }) {
		m.run("podman", "ps")
	}
	m.startDaemons()
	return m
}

func accepts(network, address string) bool {
	conn, err := net.Dial(network, address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// changes lists what happens to the machine after its boot. It holds still before and after each.
func (m *machine) changes() []func() {
	var changes []func()
	if slices.ContainsFunc(m.daemons, func(d *daemon) bool { return d.state.changes() }) {
		changes = append(changes, m.changeDaemons)
	}
	if m.hasSetting(func(s setting) bool { return s.late }) {
		changes = append(changes, func() { m.writeSettings(true) })
	}
	if m.settingsFirst {
		slices.Reverse(changes)
	}
	return changes
}

func (m *machine) changeDaemons() {
	daemons := slices.Clone(m.daemons)
	if m.dockerdFirst {
		slices.Reverse(daemons)
	}
	for _, d := range daemons {
		d.change()
	}
}

// writeSettings makes each file appear whole.
func (m *machine) writeSettings(late bool) {
	for _, s := range m.settings {
		if s.late != late {
			continue
		}
		path := m.path(s.path)
		lab.WriteFile(m.t, path+".new", s.content)
		if s.rootOnly {
			lab.Must(m.t, os.Chmod(path+".new", 0o600))
		}
		lab.Must(m.t, os.Rename(path+".new", path))
	}
}

// path is where the workstation finds one of the machine's files.
func (m *machine) path(path string) string {
	// From here, the symlink /var/run would lead to the workstation's /run.
	if rest, found := strings.CutPrefix(path, "/var/run/"); found {
		path = "/run/" + rest
	}
	return filepath.Join("/proc", strconv.Itoa(m.pid), "root", path)
}

// inside returns a command that sees the machine's files. It keeps the rights that a container's own processes lack.
func (m *machine) inside(user caller, argv ...string) *exec.Cmd {
	if user != root {
		argv = append([]string{"setpriv", "--reuid", string(user), "--regid", string(user), "--init-groups"}, argv...)
	}
	cmd := exec.Command("nsenter", append([]string{"--target", strconv.Itoa(m.pid), "--mount", "--"}, argv...)...)
	cmd.Env = []string{"PATH=" + machinePath, "HOME=" + user.home()}
	return cmd
}

func (m *machine) newLog() string {
	m.started++
	return fmt.Sprintf("%s/%d.log", m.dir, m.started)
}

// try runs a program on the machine as root, and returns "" or how it failed.
func (m *machine) try(argv ...string) string {
	p := startProcess(m.t, m.inside(root, argv...), m.pid, m.newLog())
	if !p.endsBy(time.Now().Add(lab.Patience)) || p.code != 0 {
		return fmt.Sprintf("%q failed: %s", argv, p.output())
	}
	return ""
}

func (m *machine) run(argv ...string) {
	if failure := m.try(argv...); failure != "" {
		m.t.Fatal(failure)
	}
}

// start starts argv where the command line is typed, with its variables.
func (m *machine) start(c commandLine, argv []string) *process {
	if c.route == local {
		cmd := m.inside(c.caller, argv...)
		cmd.Env = append(cmd.Env, c.variables...)
		return startProcess(m.t, cmd, m.pid, m.newLog())
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append([]string{"PATH=" + machinePath, "HOME=" + m.dir}, c.variables...)
	if c.route == inContainer {
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+m.engine.Endpoint())
	}
	return startProcess(m.t, cmd, os.Getpid(), m.newLog())
}
