//go:build linux

package node

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/node/child"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

// thisMachine starts commands on this machine.
type thisMachine struct{}

func (thisMachine) Start(_ context.Context, argv []string) (Process, error) {
	return child.Start(exec.Command(argv[0], argv[1:]...), nil)
}

func (thisMachine) Disconnect() {}

func TestTheScriptsReportTheDockerContext(t *testing.T) {
	logins := strings.Repeat(`"registry.example": {"auth": "aHVudGVyMg=="},`+"\n", 1000)
	for _, c := range []struct{ host, want string }{
		{"unix:///run/my docker.sock", "unix:///run/my docker.sock"},
		{"ssh://me:hunter2@far", "ssh"},
		{"", ""},
	} {
		home := testenv.Dir(t)
		t.Setenv("HOME", home)
		testenv.WriteFile(t, home+"/crictl.yaml", "debug: true")
		testenv.WriteFile(t, home+"/.docker/config.json", `{"auths": {`+logins+`"x": {}},`+"\r\n\t"+`"currentContext": "a.b"`+"\r\n}")
		for name, host := range map[string]string{"a.b": c.host, "a-b": "unix:///other.sock"} {
			if host != "" {
				meta := fmt.Sprintf("%s/.docker/contexts/meta/%x/meta.json", home, sha256.Sum256([]byte(name)))
				testenv.WriteFile(t, meta, fmt.Sprintf(`{"Name":%q,"Metadata":{},"Endpoints":{"docker":{"Host":%q,"SkipTLSVerify":false}}}`, name, host))
			}
		}
		want := discover.NodeSettings{CrictlYAML: "debug: true", DockerContext: "a.b", DockerHost: c.want}
		sockets := []string{home + "/x.sock"}

		surveyed := &Settings{CrictlPath: home + "/crictl.yaml"}
		if _, err := Survey(t.Context(), Local{}, surveyed, sockets); err != nil || surveyed.Latest() != want {
			t.Errorf("the survey reports %+v and %v, want %+v", surveyed.Latest(), err, want)
		}
		bridge := &Bridge{Shell: thisMachine{}, Settings: &Settings{CrictlPath: home + "/crictl.yaml"}, Idle: time.Minute, Wake: func() {}}
		if _, err := bridge.Connect(t.Context(), sockets, dial.GRPC); err != nil || bridge.Settings.Latest() != want {
			t.Errorf("the bridge reports %+v and %v, want %+v", bridge.Settings.Latest(), err, want)
		}
		bridge.Reset()
	}
}
