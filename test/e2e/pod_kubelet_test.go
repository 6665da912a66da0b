package e2e

import (
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestPodBesideAKubelet(t *testing.T) {
	const standalone = `cgroupDriver: systemd
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
`
	node := lab.StartClusterEngine(t).Create(t).Start()
	lab.Run(t, command(node.Endpoint())...)
	node.ShieldSysctls()
	node.Put("/etc/kubelet.yaml", kubeletInContainer+standalone, 0)
	node.Sh("[ -e /dev/kmsg ] || ln -s console /dev/kmsg; systemd-run --unit standalone kubelet --config /etc/kubelet.yaml")
	root := node.Sh("ls /")
	lab.Run(t, node.RunPod("unknown")...)
	lab.Eventually(t, func() string {
		if ready := node.Sh("crictl pods --quiet --state ready"); ready != "" {
			return "the kubelet has not stopped a pod that it does not know: " + node.Sh("journalctl --unit standalone --lines 5")
		}
		return ""
	})

	// Each container takes long enough to start that the kubelet's housekeeping hits some. With the file "broken", none starts.
	runc := node.Sh("command -v runc")
	node.Sh("mv " + runc + " " + runc + ".real")
	node.Put(runc, `#!/bin/sh
for id; do :; done; spec=/run/containerd/io.containerd.runtime.v2.task/k8s.io/$id/config.json
case " $* " in *" create "*) if grep -q 'container-type":"container"' "$spec"; then
	if [ -e /run/broken ]; then sed -i 's|"args":\["|&/absent|' "$spec"; else sleep 0.7; fi
fi ;; esac
exec "$0.real" "$@"
`, 0o755)
	check := func() readiness.Status {
		w := startWait(t, node.Endpoint(), readiness.WithTestPod(), readiness.WithFailFast(0))
		t.Log(<-w.done, w.latest().Message)
		return w.latest()
	}
	for range 5 {
		if !check().Ready {
			t.Error("a healthy node is not ready")
		}
	}
	node.Sh(": >/run/broken")
	for range 3 {
		// On a machine that is so loaded that no container starts between two rounds, a pass has to say so.
		if got := check(); got.Reason != readiness.ReasonSandboxFailed && !strings.Contains(got.Message, "a kubelet stops") {
			t.Error("a node on which no container starts did not fail")
		}
	}
	// A kubelet that removes a container with no log path deletes the files and symlinks in its working directory.
	if now := node.Sh("ls /"); now != root {
		t.Errorf("the node's root directory had\n%s\nand now has\n%s", root, now)
	}
	noTestPods(t, node.Exec("crictl"))
	if left := node.Sh("crictl ps --all --quiet"); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}
