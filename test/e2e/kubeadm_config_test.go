package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/yamlnode"
	"github.com/runtimewait/runtimewait/test/lab"
)

// TestKubeadmReadsAConfigAsWeDo compares what we read with what the real kubeadm makes of the same file.
func TestKubeadmReadsAConfigAsWeDo(t *testing.T) {
	const cluster = "---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n"
	// kubeadm takes the node's address from the default route, which only this network namespace has.
	const withRoute = `busybox ip link set lo up; busybox ip address add 192.0.2.1/24 dev lo; busybox ip route add default via 192.0.2.2; exec "$0" "$@"`
	run := func(args ...string) string {
		return lab.Run(t, append([]string{"unshare", "--net", "sh", "-ec", withRoute, lab.Cached("kubernetes/env/bin/kubeadm")}, args...)...)
	}
	defer os.RemoveAll("/var/lib/kubelet")
	names, _ := filepath.Glob(lab.Checkout() + "/internal/kubeadm/testdata/*.yaml")
	if len(names) == 0 {
		t.Fatal("there are no samples")
	}
	for _, name := range names {
		sample := lab.Run(t, "cat", name) + "\n"
		if strings.HasPrefix(filepath.Base(name), "init") {
			sample += cluster
		}
		for _, content := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")} {
			ours, err := kubeadm.Parse([]byte(content), name, "")
			lab.Must(t, err)
			file := lab.Dir(t) + "/kubeadm.yaml"
			lab.WriteFile(t, file, content)
			gates := ours.KubeletArgs[0]
			// Without a cluster to join, kubeadm can only print the config again.
			if ours.Action == kubeadm.Join {
				lab.Contains(t, run("config", "migrate", "--old-config", file), "criSocket: "+ours.Socket.String(), "value: "+gates.Value)
				continue
			}
			lab.Must(t, os.RemoveAll("/var/lib/kubelet"))
			run("init", "phase", "kubelet-start", "--config", file)
			written := lab.Run(t, "cat", "/var/lib/kubelet/config.yaml", "/var/lib/kubelet/kubeadm-flags.env")
			lab.Contains(t, written, ours.Socket.Path+"\n", "cgroupDriver: "+yamlnode.Get(ours.Kubelet, "cgroupDriver").Value, "--"+gates.Name+"="+gates.Value)
			if strings.Contains(written, "--cgroup-driver") {
				t.Errorf("kubeadm found an argument in %s that we did not:\n%s", name, written)
			}
		}
	}
}
