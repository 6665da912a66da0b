package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestSSHHostAndRuntimeComeUpLate(t *testing.T) {
	sshd := lab.NewSSHD(t)
	containerd := lab.Containerd(t, lab.Containerd2, "")
	w := startWait(t, "ssh://root@"+lab.SSHAddress+containerd.Socket)
	w.reaches(readiness.ReasonUnreachable, "Connection refused")
	sshd.Launch()
	w.reaches(readiness.ReasonSocketMissing)
	containerd.Launch()
	lab.Contains(t, w.endsReady().Version, lab.Containerd2)
	if sshd.Logins() == 0 {
		t.Error("sshd saw no login")
	}

	docker := lab.Dockerd(t, "--host", "unix:///var/run/docker.sock").Start()
	defer os.Remove("/var/run/docker.sock")
	exits(t, 0, command("ssh://alias", "ssh://alias"+docker.Socket), "ssh://alias Ready: docker")
	finds(t, "ssh://alias"+containerd.Socket, preflight.Config{SharedMounts: []string{"/var/lib/kubelet"}}, nil,
		preflight.MountPropagation, preflight.Fail, fmt.Sprint("/proc/", containerd.PID(), "/mountinfo"))
}

func TestSSHSudo(t *testing.T) {
	lab.StartSSHD(t)
	socket := lab.Containerd(t, lab.Containerd1, "").Start().Socket
	givesUp(t, "ssh://admin@alias"+socket, nil, readiness.ReasonPermissionDenied, "owner root:root", "the caller is admin", "?sudo")
	givesUp(t, "ssh://guest@alias"+socket+"?sudo", nil, readiness.ReasonPermissionDenied, "sudo refused", "NOPASSWD")
	exits(t, 0, command("ssh://admin@alias"+socket+"?sudo"), "Ready: containerd")
	exits(t, 124, command("-t", "2", "ssh://admin@alias/run/absent.sock?sudo"), "SocketMissing")
}

func TestSSHKeys(t *testing.T) {
	sshd := lab.StartSSHD(t)
	endpoint := "ssh://alias" + lab.Containerd(t, lab.Containerd1, "").Start().Socket

	sshd.ConfigureClient("IdentityFile " + sshd.Dir + "/other")
	if err := givesUp(t, endpoint, nil, readiness.ReasonPermissionDenied, "refused the login"); !errors.Is(&err, fs.ErrPermission) {
		t.Error("the error is not fs.ErrPermission")
	}
	// On a terminal, plain ssh would now ask for a password.
	exits(t, 1, []string{"script", "-qec", "runtimewait --fail-fast 0 " + endpoint, "/dev/null"}, "refused the login")

	lab.WriteFile(t, sshd.Dir+"/known_hosts", "[127.0.0.1]:2222 "+lab.Run(t, "cat", sshd.Dir+"/other.pub")+"\n")
	for _, setting := range []string{"ask", "accept-new", "no"} {
		sshd.ConfigureClient("StrictHostKeyChecking " + setting)
		givesUp(t, endpoint, nil, readiness.ReasonPermissionDenied, "key has changed", "remove its old key")
	}
	lab.WriteFile(t, sshd.Dir+"/known_hosts", "")
	sshd.ConfigureClient("")
	givesUp(t, endpoint, nil, readiness.ReasonPermissionDenied, "key is not known")
	sshd.ConfigureClient("StrictHostKeyChecking no")
	exits(t, 0, command(endpoint))
}

func TestSSHKeyIsInstalledLate(t *testing.T) {
	sshd := lab.StartSSHD(t)
	endpoint := "ssh://alias" + lab.Containerd(t, lab.Containerd1, "").Start().Socket
	sshd.ConfigureClient("IdentityFile " + sshd.Dir + "/other")
	refusals := func() int { return strings.Count(lab.Run(t, "cat", sshd.Dir+"/log"), "by authenticating user") }

	// Logins come at 0, 6 and 18 s. The next would be at 42 s, so only the last try before the deadline finds the key.
	wait := startCommand(t, command("--timeout", "40s", "--no-diagnosis", endpoint)...)
	lab.Eventually(t, func() string {
		if refusals() < 3 {
			return "sshd has not refused three logins"
		}
		return ""
	})
	lab.WriteFile(t, sshd.Dir+"/user.pub", lab.Run(t, "cat", sshd.Dir+"/other.pub")+"\n")
	if output, code := wait(); code != 0 || refusals() != 3 {
		t.Errorf("the exit code is %d, after %d refused logins: %s", code, refusals(), output)
	}
}

func TestSSHTextStaysData(t *testing.T) {
	lab.StartSSHD(t)
	containerd := lab.Containerd(t, lab.Containerd1, "").Start()
	for _, name := range []string{"a b", "it's", `"q"`, "$(touch ran)", "`touch ran`", "x; touch ran", "-n", `back\slash`, "100%", "why?", "*"} {
		link := containerd.Dir + "/" + name
		lab.Must(t, os.Symlink(containerd.Socket, link))
		endpoint := "ssh://alias" + (&url.URL{Path: link}).EscapedPath()
		if _, err := readiness.Check(lab.Context(t), endpoint); err != nil {
			t.Error(err)
		}
	}
	for _, host := range []string{"-oProxyCommand=touch ran", "a b", "$(touch ran)", "-l@alias", "it's@alias"} {
		exits(t, 2, command("ssh://"+host), "InvalidEndpoint")
	}
	for _, path := range []string{"ran", "/run/lab/home/ran"} {
		if os.Remove(path) == nil {
			t.Error("an endpoint's text ran as a command")
		}
	}
}

// The limit is on logins that are starting. One that hangs stops counting after half a second.
func TestSSHHungHostDelaysNoOther(t *testing.T) {
	const hungHosts, mostStarts, lease = 70, 32, 500 * time.Millisecond
	lab.StartSSHD(t)
	hung := lab.HungHost(t)
	healthy := "ssh://alias" + lab.Containerd(t, lab.Containerd1, "").Start().Socket
	endpoints := append(slices.Repeat([]string{"ssh://" + hung.Address}, hungHosts), healthy)

	began := time.Now()
	ready := startWaitForAll(t, endpoints, readiness.WithAttemptTimeout(time.Hour))
	ready(healthy)
	connections := awaitConnections(t, hung, hungHosts)
	for i, at := range connections {
		if at.Sub(began) < time.Duration(i/mostStarts)*lease {
			t.Fatalf("%d logins had started after %v", i+1, at.Sub(began))
		}
	}
}

func TestWithDialerOverSSH(t *testing.T) {
	sshd := lab.StartSSHD(t)
	key, err := ssh.ParsePrivateKey([]byte(lab.Run(t, "cat", sshd.Dir+"/user")))
	lab.Must(t, err)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(lab.Run(t, "cat", sshd.Dir+"/host.pub")))
	lab.Must(t, err)
	client, err := ssh.Dial("tcp", lab.SSHAddress, &ssh.ClientConfig{User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(hostKey)})
	lab.Must(t, err)
	defer client.Close()
	dialer := readiness.WithDialer(client.DialContext)

	containerd := lab.Containerd(t, lab.Containerd2, "")
	w := startWait(t, containerd.Socket, dialer)
	w.reaches(readiness.ReasonUnreachable, containerd.Socket) // OpenSSH does not say why it could not connect
	containerd.Launch()
	w.endsReady()

	containerd.Pause()
	if s, _ := readiness.Check(lab.Context(t), containerd.Socket, dialer, readiness.WithAttemptTimeout(300*time.Millisecond)); s.Reason != readiness.ReasonNoAnswer {
		t.Errorf("got %+v", s)
	}

	lab.Dockerd(t, "--host", "unix:///var/run/docker.sock").Start()
	defer os.Remove("/var/run/docker.sock")
	t.Setenv("DOCKER_HOST", "unix:///run/not-on-the-far-side.sock")
	if s, err := readiness.Check(lab.Context(t), "auto", dialer); err != nil || s.Endpoint != "unix:///var/run/docker.sock" {
		t.Errorf("got %+v", s)
	}
	finds(t, "auto", preflight.Config{}, options(dialer), preflight.MountPropagation, preflight.Unknown, "out of reach")

	// The same client as WithExec, which takes the node's docker.
	exec := readiness.WithExec("host", func(_ context.Context, argv []string, stdout, stderr io.Writer) error {
		session, err := client.NewSession()
		if err != nil {
			return err
		}
		defer session.Close()
		session.Stdout, session.Stderr = stdout, stderr
		var line string
		for _, arg := range argv {
			line += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		return session.Run(line)
	})
	if s, err := readiness.Check(lab.Context(t), "auto", exec); err != nil || s.Runtime != "docker" {
		t.Errorf("got %+v", s)
	}
}
