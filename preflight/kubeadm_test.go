package preflight

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/evidence"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
)

const (
	forInit    = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: InitConfiguration\nbootstrapTokens: [{token: hunter2}]\n"
	forJoin    = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\n"
	forKubelet = "---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	cgroupfsIn = "cgroupDriver: cgroupfs\n"
)

func extraArgs(args string) string { return "nodeRegistration: {kubeletExtraArgs: {" + args + "}}\n" }

func beforeKubeadm(t *testing.T, config string, root fs.FS) fs.FS {
	t.Helper()
	parsed, err := kubeadm.Parse([]byte(config), "k.yaml", "")
	if err != nil {
		t.Fatal(err)
	}
	return evidence.BeforeKubeadm{FS: root, Config: parsed}
}

func expectFinding(t *testing.T, report Report, check Check, want Result, words string) {
	t.Helper()
	f := report.Findings[slices.IndexFunc(report.Findings, func(f Finding) bool { return f.Check == check })]
	if said := f.Message + "; " + f.Hint; f.Result != want || !strings.Contains(said, words) || strings.Contains(said, "hunter2") {
		t.Errorf("want %s and %q, got %+v", want, words, f)
	}
}

func TestTheDriverThatKubeadmWillSet(t *testing.T) {
	const patched = "patches: {directory: /p}\n"
	stale := files{configYAML: cgroupfsIn, flagsEnv: "KUBELET_KUBEADM_ARGS=--cgroup-driver=cgroupfs"}
	for name, c := range map[string]struct {
		kubeadm string
		files   files
		want    Result
		words   string
	}{
		"its default":             {forInit, nil, Pass, "the kubelet uses systemd (kubeadm's default)"},
		"a silent kubelet":        {forInit + forKubelet, nil, Pass, "kubeadm's default"},
		"the kubelet's document":  {forInit + forKubelet + cgroupfsIn, nil, Fail, "uses systemd (runtimes.runc.options.SystemdCgroup in verbose Status), but the kubelet uses cgroupfs (cgroupDriver in k.yaml)"},
		"an extra argument wins":  {forInit + extraArgs("cgroup-driver: systemd") + forKubelet + cgroupfsIn, nil, Pass, "--cgroup-driver in kubeletExtraArgs in k.yaml"},
		"files that it replaces":  {forInit, stale, Pass, "kubeadm's default"},
		"files that it keeps":     {forInit + "skipPhases: [kubelet-start]\n", stale, Fail, flagsEnv},
		"the node's own flag":     {forInit, files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--cgroup-driver=cgroupfs"}, Fail, "/etc/default/kubelet"},
		"a config directory":      {forInit + extraArgs("config-dir: /k"), files{"/k/a.conf": cgroupfsIn}, Fail, "/k/a.conf"},
		"a patch":                 {forInit + patched, files{"/p/kubeletconfiguration0+merge.yaml": "maxPods: 9\n---\n" + cgroupfsIn}, Fail, "/p/kubeletconfiguration0"},
		"a patch for another":     {forInit + patched, files{"/p/etcd.yaml": cgroupfsIn}, Pass, "kubeadm's default"},
		"a JSON patch":            {forInit + patched, files{"/p/kubeletconfiguration+json.json": `[{"path": "/cgroupDriver"}]`}, Unknown, "is a JSON patch"},
		"an unrelated JSON patch": {forInit + patched, files{"/p/kubeletconfiguration+json.json": `[{"path": "/maxPods"}]`}, Pass, "kubeadm's default"},
		"relative patches":        {forInit + "patches: {directory: p}\n", nil, Unknown, "relative path"},
		"join":                    {forJoin, stale, Unknown, "from the cluster"},
		"join with an argument":   {forJoin + extraArgs("cgroup-driver: cgroupfs"), nil, Fail, "kubeletExtraArgs"},
		"join with a document":    {forJoin + forKubelet + cgroupfsIn, nil, Warn, "which kubeadm join ignores"},
	} {
		t.Run(name, func(t *testing.T) {
			expectFinding(t, Run(Config{}, onSystemd, beforeKubeadm(t, c.kubeadm, nodeWith(t, c.files))), CgroupDriver, c.want, c.words)
		})
	}
}

func TestKubeadmsConfigCountsWhereFilesAreOutOfReach(t *testing.T) {
	for _, config := range []string{forInit + forKubelet + cgroupfsIn, forJoin + extraArgs("cgroup-driver: cgroupfs")} {
		expectFinding(t, Run(Config{}, onSystemd, beforeKubeadm(t, config, nil)), CgroupDriver, Fail, "the kubelet uses cgroupfs")
	}
}

func TestAGivenDriverWinsOverKubeadmsWithAWarning(t *testing.T) {
	node := beforeKubeadm(t, forInit+forKubelet+cgroupfsIn, nodeWith(t, nil))
	expectFinding(t, Run(Config{CgroupDriver: "systemd"}, onSystemd, node), CgroupDriver, Warn,
		"systemd was given, but after kubeadm the kubelet will have cgroupfs (cgroupDriver in k.yaml)")
	expectFinding(t, Run(Config{CgroupDriver: "cgroupfs"}, onCgroupfs, node), CgroupDriver, Pass, "as given")
}

func TestCgroupV1BeforeKubeadm(t *testing.T) {
	current := containerd("v2.1.0", systemdConfig)
	run := func(config string) Report {
		return Run(Config{KubeletVersion: "1.35"}, current, beforeKubeadm(t, config, nodeWith(t, onCgroupV1(nil))))
	}
	expectFinding(t, run(forInit), KubeletSupport, Fail, "--ignore-preflight-errors=SystemVerification")
	expectFinding(t, run(forInit+forKubelet+"failCgroupV1: false\n"), KubeletSupport, Pass, "is false")
	expectFinding(t, run(forJoin), KubeletSupport, Warn, "from the cluster")
	expectFinding(t, run(forJoin+extraArgs(`fail-cgroupv1: "false"`)), KubeletSupport, Pass, "is false")
}

func TestOnARightNodeNoFindingAsksForAFlag(t *testing.T) {
	installed := files{dropIn: kubeadmDropIn, "/usr/bin/kubelet --version": "Kubernetes v1.34.3\n"}
	for _, root := range []fs.FS{nodeWith(t, installed), nodeWith(t, onCgroupV1(installed))} {
		for _, node := range []fs.FS{root, beforeKubeadm(t, forInit, root), beforeKubeadm(t, forJoin, root)} {
			for _, f := range Run(Config{}, onSystemd, node).Findings {
				if f.Hint != "" {
					t.Errorf("got %+v", f)
				}
			}
		}
	}
}
