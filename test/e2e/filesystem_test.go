package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// hangUntilTheEnd mounts over dir a file system that nobody serves.
func hangUntilTheEnd(t *testing.T, dir string) string {
	device, err := syscall.Open("/dev/fuse", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Skipf("this needs FUSE: %v", err)
	}
	t.Cleanup(func() {
		syscall.Close(device)
		_ = syscall.Unmount(dir, syscall.MNT_DETACH) // it may not have been mounted
	})
	lab.Must(t, syscall.Mount("hung", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device)))
	return dir
}

// Nothing on such a file system ever returns, so a command that ends at all has not waited for it.
func TestAFileSystemThatHangs(t *testing.T) {
	hung := hangUntilTheEnd(t, lab.Dir(t))
	program, err := exec.LookPath("runtimewait")
	lab.Must(t, err)
	with := func(variable string, args ...string) []string {
		return append([]string{"env", variable, program}, args...)
	}
	home, path := "HOME="+hung, "PATH="+hung+":"+os.Getenv("PATH")

	for name, c := range map[string]struct {
		argv  []string
		words string
	}{
		"the socket":            {command(hung + "/x.sock"), "the file system did not answer"},
		"HOME":                  {with(home), ""},
		"HOME, beside a socket": {with(home, "/run/absent.sock"), "does not exist"},
		"HOME, for an engine":   {with(home, "container://node"), ""},
		"a certificate":         {command("--tlscacert", hung+"/ca.pem", "tcp://127.0.0.1:1"), ""},
		"DOCKER_CERT_PATH":      {append([]string{"env", "DOCKER_TLS_VERIFY=1"}, with("DOCKER_CERT_PATH="+hung, "tcp://127.0.0.1:1")...), ""},
		"the system's CAs":      {with("SSL_CERT_FILE="+hung+"/ca.pem", "https://127.0.0.1:1"), "the file system did not answer"},
		"PATH":                  {with(path, "/run/absent.sock"), "does not exist"},
		"PATH, for ssh":         {with(path, "ssh://127.0.0.1:1"), ""},
		"TMPDIR, for ssh":       {with("TMPDIR="+hung, "ssh://127.0.0.1:1"), ""},
		"the log file":          {command("--log-file", hung+"/log", "/run/absent.sock"), "does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			exits(t, 124, append(c.argv, "-t", "3"), c.words)
		})
	}

	t.Run("SIGTERM", func(t *testing.T) {
		for _, argv := range [][]string{with(home), command(hung + "/x.sock")} {
			cmd := exec.CommandContext(lab.Context(t), argv[0], append(argv[1:], "-t", "1h")...)
			lab.Must(t, cmd.Start())
			lab.Eventually(t, func() string { return unlessStuckInFUSE(cmd.Process.Pid) })
			lab.Must(t, cmd.Process.Signal(syscall.SIGTERM))
			_ = cmd.Wait() // the status says it
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() == syscall.SIGKILL {
				t.Errorf("%q did not end", argv)
			}
		}
	})

	t.Run("ssh's control socket", func(t *testing.T) {
		config := os.Getenv("HOME") + "/.ssh/config"
		lab.WriteFile(t, config, "ControlPath "+hung+"/master\n")
		defer os.Remove(config)
		exits(t, 124, command("-t", "3", "ssh://127.0.0.1:1"))
	})

	t.Run("a socket that comes after those in HOME", func(t *testing.T) {
		podman := lab.Podman(t).Start()
		lab.WriteFile(t, "/run/podman/keep", "")
		defer os.RemoveAll("/run/podman")
		lab.Must(t, os.Symlink(podman.Socket, "/run/podman/podman.sock"))
		exits(t, 0, append([]string{"env", "DOCKER_CONFIG=/run/podman"}, with(home)...), "podman")
	})

	t.Run("another call, and a mount that comes during the wait", func(t *testing.T) {
		stuck := lab.Containerd(t, lab.Containerd2, "").Start()
		stuckWait := startWait(t, stuck.Endpoint(), readiness.WithNetworkReady())
		stuckWait.reaches(readiness.ReasonNetworkNotReady)
		late := lab.Dir(t)
		lateWait := startWait(t, late+"/x.sock")
		lateWait.reaches(readiness.ReasonSocketMissing)
		hangUntilTheEnd(t, stuck.Dir+"/run")
		hangUntilTheEnd(t, late)
		lateWait.reaches(readiness.ReasonUnreachable, "the file system did not answer")

		d := lab.Containerd(t, lab.Containerd2, "")
		w := startWait(t, d.Endpoint())
		w.reaches(readiness.ReasonSocketMissing)
		d.Launch()
		w.endsReady()
		// The test's context has ended when this runs, and the mounts are still there.
		t.Cleanup(func() {
			<-stuckWait.done
			<-lateWait.done
		})
	})
}

func unlessStuckInFUSE(pid int) string {
	output, _ := lab.Try("sh", "-c", fmt.Sprintf("cat /proc/%d/task/*/wchan", pid))
	if strings.Contains(output, "fuse") {
		return ""
	}
	return "its threads wait in " + output
}
