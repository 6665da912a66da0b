package recipes

import (
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

// standaloneKubelet needs no API server, and depends on neither the machine's swap nor its capabilities.
const standaloneKubelet = `kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: systemd
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
`

const dropIns = "/etc/systemd/system/kubelet.service.d/"

func TestKubeletDropIn(t *testing.T) {
	const socket = "/run/custom.sock"
	node := lab.StartClusterEngine(t).Create(t)
	lab.Run(t, "docker", "cp", lab.Shared()+"/bin/runtimewait", node.Name+":/usr/local/bin")
	node.Put(dropIns+"runtimewait.conf", recipe(t, "systemd"), 0)
	node.Put(dropIns+"standalone.conf", "[Service]\nEnvironment=KUBELET_KUBECONFIG_ARGS=\n", 0)
	node.Put("/root/config.yaml", standaloneKubelet, 0)
	node.DelayContainerd(time.Second)
	lab.Run(t, "runtimewait", node.Start().Endpoint())
	node.ShieldSysctls()
	node.Sh(`printf '[grpc]\naddress = "` + socket + `"\n' >>/etc/containerd/config.toml; mkdir -p /var/lib/kubelet; systemctl enable kubelet`)

	journal := func() string { return node.Sh("journalctl --sync; journalctl --unit kubelet --output cat") }
	// kubeadm 1.34 names the socket in the kubelet's config, and earlier ones in a flag.
	for _, nameTheSocket := range []string{
		"echo 'containerRuntimeEndpoint: unix://" + socket + "' >>config.yaml",
		`echo 'KUBELET_KUBEADM_ARGS="--container-runtime-endpoint=unix://` + socket + `"' >kubeadm-flags.env`,
	} {
		node.Sh("systemctl stop kubelet containerd; journalctl --rotate --vacuum-time 1us; cd /var/lib/kubelet; cp /root/config.yaml .; " + nameTheSocket)
		node.Sh("systemctl start containerd kubelet")
		lab.Eventually(t, func() string {
			if log := journal(); !strings.Contains(log, `"Started kubelet"`) {
				return "the kubelet has not started:\n" + log
			}
			return ""
		})
		lab.Contains(t, journal(), "unix://"+socket+" Ready: containerd")
	}

	// With a runtime that cannot start, the journal has the cause, and the kubelet and the boot go on.
	node.Sh("echo typo >>/etc/containerd/config.toml; rm /etc/systemd/system/containerd.service.d/late.conf; journalctl --rotate --vacuum-time 1us")
	lab.Run(t, "docker", "restart", "--time", "0", node.Name)
	lab.Eventually(t, func() string {
		// An exec that comes before systemd has set up its cgroups can break the node.
		if boot := lab.Run(t, "docker", "logs", node.Name); strings.Count(boot, "Basic System") < 2 {
			return "the node has not begun to boot again:\n" + boot
		}
		return ""
	})
	node.Sh("systemctl start multi-user.target")
	log := journal()
	lab.Contains(t, log, "cause: containerd.service", "failed to load TOML", "Started kubelet.service")
	if strings.Contains(log, "after 1m") {
		t.Errorf("boot was held up for the default timeout:\n%s", log)
	}
}
