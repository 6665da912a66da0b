package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// These tests are of odd but honest machines, on which a guess would be false or its fix would do harm.

func omits(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(output, part) {
			t.Errorf("%q is in %q", part, output)
		}
	}
}

func TestAnInheritedLockDoesNotHideTheDaemonsAnswer(t *testing.T) {
	d := lab.Containerd(t, lab.Containerd1, `disabled_plugins = ["io.containerd.grpc.v1.cri"]`)
	lock := d.Dir + "/provision.db"
	lab.WriteFile(t, lock, "")
	inBackground(t, "exec flock --no-fork "+lock+" sleep 1h")
	d.Argv = append([]string{"sh", "-c", `exec "$@" 9<"$0"`, lock}, d.Argv...)
	d.Start()
	omits(t, exits(t, 1, command("--once", "--api", "cri", d.Socket), "CRIDisabled", "disabled_plugins"), "lock", "kill")
}

func TestADaemonInAnotherPIDNamespace(t *testing.T) {
	const socket = "/run/containerd/containerd.sock"
	d := lab.Containerd(t, lab.Containerd1, "")
	database := d.Dir + "/root/io.containerd.metadata.v1.bolt"
	lab.Must(t, os.MkdirAll(database, 0o700))
	holder := inBackground(t, "exec flock --no-fork "+database+"/meta.db sleep 1h")
	lab.Eventually(t, func() string {
		if _, code := lab.Try("flock", "--nonblock", database+"/meta.db", "true"); code == 0 {
			return "the database is not locked"
		}
		return ""
	})
	inBackground(t, "exec unshare --pid --fork --kill-child --mount-proc "+strings.Join(d.Argv, " ")+" --address "+socket)

	t.Run("a child namespace", func(t *testing.T) {
		s := explains(t, socket, nil, "containerd (PID ", fmt.Sprintf("held by sleep (PID %d)", holder))
		omits(t, s.Hint, "kill", "restart")
	})
	t.Run("a sibling namespace, as of a sidecar", func(t *testing.T) {
		output := exits(t, 1, append([]string{"unshare", "--pid", "--fork", "--mount-proc"}, command("--once", socket)...), "can be seen from here")
		omits(t, output, "is running", "not running", "(rm ")
	})
	t.Run("hidepid", func(t *testing.T) {
		hide := []string{"unshare", "--mount", "sh", "-ec", `mount -t proc -o hidepid=2 proc /proc; exec setpriv --reuid nobody --regid nogroup --clear-groups "$@"`, "sh"}
		lab.Run(t, "sh", "-c", "chmod 755 /run/containerd || true")
		exits(t, 1, append(hide, command("--once", socket)...), "can be seen from here")
	})
}

func TestOnlyDockerIsUpAndCRIIsNeeded(t *testing.T) {
	lab.Dockerd(t).Start()
	explains(t, "auto", options(readiness.WithTestPod()), "Docker is running, and is not a CRI runtime")
}

func TestASecondDockerdOnOneDataDirectory(t *testing.T) {
	first := lab.Dockerd(t).Start()
	second := lab.Dockerd(t, "--data-root", first.Dir+"/data")
	second.Launch() // nothing reaps it until the test ends
	defer second.Stop(syscall.SIGKILL)
	s := explains(t, second.Endpoint(), options(readiness.WithLogFile(second.Dir+"/log")), "the log "+second.Dir+"/log says: ")
	omits(t, s.Message+s.Hint, "pid file", "(rm ", "kill")
}

func TestADaemonThatAnswersAndExitsIsQuoted(t *testing.T) {
	d := lab.Containerd(t, lab.Containerd1, "[plugins.\"io.containerd.grpc.v1.cri\"]\nstream_server_address = \"192.0.2.1\"")
	log := d.Dir + "/loop.log"
	inBackground(t, `exec unshare --pid --fork --kill-child sh -c 'set -x; while :; do `+strings.Join(d.Argv, " ")+`; sleep 0.3; done' 2>>`+log)
	explains(t, d.Socket, options(readiness.WithLogFile(log)), "the daemon exited")
	output := exits(t, 124, command("--api", "cri", "--stable-for", "1m", "--timeout", "12", "--log-file", log, d.Socket))
	_, final, _ := strings.Cut(output, "cause:")
	lab.Contains(t, final, "the daemon exited", "cannot assign requested address")
	if count := strings.Count(output, "the daemon exited"); count > 2 {
		t.Errorf("the cause was printed %d times, want once in the log and once at the end", count)
	}
}

// PID 1 is a sleep, as in many containers, so any orphan stays as a zombie.
func TestTheDiagnosisLeavesNoZombie(t *testing.T) {
	busybox, hung := lab.Dir(t), lab.Dir(t)
	lab.Run(t, "busybox", "--install", "-s", busybox)
	lab.Must(t, os.WriteFile(hung+"/stat", []byte("#!/bin/sh\n/bin/sleep 3600 | /bin/cat\n"), 0o755))
	gnu := os.Getenv("PATH")
	for name, path := range map[string]string{"GNU": gnu, "busybox": busybox, "GNU, and a tool hangs": hung + ":" + gnu} {
		t.Run(name, func(t *testing.T) {
			unshare := exec.Command("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sleep", "1h")
			lab.Must(t, unshare.Start())
			defer func() {
				_ = unshare.Process.Kill() // the namespace ends with it
				_ = unshare.Wait()
			}()
			var pid1 string
			lab.Eventually(t, func() string {
				found, code := lab.Try("pgrep", "--parent", fmt.Sprint(unshare.Process.Pid), "--exact", "sleep")
				pid1 = strings.TrimSpace(found)
				if code != 0 {
					return "the namespace has no PID 1"
				}
				return ""
			})
			enter := []string{"nsenter", "--target", pid1, "--pid", "--mount", "env", "PATH=" + path}
			lab.Contains(t, lab.Run(t, append(enter, diagnose.Command([]string{"/run/absent.sock"}, "")...)...), "no-systemd")
			if orphans, _ := lab.Try("pgrep", "--list-name", "--parent", pid1); orphans != "" {
				t.Errorf("the script has orphaned %s", orphans)
			}
		})
	}
}

func TestACallerThatIsPID1HasNoZombieAfterACancelledDiagnosis(t *testing.T) {
	hung := lab.Dir(t)
	lab.Must(t, os.WriteFile(hung+"/stat", []byte("#!/bin/sh\n: >"+hung+"/began\n/bin/sleep 3600 | /bin/cat\n"), 0o755))
	d := lab.Containerd(t, lab.Containerd1, "")
	// The first endpoint becomes ready during its diagnosis. The second keeps the command alive, and is not diagnosed.
	unshare := exec.Command("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "runtimewait", d.Socket, d.Dir+"/config.toml")
	unshare.Env = append(os.Environ(), "PATH="+hung+":"+os.Getenv("PATH"))
	lab.Must(t, unshare.Start())
	defer func() {
		_ = unshare.Process.Kill() // the namespace ends with it
		_ = unshare.Wait()
	}()
	lab.Eventually(t, func() string {
		if _, err := os.Stat(hung + "/began"); err != nil {
			return "no diagnosis has begun"
		}
		return ""
	})
	d.Start()
	pid1 := lab.Run(t, "pgrep", "--parent", fmt.Sprint(unshare.Process.Pid))
	lab.Eventually(t, func() string {
		children, _ := lab.Try("pgrep", "--list-name", "--parent", pid1)
		return children
	})
}
