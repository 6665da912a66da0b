package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// The lab has no systemd, so these tests start each daemon as a CI job does.

// explains waits until a single attempt says all of parts, in its message and hint.
func explains(t *testing.T, endpoint string, opts []readiness.Option, parts ...string) readiness.Status {
	t.Helper()
	var status readiness.Status
	lab.Eventually(t, func() string {
		status, _ = readiness.Check(lab.Context(t), endpoint, opts...)
		said := status.Message + "; " + status.Hint
		for _, part := range parts {
			if !strings.Contains(said, part) {
				return fmt.Sprintf("%q is not in %q", part, said)
			}
		}
		return ""
	})
	if strings.Contains(status.Hint, "systemctl") || strings.Contains(status.Hint, "journalctl") {
		t.Errorf("there is no systemd, but the hint is %q", status.Hint)
	}
	return status
}

// runHintsCommand runs the last command that a hint gives.
func runHintsCommand(t *testing.T, status readiness.Status) {
	t.Helper()
	command, _, _ := strings.Cut(status.Hint[strings.LastIndex(status.Hint, "(")+1:], ")")
	lab.Run(t, "sh", "-c", command)
}

// inBackground runs a script until the test ends. The script has to end with an exec.
func inBackground(t *testing.T, script string) (pid int) {
	process := exec.Command("sh", "-ec", script)
	lab.Must(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill() // it may have ended already
		_ = process.Wait()
	})
	return process.Process.Pid
}

func TestAContainerdThatWasStartedByHand(t *testing.T) {
	d := lab.Containerd(t, lab.Containerd1, "").Start()
	name := fmt.Sprintf("containerd (PID %d)", d.PID())

	t.Run("a second one on its data", func(t *testing.T) {
		socket := lab.Dir(t) + "/second.sock"
		inBackground(t, "exec "+strings.Join(d.Argv, " ")+" --address "+socket)
		parts := []string{"waiting for the lock on " + d.Dir + "/root/", "held by " + name, "listens on " + d.Socket}
		explains(t, socket, nil, parts...)

		tools := lab.Dir(t)
		lab.Run(t, "busybox", "--install", "-s", tools)
		exits(t, 1, append([]string{"env", "PATH=" + tools, lab.Shared() + "/bin/runtimewait"}, "--once", socket), parts...)
		exits(t, 1, append([]string{"setpriv", "--reuid", "nobody"}, command("--once", socket)...), "is running", "cannot be seen without root")
	})
	t.Run("stopped", func(t *testing.T) {
		d.Pause()
		w := startWait(t, d.Endpoint())
		w.reaches(readiness.ReasonNoAnswer, name, "stopped by a signal")
		runHintsCommand(t, w.latest())
		w.endsReady()
	})
	t.Run("its socket hidden, and in another mount namespace", func(t *testing.T) {
		hide := []string{"unshare", "--mount", "sh", "-ec", `mount -t tmpfs tmpfs "$0"; exec "$@"`, d.Dir + "/run"}
		exits(t, 1, append(hide, command("--once", d.Socket)...), name, "in another mount namespace")
		lab.Run(t, "mount", "-t", "tmpfs", "tmpfs", d.Dir+"/run")
		defer lab.Run(t, "umount", d.Dir+"/run")
		explains(t, d.Socket, nil, name, "the mount at "+d.Dir+"/run hides it")
	})
	t.Run("its socket taken, and deleted", func(t *testing.T) {
		lab.Must(t, os.Remove(d.Socket))
		second, err := net.ListenUnix("unix", &net.UnixAddr{Name: d.Socket})
		lab.Must(t, err)
		second.SetUnlinkOnClose(false)
		lab.Must(t, second.Close())
		explains(t, d.Socket, nil, name, "was replaced")
		lab.Must(t, os.Remove(d.Socket))
		explains(t, d.Socket, nil, name+" is running, but its socket "+d.Socket+" is gone", "restart it")
	})
}

func TestADamagedDatabaseIsNamed(t *testing.T) {
	d := lab.Containerd(t, lab.Containerd1, "").Start()
	d.Stop(syscall.SIGTERM)
	// The first two pages are kept, since bolt reports their loss without a panic.
	lab.Run(t, "sh", "-ec", `size=$(stat -c %s "$0"); truncate -s $((2 * $(getconf PAGESIZE))) "$0"; truncate -s "$size" "$0"`,
		d.Dir+"/root/io.containerd.metadata.v1.bolt/meta.db")
	// It is run until it prints the database's panic alone: see secondPanic.
	const crash = `for try in $(seq 20); do timeout 60 "$@" >"$0" 2>&1; grep -q '` + secondPanic + `' "$0" || exit 0; done; exit 1`
	lab.Run(t, append([]string{"sh", "-c", crash, d.Dir + "/log"}, d.Argv...)...)
	parts := []string{", in bbolt.", "database files (*.db) may be damaged"}
	explains(t, d.Socket, options(readiness.WithLogFile(d.Dir+"/log")), parts...)

	tools := lab.Dir(t)
	lab.Run(t, "busybox", "--install", "-s", tools)
	exits(t, 1, []string{"env", "PATH=" + tools, lab.Shared() + "/bin/runtimewait", "--once", "--log-file", d.Dir + "/log", d.Socket}, parts...)
}

func TestTheOutputOfADaemonIsOnlyReadFromAFile(t *testing.T) {
	d := lab.Containerd(t, lab.Containerd1, "")
	pipe := d.Dir + "/pipe"
	lab.Run(t, "mkfifo", pipe)
	inBackground(t, "exec sleep 1h <"+pipe)
	inBackground(t, "exec >"+pipe+" 2>&1; head -c 65000 /dev/zero; exec "+strings.Join(d.Argv, " "))
	// If the diagnosis read the pipe, containerd would go on and be ready.
	for range 2 {
		explains(t, d.Socket, options(readiness.WithLogFile(pipe)), "containerd (PID ", "is running")
	}
	explains(t, d.Dir+"/other", options(readiness.WithLogFile(pipe)), "is not a regular file")
}

func TestAPodFailsOnADaemonWhoseFilesHaveChanged(t *testing.T) {
	withPod := options(readiness.WithTestPod())
	d := lab.StartPodContainerd(t, lab.Containerd1)
	d.InstallShim(lab.Containerd2)
	explains(t, d.Endpoint(), withPod, "install the shim")
	lab.Run(t, "install", lab.Cached("containerd2/containerd"), d.Bin())
	if s := explains(t, d.Endpoint(), withPod, d.Bin()+"/containerd was replaced after it started"); strings.HasPrefix(s.Message, "containerd (PID") {
		t.Errorf("the daemon's answer does not come first: %s", s.Message)
	}
	lab.Run(t, "mount", "-t", "tmpfs", "tmpfs", d.Dir+"/root")
	defer lab.Run(t, "umount", d.Dir+"/root")
	explains(t, d.Endpoint(), withPod, "its database "+d.Dir+"/root/", "was hidden by a mount after it started")
}

func TestADockerdThatWasStartedByHand(t *testing.T) {
	docker := options(readiness.WithAPI(readiness.Docker))
	explains(t, "auto", docker, "can be seen from here", "start Docker (dockerd &)")

	t.Run("it dies for want of iptables", func(t *testing.T) {
		d := lab.Dockerd(t, "--iptables=true", "--bridge=")
		d.Launch()
		explains(t, d.Endpoint(), options(readiness.WithLogFile(d.Dir+"/log")), "failed to start daemon: ", "ptables", "tail -n 100 "+d.Dir+"/log")
	})
	t.Run("the usual log, fresh and old", func(t *testing.T) {
		lab.Try("sh", "-c", "dockerd --registry-mirror ftp://me:hunter2@mirror.invalid >/var/log/docker.log 2>&1")
		defer os.Remove("/var/log/docker.log")
		if s := explains(t, "auto", docker, "the log /var/log/docker.log says: ", "mirror.invalid"); strings.Contains(s.Message, "hunter2") {
			t.Errorf("the message has the password: %s", s.Message)
		}
		lab.Run(t, "touch", "-d", "1 hour ago", "/var/log/docker.log")
		explains(t, "auto", docker, "can be seen from here; none")
	})
	t.Run("a stale pid file", func(t *testing.T) {
		lab.WriteFile(t, "/var/run/docker.pid", fmt.Sprint(inBackground(t, "exec sleep 1h")))
		if s := explains(t, "auto", docker, "start Docker"); strings.Contains(s.Hint, "(rm ") {
			t.Errorf("dockerd has not asked for it, but the hint is %q", s.Hint)
		}
		lab.Try("sh", "-c", "dockerd >/var/log/docker.log 2>&1")
		defer os.Remove("/var/log/docker.log")
		runHintsCommand(t, explains(t, "auto", docker, "delete /var/run/docker.pid", "which is now sleep"))
		lab.Run(t, "test", "!", "-e", "/var/run/docker.pid")
	})
	t.Run("it waits for containerd, and is killed", func(t *testing.T) {
		d := lab.Dockerd(t, "--containerd", "/run/absent.sock")
		d.Launch()
		w := startWait(t, d.Endpoint())
		w.reaches(readiness.ReasonNoAnswer, "Docker depends on containerd", "/run/absent.sock does not exist")
		d.Stop(syscall.SIGKILL)
		// Nobody has named the log: it was found while dockerd ran.
		w.reaches(readiness.ReasonConnectionRefused, "the log "+d.Dir+"/log")
	})
	t.Run("it delays its start on TCP without TLS", func(t *testing.T) {
		d := lab.Dockerd(t, "--host", "tcp://0.0.0.0:2375")
		d.Launch()
		defer d.Stop(syscall.SIGKILL)
		explains(t, d.Endpoint(), nil, "intentionally being slowed down", "--tls=false")
	})
	t.Run("on TCP, and out of files", func(t *testing.T) {
		const address = "tcp://127.0.0.1:2375"
		d := lab.Dockerd(t, "--host", address, "--tls=false").Start()
		explains(t, "auto", docker, address+", and not /run/docker.sock")
		lab.Run(t, "prlimit", "--pid", fmt.Sprint(d.PID()), "--nofile=8:")
		defer d.Stop(syscall.SIGKILL)
		startWait(t, address).reaches(readiness.ReasonNoAnswer, "limit of 8 open files")
	})
}
