package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestSSHHostSettings(t *testing.T) {
	sshd := lab.NewSSHD(t)
	standIn := lab.Dir(t)
	// Debian 12 has no sudo-rs.
	lab.WriteFile(t, standIn+"/sudo", "#!/bin/sh\necho \"sudo-rs: I'm sorry rust. I'm afraid I can't do that\" >&2\nexit 1\n")
	lab.Run(t, "cp", "-r", lab.Cached("logins/usr/bin/tcsh"), lab.Cached("logins/de_DE.UTF-8"), standIn)
	lab.Run(t, "chmod", "-R", "a+rx", standIn)
	// sudo is setuid, so it takes locales only from here.
	lab.Run(t, "mount", "--bind", standIn, "/usr/lib/locale")
	defer lab.Try("umount", "--lazy", "/usr/lib/locale")
	for _, user := range []string{"rust", "german", "terminal"} {
		sshd.AddUser(user)
	}
	for user, shell := range map[string]string{"nologin": "/usr/sbin/nologin", "false": "/bin/false", "tcsh": standIn + "/tcsh"} {
		sshd.AddUser(user, "--shell", shell)
	}
	sshd.AddUser("unicode", "--non-unique", "--uid", "0")
	lab.WriteFile(t, "/etc/sudoers", "terminal ALL=(ALL) NOPASSWD: ALL\nDefaults:terminal requiretty\n")
	sshd.ConfigureServer("AcceptEnv LANG\nMatch User rust\nSetEnv PATH=" + standIn + ":/usr/bin\nMatch User unicode\nSetEnv PERL_UNICODE=SDA")
	sshd.ConfigureClient("LogLevel ERROR\nMatch user german\nSetEnv LANG=de_DE.UTF-8\nMatch user old\nKexAlgorithms diffie-hellman-group1-sha1\nHost *")
	sshd.Start()
	socket := lab.Containerd(t, lab.Containerd1, "").Start().Socket

	exits(t, 1, []string{"ssh", "german@alias", "sudo", "-n", "true"}, "Passwort")
	for _, c := range []struct {
		user, query string
		reason      readiness.Reason
		words       string
	}{
		{"old", "", readiness.ReasonUnsupported, "no matching key exchange method"},
		{"rust", "?sudo", readiness.ReasonPermissionDenied, "I'm afraid I can't do that"},
		{"german", "?sudo", readiness.ReasonPermissionDenied, "a password is required"},
		{"terminal", "?sudo", readiness.ReasonPermissionDenied, "turn requiretty off"},
		{"nologin", "", readiness.ReasonUnsupported, "nologin or false"},
		{"false", "", readiness.ReasonUnsupported, "nologin or false"},
		{"tcsh", "", readiness.ReasonUnsupported, "csh or tcsh"},
	} {
		t.Run(c.user, func(t *testing.T) { givesUp(t, "ssh://"+c.user+"@alias"+socket+c.query, nil, c.reason, c.words) })
	}
	t.Run("PERL_UNICODE", func(t *testing.T) {
		exits(t, 0, []string{"ssh", "unicode@alias", "printenv", "PERL_UNICODE"}, "SDA")
		exits(t, 0, command("--once", "ssh://unicode@alias"+socket))
	})
	t.Run("crictl.yaml", func(t *testing.T) {
		exits(t, 1, command("--once", "ssh://alias"), "SocketMissing")
		lab.WriteFile(t, "/etc/crictl.yaml", "runtime-endpoint: unix://"+socket+"\n")
		defer os.Remove("/etc/crictl.yaml")
		exits(t, 0, command("--once", "ssh://alias"), "Ready: containerd")
	})
}

func TestSSHDockerHost(t *testing.T) {
	sshd := lab.NewSSHD(t)
	noCLI := lab.Dir(t)
	home := lab.Dir(t)
	sshd.AddUser("own", "--home-dir", home)
	sshd.AddUser("forced", "--groups", "own")
	sshd.AddUser("bare", "--groups", "own")
	sshd.AddUser("plain", "--groups", "own")
	docker := lab.Dockerd(t, "--group", "own")
	// Rootless Docker's installer does the same.
	lab.Run(t, "env", "HOME="+home, "sh", "-ec", `docker context create rootless --docker "host=$0"; docker context use rootless; chown -R own ~`, docker.Endpoint())
	lab.Run(t, "ln", "-s", "/usr/bin/sh", "/usr/bin/perl", noCLI)
	sshd.ConfigureServer(fmt.Sprintf("Match User forced\nForceCommand docker --host %s system dial-stdio\nMatch User bare\nSetEnv PATH=%s", docker.Endpoint(), noCLI))
	sshd.Start()

	// With no grace, a permanent fault would end a wait.
	var waits []*waiting
	var links []*lab.Link
	for _, user := range []string{"own", "forced", "bare"} {
		link := lab.NewLink(t, 0)
		t.Setenv("DOCKER_HOST", "ssh://"+user+"@"+link.Address)
		w := startWait(t, "auto", readiness.WithFailFast(0))
		w.reaches(readiness.ReasonSocketMissing)
		waits = append(waits, w)
		links = append(links, link)
	}
	docker.Launch()
	lab.Contains(t, waits[0].endsReady().Runtime, "docker")
	lab.Contains(t, waits[1].endsReady().Runtime, "docker")
	waits[2].reaches(readiness.ReasonSocketMissing)
	lab.Must(t, os.Symlink(docker.Socket, "/var/run/docker.sock"))
	lab.Contains(t, waits[2].endsReady().Runtime, "docker")
	os.Remove("/var/run/docker.sock")
	for _, link := range links {
		hasLogins(t, link, 1)
	}

	// Another daemon on a well-known socket stands in neither for the one that docker chooses, nor for the context's.
	const podmanSocket = "/run/podman/podman.sock"
	readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{Name: "podman", Path: podmanSocket})
	lab.Must(t, os.Chmod(podmanSocket, 0o666))
	exits(t, 0, command("--once", "ssh://plain@alias"), "Ready: podman")
	t.Setenv("DOCKER_HOST", "ssh://plain@alias")
	exits(t, 1, command("--once"), "SocketMissing", "docker.sock")
	exits(t, 0, command("--once", "ssh://own@alias"), "Ready: docker")
	lab.Must(t, os.Rename(home+"/.docker/contexts", home+"/contexts"))
	exits(t, 1, command("--once", "ssh://own@alias"), "SocketMissing", `the Docker context "rootless", which does not exist`)
	lab.Must(t, os.Rename(home+"/contexts", home+"/.docker/contexts"))

	// A forced command reads no files, and must not keep preflight waiting for them.
	t.Setenv("DOCKER_HOST", "ssh://forced@alias")
	if output := exits(t, 0, command("-v", "--preflight", "--shared-mount", "/run"), "unknown"); strings.Contains(output, "in time") {
		t.Error("preflight waited for the forced command")
	}

	docker.Pause()
	t.Setenv("DOCKER_HOST", "ssh://own@"+links[0].Address)
	if s, _ := readiness.Check(lab.Context(t), "auto", readiness.WithAttemptTimeout(5*time.Second)); s.Reason != readiness.ReasonNoAnswer {
		t.Errorf("got %+v", s)
	}
}
