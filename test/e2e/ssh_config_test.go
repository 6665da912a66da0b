package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestSSHClientSettings(t *testing.T) {
	sshd := lab.StartSSHD(t)
	socket := lab.Containerd(t, lab.Containerd1, "").Start().Socket
	for _, settings := range []string{
		"ForkAfterAuthentication yes",
		"StdinNull yes",
		"SessionType none",
		"SessionType subsystem",
		"RemoteCommand tmux attach\nRequestTTY force\nEscapeChar a",
		"PermitLocalCommand yes\nLocalCommand printf hello; cat",
		"ControlMaster autoask\nControlPersist yes\nControlPath " + sshd.Dir + "/%C",
		"LocalForward 2222 127.0.0.1:1\nExitOnForwardFailure yes\nTunnel yes",
		"LogLevel DEBUG3\nLogVerbose *\nVisualHostKey yes\nForwardX11 yes",
		"IgnoreUnknown UseKeychain\nUseKeychain yes",
	} {
		t.Run(strings.Join(strings.Fields(settings)[:2], " "), func(t *testing.T) {
			sshd.ConfigureClient(settings)
			before := sshd.Logins()
			exits(t, 0, command("--once", "ssh://alias"+socket))
			if logins := sshd.Logins() - before; logins != 1 {
				t.Errorf("there were %d logins", logins)
			}
			// With no directory for a control socket, each command logs in by itself.
			exits(t, 0, append([]string{"env", "TMPDIR=/absent"}, command("--once", "ssh://alias"+socket)...))
		})
	}
}

// startUsersMaster starts a ControlMaster of the user's own, which reaches the SSHD through link. It returns ssh's settings.
func startUsersMaster(t *testing.T, sshd *lab.SSHD, link *lab.Link) string {
	_, port, _ := strings.Cut(link.Address, ":")
	settings := "Port " + port + "\nControlMaster auto\nControlPath " + sshd.Dir + "/%C\n"
	sshd.ConfigureClient(settings)
	startControlMaster(t, "alias")
	return settings
}

func TestSSHWithASilentMasterOfTheUsers(t *testing.T) {
	sshd := lab.StartSSHD(t)
	endpoint := "ssh://alias" + lab.Containerd(t, lab.Containerd1, "").Start().Socket
	otherKey := "IdentityFile " + sshd.Dir + "/other"

	t.Run("silent from the start", func(t *testing.T) {
		link := lab.NewLink(t, 0)
		settings := startUsersMaster(t, sshd, link)
		link.Freeze()
		exits(t, 0, command("--once", endpoint))
		hasLogins(t, link, 2)
		exits(t, 0, []string{"ssh", "-O", "check", "alias"}, "Master running")

		sshd.ConfigureClient(settings + otherKey)
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		if s, _ := readiness.Check(ctx, endpoint); s.Reason != readiness.ReasonUnreachable {
			t.Errorf("with no other way in, got %+v", s)
		}
	})

	t.Run("silent during the wait", func(t *testing.T) {
		link := lab.NewLink(t, 0)
		startUsersMaster(t, sshd, link)
		late := lab.Containerd(t, lab.Containerd1, "")
		w := startWait(t, "ssh://alias"+late.Socket)
		w.reaches(readiness.ReasonSocketMissing)
		link.Freeze()
		late.Launch()
		w.endsReady()
		link.Drop() // the first command still holds a connection, which would keep containerd from stopping
	})

	t.Run("a jump host's", func(t *testing.T) {
		link := lab.NewLink(t, 0)
		_, port, _ := strings.Cut(link.Address, ":")
		sshd.ConfigureClient("Host jump\nHostName 127.0.0.1\nPort " + port + "\nControlMaster auto\nControlPath " + sshd.Dir + "/%C\nHost alias\nProxyJump jump\nHost *")
		startControlMaster(t, "jump")
		exits(t, 0, command("--once", endpoint))
		link.Freeze()
		exits(t, 0, command("--once", endpoint))
		exits(t, 0, []string{"ssh", "-O", "check", "jump"}, "Master running")
	})

	t.Run("slow, and the only way in", func(t *testing.T) {
		settings := startUsersMaster(t, sshd, lab.NewLink(t, 600*time.Millisecond))
		sshd.ConfigureClient(settings + otherKey)
		exits(t, 0, command("--once", endpoint))
	})
}

// startControlMaster starts a master for a host, as a user would, and returns once it serves.
func startControlMaster(t *testing.T, host string) *lab.Daemon {
	t.Helper()
	master := lab.NewDaemon(t, "ssh")
	master.Argv = []string{"ssh", "-N", host}
	master.Launch()
	lab.Eventually(t, func() string {
		if output, code := lab.Try("ssh", "-O", "check", host); code != 0 {
			return output
		}
		return ""
	})
	return master
}

func TestSSHLoginScripts(t *testing.T) {
	sshd := lab.NewSSHD(t)
	for user, script := range map[string]string{"slow": "sleep 3", "noisy": "echo Welcome", "rootless": "export DOCKER_HOST=unix:///run/rootless.sock"} {
		home := lab.Dir(t)
		lab.WriteFile(t, home+"/.bashrc", script+"\n")
		sshd.AddUser(user, "--non-unique", "--uid", "0", "--shell", "/bin/bash", "--home-dir", home)
	}
	sshd.Start()
	docker := lab.Dockerd(t, "--host", "unix:///var/run/docker.sock").Start()

	// The relay could reach the daemon, but docker cannot.
	for user, cause := range map[string]string{"noisy": "a login script", "rootless": "/run/rootless.sock does not exist"} {
		t.Setenv("DOCKER_HOST", "ssh://"+user+"@alias")
		exits(t, 1, []string{"docker", "ps"})
		exits(t, 1, command("--once"), cause)
		exits(t, 1, command("--once", "--", "docker", "ps"), cause)
	}
	t.Setenv("DOCKER_HOST", "ssh://root@alias")
	exits(t, 0, command("--once", "--", "docker", "ps"), "CONTAINER ID")

	// A shell that is slow to start does not make the link look dead.
	docker.Pause()
	startWait(t, "ssh://slow@alias"+docker.Socket).reaches(readiness.ReasonNoAnswer, "stopped by a signal")
}
