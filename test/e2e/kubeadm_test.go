package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

const kubeadmConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {imagePullPolicy: Never, criSocket: "unix:///run/containerd/containerd.sock"}
%s
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
%s
`

// Our node's etcd is older than kubeadm's default. These lines are for the InitConfiguration and the ClusterConfiguration.
const (
	oldEtcdPatches = `patches: {directory: /etc/kubeadm/patches}`
	oldEtcdImage   = `etcd: {local: {imageTag: 3.4.16-0}}`
)

// kubeletInContainer is a KubeletConfiguration that depends on neither the machine's swap and disk nor its capabilities.
const kubeletInContainer = `kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
cgroupRoot: /
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", nodefs.inodesFree: "0%", imagefs.available: "0%"}
`

// beforeKubeadm asks for every level of ready, and for a row for each check.
var beforeKubeadm = command("-v", "--test-pod", "--preflight")

const defaultCRISocket, customCRISocket = "/run/containerd/containerd.sock", "/run/custom/cri.sock"

// clusterPatience is longer than kubeadm's own timeouts, so that a failure has kubeadm's explanation.
const clusterPatience = 10 * time.Minute

func TestKubeadmInit(t *testing.T) {
	node := lab.StartClusterEngine(t).Create(t)
	lab.Run(t, "docker", "cp", lab.Shared()+"/bin/runtimewait", node.Name+":/usr/local/bin")
	lab.Run(t, "docker", "cp", "/usr/bin/busybox", node.Name+":/usr/local/bin")
	lab.Run(t, command(node.Start().Endpoint())...)
	node.ShieldSysctls()

	patches := oldEtcdPatches
	etcd := oldEtcdImage
	if lab.ForeignNodeImage() != "" {
		patches, etcd = "", ""
	}
	config := fmt.Sprintf(kubeadmConfig, patches, node.Sh("kubeadm version -o short"), etcd)
	config = strings.Replace(config, defaultCRISocket, customCRISocket, 1)
	node.Put("/etc/kubeadm.yaml", config+"---\n"+kubeletInContainer, 0)
	node.Sh("busybox ip address add 192.0.2.1/32 dev lo")

	// When the command starts, another containerd is ready on the default socket, and the one in the config is down.
	node.Put("/etc/systemd/system/containerd.service.d/custom.conf",
		"[Service]\nExecStart=\nExecStart="+node.Sh("command -v containerd")+" --address "+customCRISocket+"\n", 0)
	node.Sh("systemctl stop containerd; systemctl daemon-reload; systemd-run containerd --root /var/lib/other --state /run/other; runtimewait " + defaultCRISocket)
	node.Sh("systemd-run --on-active=3 --timer-property=AccuracySec=100ms systemctl start containerd")
	output := succeedsSlowly(t, node.Exec(slices.Concat(beforeKubeadm,
		[]string{"--", "kubeadm", "init", "--config", "/etc/kubeadm.yaml", "--ignore-preflight-errors=all", "--skip-token-print"})...)...)
	lab.Contains(t, output, customCRISocket, "Ready: containerd", "control-plane has initialized successfully")

	var results []string
	for _, row := range preflightRow.FindAllStringSubmatch(output, -1) {
		results = append(results, row[1])
	}
	if !slices.Contains(results, "pass") || slices.Contains(results, "warn") || slices.Contains(results, "fail") {
		t.Errorf("the preflight of a node on which kubeadm succeeds gave %q", results)
	}
	if asks := regexp.MustCompile(`--(cgroup-driver|kubelet-version)`).FindString(output); asks != "" {
		t.Errorf("a finding on a right node asks for %s", asks)
	}
	lab.Contains(t, node.Sh("kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes --output name"), "node/"+node.Name)
}

// preflightRow captures the result in a row of the command's table.
var preflightRow = regexp.MustCompile(`(?m)^ +[a-z-]+ +(pass|warn|fail|unknown)\b`)

// succeedsSlowly returns the output of a program that sets up a cluster.
func succeedsSlowly(t *testing.T, argv ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), clusterPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatalf("%q: %v", argv, err)
	}
	return string(output)
}

func TestKubeadmPassesAfterTheWait(t *testing.T) {
	const rounds = 20
	engine := lab.StartKubeadmEngine(t)
	first := engine.Create(t).Start()
	lab.Run(t, command(first.Endpoint())...)
	config := fmt.Sprintf(kubeadmConfig, "", first.Sh("kubeadm version -o short"), "")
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
			flaked++
			if flaked == 1 {
				t.Logf("without the wait:\n%s", output)
			}
		}
	}
	t.Logf("kubeadm's preflight passed %d of %d times after the wait, and failed %d of %d times without it", passed, rounds, flaked, rounds)
}
