package discover

import (
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

func TestTheDockerCLIsTLSFlags(t *testing.T) {
	testenv.Root(t)
	yes, no := true, false
	tcp := []string{"tcp://engine:2376"}
	for name, c := range map[string]struct {
		cli            DockerCLI
		variable, want string
	}{
		"none":                        {DockerCLI{Hosts: tcp, CA: "ca"}, "", "tcp://engine:2376 plain"},
		"--tlsverify":                 {DockerCLI{Hosts: tcp, TLSVerify: &yes, CA: "my-ca"}, "", "tcp://engine:2376 my-ca"},
		"--tls":                       {DockerCLI{Hosts: tcp, TLS: &yes}, "", "--tls without --tlsverify"},
		"--tls and the variable":      {DockerCLI{Hosts: tcp, TLS: &yes}, "DOCKER_TLS_VERIFY", ".docker/ca.pem"},
		"--tlsverify=false":           {DockerCLI{Hosts: tcp, TLSVerify: &no}, "DOCKER_TLS_VERIFY", "--tlsverify=false"},
		"--tls=false":                 {DockerCLI{Hosts: tcp, TLS: &no}, "DOCKER_TLS", "plain"},
		"TLS with no host":            {DockerCLI{}, "DOCKER_TLS_VERIFY", "tcp://localhost:2376"},
		"ssh is for the CLI, and raw": {DockerCLI{Hosts: []string{"ssh://me@engine"}, TLSVerify: &yes}, "", "ssh://me@engine plain"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.variable != "" {
				t.Setenv(c.variable, "1")
			}
			setting, err := c.cli.Daemon("")
			if err != nil || !setting.ForDockerCLI {
				t.Fatalf("got %+v and %v", setting, err)
			}
			security := "plain"
			if setting.TLS != nil {
				security = setting.TLS.CA + setting.TLS.UnverifiedBecause
			}
			if got := setting.Endpoint.String() + " " + security; !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
	for _, cli := range []DockerCLI{{Hosts: tcp, Context: "default"}, {Hosts: append(tcp, tcp...)}} {
		if _, err := cli.Daemon(""); err == nil {
			t.Errorf("%+v is accepted, though docker refuses it", cli)
		}
	}
}

func TestWithoutHOMEDockersConfigIsInTheUsersOwnHome(t *testing.T) {
	current, err := user.Current()
	if err != nil {
		t.Skip("the user has no entry in /etc/passwd")
	}
	t.Setenv("HOME", "")
	if got, want := dockerConfigDir(), filepath.Join(current.HomeDir, ".docker"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
