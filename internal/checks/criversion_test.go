package checks

import (
	"cmp"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

func TestAKubeletBesideDocker(t *testing.T) {
	docker := facts{Name: "docker", CgroupDriver: "systemd", PID: 7}
	const printed = "/path/kubelet --version"
	installed := files{printed: "Kubernetes v1.34.3"}
	withOwnSocket := files{printed: "Kubernetes v1.34.3", configYAML: "containerRuntimeEndpoint: unix:///own.sock"}
	type sockets map[string]fault.Reason
	for name, c := range map[string]struct {
		version string
		files   files
		// sockets that are not listed have CRI disabled.
		sockets sockets
		want    Result
		words   string
	}{
		"no kubelet":                 {"", nil, nil, Unknown, "was not probed over CRI"},
		"one with dockershim":        {"", files{printed: "Kubernetes v1.23.17"}, nil, Unknown, "was not probed over CRI"},
		"one that needs CRI":         {"", installed, nil, Fail, "a kubelet of 1.34 needs a CRI runtime"},
		"a given version":            {"1.24", nil, nil, Fail, "add --skip cri-version"},
		"a given version wins":       {"1.23", installed, nil, Unknown, "was not probed over CRI"},
		"an unreadable version":      {"", files{printed: "Segmentation fault"}, nil, Warn, "cannot be read"},
		"a node that runs nothing":   {"", files{printed: "forbidden"}, nil, Unknown, "was not probed over CRI"},
		"a CRI runtime beside it":    {"", installed, sockets{"": fault.ReasonReady}, Unknown, "such as"},
		"one that is starting":       {"", installed, sockets{"": fault.ReasonInitializing}, Warn, "needs a CRI runtime"},
		"one that is closed to us":   {"", installed, sockets{"": fault.ReasonPermissionDenied}, Warn, "needs a CRI runtime"},
		"one on the kubelet's path":  {"", withOwnSocket, sockets{"/own.sock": fault.ReasonReady}, Unknown, "such as /own.sock"},
		"none on the kubelet's path": {"", withOwnSocket, nil, Fail, "/own.sock"},
		"unreadable settings":        {"", files{printed: "Kubernetes v1.34.3", configYAML: "forbidden"}, nil, Warn, "needs a CRI runtime"},
		"a daemon in a container":    {"1.34", files{"/proc/7/status": "Name:\tdockerd\nNSpid:\t7 1\n"}, sockets{"": fault.ReasonReady}, Warn, "needs a CRI runtime"},
	} {
		t.Run(name, func(t *testing.T) {
			node := nodeWith(t, c.files)
			node.ProbeCRI = func(socket string) verdict.Verdict {
				return verdict.Verdict{Endpoint: socket, Reason: cmp.Or(c.sockets[socket], fault.ReasonCRIDisabled)}
			}
			expectFinding(t, run(Config{KubeletVersion: c.version}, docker, node), CRIVersion, c.want, c.words)
		})
	}
}
