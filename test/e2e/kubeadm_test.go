package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/test/lab"
)

const kubeadmConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {imagePullPolicy: Never, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
`

func TestKubeadmPassesAfterTheWait(t *testing.T) {
	const rounds = 20
	engine := lab.StartKubeadmEngine(t)
	first := engine.Create(t).Start()
	lab.Run(t, command(first.Endpoint())...)
	config := fmt.Sprintf(kubeadmConfig, first.Sh("kubeadm version -o short"))
	first.Remove()

	preflight := func(flags ...string) (string, int) {
		node := engine.Create(t)
		defer node.Remove()
		node.Put("/etc/kubeadm.yaml", config, 0)
		// The other checks are of the machine's kernel and size. A runtime that is down fails it even so.
		return lab.Try(append(append([]string{"capd"}, flags...), node.Start().Name,
			"init", "phase", "preflight", "--config", "/etc/kubeadm.yaml", "--ignore-preflight-errors=all")...)
	}
	var passed, flaked int
	for range rounds {
		if output, code := preflight(); code == 0 && !strings.Contains(output, "[WARNING CRI]") {
			passed++
		} else {
			t.Errorf("after the wait:\n%s", output)
		}
		if output, code := preflight("-no-wait"); code != 0 {
			if flaked++; flaked == 1 {
				t.Logf("without the wait:\n%s", output)
			}
		}
	}
	t.Logf("kubeadm's preflight passed %d of %d times after the wait, and failed %d of %d times without it", passed, rounds, flaked, rounds)
}
