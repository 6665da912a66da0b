package readiness_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func withCRISocket(socket string, more ...string) readiness.Option {
	const head = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nnodeRegistration:\n  criSocket: "
	return readiness.WithKubeadmConfig([]byte(head + socket + "\n" + strings.Join(more, "\n")))
}

func TestKubeadmsSocketIsTheOneOnTheNode(t *testing.T) {
	testenv.NeedUnix(t)
	const custom = "/run/custom.sock"
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{
		Runtime: readinesstest.Behavior{Path: custom, CgroupDriver: "systemd"},
		Files:   map[string]string{"/etc/crictl.yaml": "runtime-endpoint: unix://" + custom, "/kind/version": "v1.30.0"},
	})
	for endpoint, via := range map[string]readiness.Option{node.Endpoint(): readiness.WithDockerClient(node), "auto": readiness.WithExec("node", node.Exec)} {
		fails(t, check(t, endpoint, via, withCRISocket("/run/other.sock")), readiness.ReasonSocketMissing, "/run/other.sock")
		// kubeadm does not read crictl.yaml.
		fails(t, check(t, endpoint, via, withCRISocket("")), readiness.ReasonSocketMissing)

		report, err := runPreflight(patient(t), endpoint, preflight.Config{}, via, withCRISocket(custom))
		must(t, err)
		for _, f := range report.Findings {
			if f.Hint != "" || f.Result != preflight.Pass && (f.Check == preflight.CgroupDriver || f.Check == preflight.Inotify) {
				t.Errorf("a healthy node has %+v", f)
			}
		}
		onCgroupfs := withCRISocket(custom, "  kubeletExtraArgs: [{name: cgroup-driver, value: cgroupfs}]")
		_, err = runPreflight(patient(t), endpoint, preflight.Config{}, via, onCgroupfs)
		fails(t, err, readiness.ReasonPreflightFailed, "uses systemd", "uses cgroupfs")
	}
}

func TestAnEndpointWinsOverKubeadmsSocketWithAWarning(t *testing.T) {
	testenv.NeedUnix(t)
	endpoint := readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{}).Endpoint()
	var logged strings.Builder
	status, err := checkOnce(patient(t), endpoint, withCRISocket("/run/other.sock"), readiness.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
	must(t, err)
	want := "the endpoint is " + endpoint + " as given, but kubeadm will use unix:///run/other.sock"
	if !strings.HasPrefix(status.Message, want) || !strings.Contains(logged.String(), `WARN msg="`+want) {
		t.Errorf("want %q in the message %q and in the log:\n%s", want, status.Message, &logged)
	}
	for _, agreeing := range []string{endpoint, "auto"} {
		status, err = checkOnce(patient(t), agreeing, withCRISocket(endpoint))
		if err != nil || status.Message != "" || status.Endpoint != endpoint {
			t.Errorf("%s gave %+v and %v", agreeing, status, err)
		}
	}
}

func TestKubeadmsConfigImpliesCRIAndMustBeValid(t *testing.T) {
	testenv.NeedUnix(t)
	docker := readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{}).Endpoint()
	fails(t, check(t, docker, withCRISocket("")), readiness.ReasonWrongProtocol)
	must(t, check(t, docker, withCRISocket(""), readiness.WithAPI(readiness.Docker)))
	fails(t, check(t, docker, withCRISocket("a: b")), readiness.ReasonInvalidOption, "line 4")
	fails(t, check(t, docker, readiness.WithKubeadmConfig(nil)), readiness.ReasonInvalidOption, "no InitConfiguration")
}
