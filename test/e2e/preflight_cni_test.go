package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestCNI(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		conf, bin := lab.Dir(t), lab.Dir(t)
		d := lab.Containerd(t, release, fmt.Sprintf("%s\ncni.conf_dir = %q\ncni.bin_dir = %q", criTable, conf, bin)).Start()
		finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.CNI, preflight.Pass, "normal before kubeadm")
		lab.WriteFile(t, conf+"/10.conflist", `{"cniVersion": "0.4.0", "name": "pods", "plugins": []}`)
		finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.CNI, preflight.Warn, "has not loaded "+conf+"/10.conflist")

		lab.WriteFile(t, conf+"/10.conflist", bridgeNetwork)
		lab.WriteFile(t, bin+"/bridge", "")
		loaded := options(readiness.WithNetworkReady())
		finds(t, d.Endpoint(), preflight.Config{}, loaded, preflight.CNI, preflight.Warn, "not in "+bin+": host-local")
		// A hostPID pod has the node's processes, but not its files.
		exits(t, 0, []string{"unshare", "--mount", "sh", "-ec", `mount -t tmpfs none "$0"; exec runtimewait --preflight "$1"`, conf, d.Socket}, "host-local")
		lab.WriteFile(t, bin+"/host-local", "")
		finds(t, d.Endpoint(), preflight.Config{}, loaded, preflight.CNI, preflight.Warn, "not in "+bin+": loopback")
		lab.WriteFile(t, bin+"/loopback", "")
		finds(t, d.Endpoint(), preflight.Config{}, loaded, preflight.CNI, preflight.Pass, "has loaded")

		lab.WriteFile(t, conf+"/10.conflist", "\ufeff"+bridgeNetwork)
		lab.Eventually(t, func() string {
			if info := lab.Run(t, d.Crictl("info")...); !strings.Contains(info, "invalid character") {
				return "containerd does not reject a byte order mark"
			}
			return ""
		})
		finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.CNI, preflight.Warn, "not a valid CNI config")
	})
}

func TestCNISettings(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		conf, handlerConf, bin := lab.Dir(t), lab.Dir(t), lab.Dir(t)
		lab.WriteFile(t, conf+"/10.conflist", bridgeNetwork)
		lab.WriteFile(t, handlerConf+"/10.conflist", strings.Replace(bridgeNetwork, "pods", "handler", 1))
		lab.WriteFile(t, bin+"/bridge", "")
		lab.WriteFile(t, bin+"/host-local", "")
		if release == lab.Containerd1 { // it has no internal loopback
			lab.WriteFile(t, bin+"/loopback", "")
		}
		d := lab.Containerd(t, release, fmt.Sprintf(`%s
cni.conf_dir = %q
cni.bin_dir = %q
cni.use_internal_loopback = true
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.cni_conf_dir = %q`, criTable, conf, bin, handlerConf)).Start()
		finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.CNI, preflight.Pass, "has loaded "+conf+"/10.conflist")
	})
}
