package lab

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
)

// SSHAddress is where an SSHD listens, so only one runs at a time. ssh also knows it as the host "alias".
const SSHAddress = "127.0.0.1:2222"

// SSHD is an OpenSSH server for root, for admin, who may use sudo, and for guest, who may not.
// Its Dir has known_hosts and three key pairs: host, user, and other, which nobody trusts.
type SSHD struct{ *Daemon }

// NewSSHD returns a server that is not started, and configures ssh to trust it and to log in.
// The test fails if it leaves an ssh client or a remote command running.
func NewSSHD(t testing.TB) *SSHD {
	s := &SSHD{NewDaemon(t, "sshd")}
	// Root gets sh because bash would run the host's ~/.bashrc at every login.
	Run(t, "sh", "-ec", `cd "$0"; mkdir -p /run/sshd
		for user in sshd admin guest; do id $user || useradd --password '*' --home-dir / --shell /bin/sh $user; done
		usermod --password '*' --shell /bin/sh root
		for key in host user other; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		echo "[127.0.0.1]:* $(cat host.pub)" >known_hosts
		echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers; chmod 440 /etc/sudoers
		echo "127.0.0.1 $(hostname)" >>/etc/hosts`, s.Dir)
	s.ConfigureServer("MaxStartups 200")
	s.ConfigureClient("")
	s.Argv = []string{"/usr/sbin/sshd", "-D", "-e", "-f", s.Dir + "/config"}
	t.Cleanup(func() {
		if left, code := Try("pgrep", "-a", "-x", "ssh"); code == 0 {
			t.Errorf("ssh is still running: %.200s", left)
		}
		Eventually(t, func() string {
			left, _ := Try("pgrep", "-l", "-x", "perl|sudo")
			return left
		})
	})
	return s
}

// StartSSHD is NewSSHD for a server that is listening.
func StartSSHD(t testing.TB) *SSHD { return NewSSHD(t).Start() }

// Start returns once the server is listening.
func (s *SSHD) Start() *SSHD {
	s.t.Helper()
	s.Launch()
	Eventually(s.t, func() string {
		conn, err := net.Dial("tcp", SSHAddress)
		if err != nil {
			return err.Error()
		}
		conn.Close()
		return ""
	})
	return s
}

// ConfigureServer rewrites the config for the next start. The settings may end in Match blocks.
func (s *SSHD) ConfigureServer(settings string) {
	WriteFile(s.t, s.Dir+"/config", fmt.Sprintf("ListenAddress %s\nHostKey %s/host\nAuthorizedKeysFile %[2]s/user.pub\nStrictModes no\nPidFile none\n%s\n", SSHAddress, s.Dir, settings))
}

// AddUser adds one who may log in. flags are useradd's.
func (s *SSHD) AddUser(name string, flags ...string) {
	s.t.Helper()
	Run(s.t, slices.Concat([]string{"useradd", "--password", "*", "--home-dir", "/", "--shell", "/bin/sh"}, flags, []string{name})...)
	s.t.Cleanup(func() { Try("userdel", "--force", name) })
}

// ConfigureClient rewrites ssh's config. The settings come first, so they win.
func (s *SSHD) ConfigureClient(settings string) {
	if !strings.Contains(settings, "IdentityFile") {
		settings += "\nIdentityFile " + s.Dir + "/user"
	}
	WriteFile(s.t, "/etc/ssh/ssh_config", settings+"\nUserKnownHostsFile "+s.Dir+"/known_hosts\nHost alias\nHostName 127.0.0.1\nPort 2222\n")
}

// Logins counts those that the server has accepted since it was first started.
func (s *SSHD) Logins() int {
	s.t.Helper()
	log, err := os.ReadFile(s.Dir + "/log")
	Must(s.t, err)
	return strings.Count(string(log), "Accepted publickey for ")
}
