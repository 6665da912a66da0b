package verdict

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

const containerdSocket = "/run/containerd/containerd.sock"

func hintFor(s Subject, kind *fault.Kind, socket string) string {
	s.OS = "linux"
	result := probe.Result{Fault: fault.Newf(kind, "oops")}
	if socket != "" {
		result.Socket = endpoint.Endpoint{Scheme: endpoint.Unix, Path: socket}
	}
	return s.Of(&result).Hint
}

func onEngine(engine Subject) Subject {
	return Subject{Name: "container://n1", Engine: func() Subject { return engine }}
}

// routes has, for each way to a runtime, how a command for its machine has to begin.
var routes = []struct {
	subject Subject
	begins  string
}{
	{Subject{Name: "auto", Local: true}, ""},
	{Subject{Name: "container://n1"}, "docker exec "},
	{onEngine(Subject{Name: "unix:///run/podman/podman.sock", Local: true}), "podman exec "},
	{Subject{Name: "ssh://n1"}, "ssh n1 "},
	{Subject{Name: "ssh://me@n1:2222", Source: "DOCKER_HOST"}, "ssh -p 2222 me@n1 "},
	{Subject{Name: "tcp://n1:2375"}, "on the runtime's machine: "},
	{Subject{Name: "unix://" + containerdSocket}, "on the runtime's machine: "}, // WithDialer
	{Subject{Name: "auto", ExecNode: "n1"}, "on node n1: "},
}

func TestEveryHintFitsEveryRouteAndFront(t *testing.T) {
	var (
		inParentheses = regexp.MustCompile(`\(([^()]*)`)
		nodeProgram   = regexp.MustCompile(`\b(systemctl|journalctl|sysctl -w|tail|(k0s|microk8s|colima|rdctl|orb|desktop|machine) (start|logs|ssh))\b| &$`)
		ourFlag       = regexp.MustCompile(`--(api|tls|test-pod|network-ready|log-file|fail-|stable-for|timeout|preflight|kubeadm-config)`)
		goOption      = regexp.MustCompile(`\bWith[A-Z]`)
		drastic       = regexp.MustCompile(`\b(kill|rm |remove|delete|restart|reboot|crashed|stopped|recovering)`)
	)
	// In these the runtime, or ssh, has itself said what is wrong.
	answered := []fault.Reason{fault.ReasonCRIDisabled, fault.ReasonCRIPluginFailed, fault.ReasonSandboxFailed, fault.ReasonSandboxImageUnavailable}
	mayBeDrastic := []*fault.Kind{fault.NetworkConfigRejected, fault.HostKeyChanged}
	sockets := []string{"", "/x.sock", "/run/user/1000/docker.sock", "/run/user/1000/podman/podman.sock", "/home/me/.colima/default/docker.sock"}
	sockets = append(sockets, runtimes.Addresses(runtimes.NodeSockets(""))...)

	check := func(s Subject, begins string, kind *fault.Kind, socket string) {
		hint := hintFor(s, kind, socket)
		complain := func(what string) { t.Fatalf("%+v at %q: %q %s", s, socket, hint, what) }
		switch {
		case hint == "" || strings.ContainsAny(hint, "{}"):
			complain("is empty or has a placeholder")
		case s.ForCommand && goOption.MatchString(hint), !s.ForCommand && ourFlag.MatchString(hint):
			complain("is for the other front")
		case strings.Contains(hint, "?sudo") && s.Name != "ssh://n1" && kind != fault.NoSudo:
			complain("has ?sudo")
		case drastic.MatchString(strings.ReplaceAll(hint, "--rm", "")) && !slices.Contains(answered, kind.Reason) && !slices.Contains(mayBeDrastic, kind):
			complain("claims or advises more than was seen")
		}
		for _, command := range inParentheses.FindAllStringSubmatch(hint, -1) {
			if nodeProgram.MatchString(command[1]) && !strings.HasPrefix(command[1], begins) {
				complain("would run a command on the wrong machine")
			}
		}
	}
	for _, route := range routes {
		for _, kind := range fault.Kinds {
			for _, socket := range sockets {
				for variant := range 4 {
					s := route.subject
					s.ForCommand, s.NoSystemd = variant&1 != 0, variant&2 != 0
					check(s, route.begins, kind, socket)
				}
			}
		}
	}
}

func TestWhatAHintSays(t *testing.T) {
	asUser := Subject{Local: true, NeedsSudo: true}
	for _, c := range []struct {
		subject      Subject
		kind         *fault.Kind
		socket, want string
	}{
		{Subject{Local: true}, fault.SocketMissing, containerdSocket, "(systemctl start containerd)"},
		{asUser, fault.SocketMissing, containerdSocket, "(sudo systemctl start containerd)"},
		{asUser, fault.SocketMissing, "/run/user/1000/docker.sock", "(systemctl --user start docker)"},
		{asUser, fault.SocketMissing, "/home/me/.colima/default/docker.sock", "(colima start)"},
		{Subject{Name: "ssh://n1"}, fault.SocketMissing, containerdSocket, "(ssh n1 sudo systemctl start containerd)"},
		{Subject{Name: "ssh://root@n1"}, fault.SocketMissing, containerdSocket, "(ssh root@n1 systemctl start containerd)"},
		{Subject{Name: "ssh://n1"}, fault.Silent, "/run/user/1000/docker.sock", "(ssh n1 journalctl --user -u docker)"},
		{Subject{Name: "container://n1", NoSystemd: true}, fault.SocketMissing, containerdSocket, "(docker exec -d n1 containerd)"},
		{Subject{Local: true, NoSystemd: true}, fault.SocketMissing, "/run/k3s/containerd/containerd.sock", "start k3s, or start RKE2"},

		{Subject{Local: true, ForCommand: true}, fault.SocketForbidden, containerdSocket, "runtimewait itself as root, with sudo before it"},
		{Subject{Local: true}, fault.SocketForbidden, containerdSocket, "run this program as root"},
		{Subject{Name: "ssh://n1"}, fault.SocketForbidden, containerdSocket, "add ?sudo"},
		{Subject{Name: "ssh://n1?sudo"}, fault.SocketForbidden, containerdSocket, "connect as a user"},
		{onEngine(Subject{Local: true}), fault.SocketForbidden, "", "run this program as root"},
		{onEngine(Subject{Local: true}), fault.SocketForbidden, containerdSocket, "connect as a user"},

		{onEngine(Subject{Name: "auto", Local: true}), fault.ContainerAbsent, "", "(docker ps -a)"},
		{onEngine(Subject{Name: "unix:///var/run/docker.sock", Local: true}), fault.ContainerAbsent, "", "(docker ps -a)"},
		{onEngine(Subject{Name: "tcp://far:2376", Source: "DOCKER_HOST"}), fault.ContainerAbsent, "", "(docker ps -a)"},
		{onEngine(Subject{Name: "tcp://far:2375", Source: "WithDockerClient"}), fault.ContainerAbsent, "", "(docker -H tcp://far:2375 ps -a)"},
		{onEngine(Subject{Name: "unix:///run/user/7/docker.sock", Local: true}), fault.ContainerAbsent, "", "(docker -H unix:///run/user/7/docker.sock ps -a)"},
		{onEngine(Subject{Name: "unix:///run/podman/podman.sock", Local: true, NeedsSudo: true}), fault.ContainerStarting, "", "(sudo podman logs n1)"},
		{onEngine(Subject{Name: "unix:///run/user/7/podman/podman.sock", Local: true, NeedsSudo: true}), fault.ContainerStarting, "", "(podman logs n1)"},
		{onEngine(Subject{Name: "ssh://me@far", Source: "DOCKER_HOST"}), fault.HostKeyUnknown, "", "(ssh me@far)"},
	} {
		if hint := hintFor(c.subject, c.kind, c.socket); !strings.Contains(hint, c.want) {
			t.Errorf("%+v at %q: %q lacks %q", c.subject, c.socket, hint, c.want)
		}
	}
}

func TestADaemonThatWasFoundBehindALocalPortIsHere(t *testing.T) {
	s := Subject{Name: "tcp://localhost:2375"}
	result := probe.Result{Fault: fault.Newf(fault.Silent, "oops"), Diagnosis: &probe.Diagnosis{ReadLog: Run + "journalctl -u docker"}}
	if hint := s.Of(&result).Hint; !strings.HasSuffix(hint, "(journalctl -u docker)") {
		t.Errorf("got %q", hint)
	}
}

func TestKillNeedsNoProgramOfThatName(t *testing.T) {
	diagnosed := probe.Result{Fault: fault.Newf(fault.Silent, "oops"), Diagnosis: &probe.Diagnosis{Hint: "({run}kill 60)"}}
	for want, s := range map[string]Subject{
		"(kill 60)":                        {Local: true},
		"(docker exec n1 sh -c 'kill 60')": {Name: "container://n1"},
		"(sudo sh -c 'kill 60')":           {Name: "tcp://127.0.0.1:2375", NeedsSudo: true},
	} {
		if got := s.hint(&diagnosed); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
