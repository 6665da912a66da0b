package e2e

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// finds checks one finding of a preflight, and that the error agrees with the report.
func finds(t *testing.T, endpoint string, config preflight.Config, opts []readiness.Option, check preflight.Check, want preflight.Result, words ...string) {
	t.Helper()
	report, err := readiness.Preflight(lab.Context(t), endpoint, config, opts...)
	anyFailed := slices.ContainsFunc(report.Findings, func(f preflight.Finding) bool { return f.Result == preflight.Fail })
	if failure := new(readiness.Error); anyFailed != errors.As(err, &failure) || anyFailed && failure.Status.Reason != readiness.ReasonPreflightFailed {
		t.Fatalf("the error %v does not fit the report %+v", err, report)
	}
	found := report.Findings[slices.IndexFunc(report.Findings, func(f preflight.Finding) bool { return f.Check == check })]
	t.Logf("%+v", found)
	if found.Result != want {
		t.Errorf("the result is not %s", want)
	}
	lab.Contains(t, found.Message+"; "+found.Hint, words...)
}

func testPreflightOnNode(t *testing.T, engine *lab.Engine) {
	// This machine's own files must not count.
	lab.WriteFile(t, "/var/lib/kubelet/config.yaml", "cgroupDriver: cgroupfs\n")
	defer os.RemoveAll("/var/lib/kubelet")
	node := engine.Create(t).Start()
	if output := exits(t, 0, command("-v", "--preflight", node.Endpoint()), "the kubelet has no config yet"); strings.Contains(output, " warn ") {
		t.Error("a healthy node gets a warning")
	}

	for endpoint, opts := range map[string][]readiness.Option{node.Endpoint(): nil, "auto": {dockerExec(node)}} {
		node.Sh("rm -rf /var/lib/kubelet /etc/cni/net.d/*")
		report, err := readiness.Preflight(lab.Context(t), endpoint, preflight.Config{CgroupDriver: "systemd", KubeletVersion: "1.34"}, opts...)
		lab.Must(t, err)
		for _, f := range report.Findings {
			// The cgroup counts are of the machine under the node, whose kernel may hide its slab caches.
			t.Logf("%+v", f)
			if f.Result != preflight.Pass && (f.Check != preflight.CgroupLeak || f.Result != preflight.Unknown) {
				t.Errorf("%s of a healthy node is %s", f.Check, f.Result)
			}
		}
		node.Sh(`mkdir /var/lib/kubelet; echo "cgroupDriver: systemd" >/var/lib/kubelet/config.yaml
			echo 'KUBELET_KUBEADM_ARGS="--cgroup-driver cgroupfs"' >/var/lib/kubelet/kubeadm-flags.env`)
		finds(t, endpoint, preflight.Config{}, opts, preflight.CgroupDriver, preflight.Fail, "--cgroup-driver in /var/lib/kubelet/kubeadm-flags.env")
	}
}

func TestRegistryPasswordStaysSecret(t *testing.T) {
	const password = "s3cr3t-hunter2"
	d := lab.Containerd(t, lab.Containerd1, criTable+"\nregistry.configs.\"example.com\".auth = {username = \"me\", password = \""+password+`"}`).Start()
	lab.Contains(t, lab.Run(t, d.Crictl("info")...), password)
	for driver, code := range map[string]int{"systemd": 3, "cgroupfs": 0} {
		if output := exits(t, code, command("--preflight", "--verbose", "--json", "--cgroup-driver", driver, d.Socket)); strings.Contains(output, password) {
			t.Error("the output has the password")
		}
	}
}
