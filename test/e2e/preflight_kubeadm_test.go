package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// TestPatchesAgainstKubeadm has the real kubeadm write the kubelet's config, and compares the finding from before with that.
func TestPatchesAgainstKubeadm(t *testing.T) {
	// kubeadm takes the node's address from the default route, which only this network namespace has.
	const withRoute = `busybox ip link set lo up; busybox ip address add 192.0.2.1/24 dev lo; busybox ip route add default via 192.0.2.2; exec "$0" "$@"`
	const template = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {criSocket: %q}
patches: {directory: %q}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
containerRuntimeEndpoint: unix:///run/overridden.sock
imageServiceEndpoint: unix:///run/images.sock
`
	const patch = "cgroupDriver: systemd\n"
	d := lab.Containerd(t, lab.Containerd1, "").Start()
	defer os.RemoveAll("/var/lib/kubelet")
	for name, c := range map[string]struct {
		file, content string
		want          preflight.Result
		// written is the kubelet's driver afterwards, or "" for none.
		written string
	}{
		"a subdirectory": {"patches/a/kubeletconfiguration.yaml", patch, preflight.Unknown, "systemd"},
		"a patch":        {"patches/kubeletconfiguration.yaml", patch, preflight.Fail, "systemd"},
		"another target": {"patches/etcd.yaml", patch, preflight.Pass, "cgroupfs"},
		"a .yml file":    {"patches/kubeletconfiguration.yml", patch, preflight.Unknown, "cgroupfs"},
		"a null":         {"patches/kubeletconfiguration.yaml", "cgroupDriver: null", preflight.Unknown, ""},
		"a JSON patch":   {"patches/kubeletconfiguration+json.json", `[{"op": "remove", "path": "/cgroupDriver"}]`, preflight.Unknown, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := lab.Dir(t)
			config := fmt.Sprintf(template, d.Endpoint(), dir+"/patches")
			lab.WriteFile(t, dir+"/kubeadm.yaml", config)
			lab.WriteFile(t, dir+"/"+c.file, c.content)
			lab.Must(t, os.RemoveAll("/var/lib/kubelet"))
			finds(t, "auto", preflight.Config{}, options(readiness.WithKubeadmConfig([]byte(config))), preflight.CgroupDriver, c.want)

			lab.Run(t, "unshare", "--net", "sh", "-ec", withRoute, lab.Cached("kubernetes/env/bin/kubeadm"), "init", "phase", "kubelet-start", "--config", dir+"/kubeadm.yaml")
			written := lab.Run(t, "cat", "/var/lib/kubelet/config.yaml")
			lab.Contains(t, written, "containerRuntimeEndpoint: "+d.Endpoint(), "imageServiceEndpoint: unix:///run/images.sock")
			if strings.Contains(written, "cgroupDriver: "+c.written) != (c.written != "") {
				t.Errorf("want the driver %q, got:\n%s", c.written, written)
			}
		})
	}
}
