package checks

import (
	"slices"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/kubeadm"
)

const (
	forInit    = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: InitConfiguration\nbootstrapTokens: [{token: hunter2}]\n"
	forJoin    = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\n"
	forKubelet = "---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	cgroupfsIn = "cgroupDriver: cgroupfs\n"
)

func extraArgs(args string) string { return "nodeRegistration: {kubeletExtraArgs: {" + args + "}}\n" }

func beforeKubeadm(t *testing.T, config string, root Evidence) Evidence {
	t.Helper()
	parsed, err := kubeadm.Parse([]byte(config), "k.yaml", "")
	if err != nil {
		t.Fatal(err)
	}
	root.Kubeadm = parsed
	return root
}

func expectFinding(t *testing.T, report []Finding, check string, want Result, words string) {
	t.Helper()
	f := report[slices.IndexFunc(report, func(f Finding) bool { return f.Check == check })]
	if said := f.Message + "; " + f.Hint; f.Result != want || !strings.Contains(said, words) || strings.Contains(said, "hunter2") {
		t.Errorf("want %s and %q, got %+v", want, words, f)
	}
}

func TestTheDriverThatKubeadmWillSet(t *testing.T) {
	const patched = "patches: {directory: /p}\n"
	patch := func(name, content string) files { return files{"/p/" + name: content} }
	listed := func(args ...string) string {
		config := strings.Replace(forInit, "v1beta3", "v1beta4", 1) + "nodeRegistration:\n  kubeletExtraArgs:\n"
		for _, arg := range args {
			name, value, _ := strings.Cut(arg, "=")
			config += "  - {name: " + name + ", value: '" + value + "'}\n"
		}
		return config
	}
	stale := files{configYAML: cgroupfsIn, flagsEnv: "KUBELET_KUBEADM_ARGS=--cgroup-driver=cgroupfs"}
	for name, c := range map[string]struct {
		kubeadm string
		files   files
		want    Result
		words   string
	}{
		"its default":               {forInit, nil, Pass, "the kubelet uses systemd (kubeadm's default)"},
		"a silent kubelet":          {forInit + forKubelet, nil, Pass, "kubeadm's default"},
		"the kubelet's document":    {forInit + forKubelet + cgroupfsIn, nil, Fail, "uses systemd (runtimes.runc.options.SystemdCgroup in verbose Status), but the kubelet uses cgroupfs (cgroupDriver in k.yaml)"},
		"an extra argument wins":    {forInit + extraArgs("cgroup-driver: systemd") + forKubelet + cgroupfsIn, nil, Pass, "--cgroup-driver in kubeletExtraArgs in k.yaml"},
		"files that it replaces":    {forInit, stale, Pass, "kubeadm's default"},
		"files that it keeps":       {forInit + "skipPhases: [kubelet-start]\n", stale, Fail, flagsEnv},
		"the node's own flag":       {forInit, files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--cgroup-driver=cgroupfs"}, Fail, "/etc/default/kubelet"},
		"a config directory":        {forInit + extraArgs("config-dir: /k"), files{"/k/a.conf": cgroupfsIn}, Fail, "/k/a.conf"},
		"a patch":                   {forInit + patched, files{"/p/kubeletconfiguration0+merge.yaml": "maxPods: 9\n---\n" + cgroupfsIn}, Fail, "/p/kubeletconfiguration0"},
		"a patch for another":       {forInit + patched, files{"/p/etcd.yaml": cgroupfsIn}, Pass, "kubeadm's default"},
		"a JSON patch":              {forInit + patched, files{"/p/kubeletconfiguration+json.json": `[{"path": "/cgroupDriver"}]`}, Unknown, "is a JSON patch"},
		"a patch in a subdirectory": {forInit + patched, patch("a/b/kubeletconfiguration.yaml", cgroupfsIn), Unknown, "/p/a is a subdirectory"},
		"a symlink to a directory":  {forInit + patched + forKubelet + cgroupfsIn, files{"/p/a": "-> ../q", "/q/kubeletconfiguration.yaml": agrees}, Unknown, "/p/a is a subdirectory"},
		"a .yml patch":              {forInit + patched + forKubelet + cgroupfsIn, patch("kubeletconfiguration.yml", agrees), Unknown, "end in .yaml or .json"},
		"a patch's backup":          {forInit + patched, patch("kubeletconfiguration.yaml.bak", cgroupfsIn), Pass, "kubeadm's default"},
		"a null driver":             {forInit + patched, patch("kubeletconfiguration.yaml", "cgroupDriver: null"), Unknown, "may remove"},
		"an empty driver":           {forInit + patched, patch("kubeletconfiguration.yaml", `cgroupDriver: ""`), Unknown, "may remove"},
		"null gates":                {forInit + patched, patch("kubeletconfiguration.yaml", "featureGates:"), Unknown, "may remove"},
		"an unrelated null":         {forInit + patched, patch("kubeletconfiguration.yaml", "maxPods: null"), Pass, "kubeadm's default"},
		"a directive":               {forInit + patched, patch("kubeletconfiguration.yaml", "$patch: replace\nmaxPods: 9"), Unknown, "may remove"},
		"patches not yet written":   {forInit + patched, nil, Unknown, "cannot read /p"},
		"an order that matters":     {listed("cgroup-driver=systemd", "cgroup-driver=cgroupfs"), nil, Unknown, "depends on kubeadm's version"},
		"an order that does not":    {listed("feature-gates=B=true", "feature-gates=A=true", "cgroup-driver=cgroupfs"), nil, Fail, "change that flag"},
		"a flag inside a value":     {listed("v=2 --cgroup-driver=cgroupfs", "token=hunter2"), nil, Fail, "kubeletExtraArgs"},
		"an empty flag":             {listed("cgroup-driver="), nil, Unknown, "neither systemd nor cgroupfs"},
		"an older version":          {strings.Replace(forInit, "v1beta3", "v1beta2", 1), nil, Unknown, "apiVersion"},
		"a newer version":           {strings.Replace(forInit, "v1beta3", "v1", 1), kubeadmNode(nil), Unknown, "apiVersion"},
		"a newer kubelet config":    {forInit + strings.Replace(forKubelet, "v1beta1", "v1", 1), nil, Unknown, "apiVersion"},
		"reset":                     {"apiVersion: kubeadm.k8s.io/v1beta4\nkind: ResetConfiguration", stale, Fail, flagsEnv},
		"relative patches":          {forInit + "patches: {directory: p}\n", nil, Unknown, "relative path"},
		"join":                      {forJoin, stale, Unknown, "from the cluster"},
		"join with an argument":     {forJoin + extraArgs("cgroup-driver: cgroupfs"), nil, Fail, "kubeletExtraArgs"},
		"join with a document":      {forJoin + forKubelet + cgroupfsIn, nil, Unknown, "from the cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			expectFinding(t, run(Config{}, onSystemd, beforeKubeadm(t, c.kubeadm, nodeWith(t, c.files))), CgroupDriver, c.want, c.words)
		})
	}
}

func TestKubeadmsConfigCountsWhereFilesAreOutOfReach(t *testing.T) {
	for _, config := range []string{forInit + forKubelet + cgroupfsIn, forJoin + extraArgs("cgroup-driver: cgroupfs")} {
		expectFinding(t, run(Config{}, onSystemd, beforeKubeadm(t, config, Evidence{})), CgroupDriver, Fail, "the kubelet uses cgroupfs")
	}
}

func TestKubeadmsConfigAloneDoesNotPass(t *testing.T) {
	node := beforeKubeadm(t, forInit+forKubelet+cgroupfsIn, Evidence{})
	expectFinding(t, run(Config{}, onCgroupfs, node), CgroupDriver, Unknown, "unless its own files override that")
	expectFinding(t, run(Config{CgroupDriver: "cgroupfs"}, onCgroupfs, node), CgroupDriver, Pass, "as given")
}

func TestAGivenDriverWinsOverKubeadmsWithAWarning(t *testing.T) {
	node := beforeKubeadm(t, forInit+forKubelet+cgroupfsIn, nodeWith(t, nil))
	expectFinding(t, run(Config{CgroupDriver: "systemd"}, onSystemd, node), CgroupDriver, Warn,
		"systemd was given, but after kubeadm the kubelet will have cgroupfs (cgroupDriver in k.yaml)")
	expectFinding(t, run(Config{CgroupDriver: "cgroupfs"}, onCgroupfs, node), CgroupDriver, Pass, "as given")
}

func TestCgroupV1BeforeKubeadm(t *testing.T) {
	current := containerd("v2.1.0", systemdConfig)
	run := func(config string) []Finding {
		return run(Config{KubeletVersion: "1.35"}, current, beforeKubeadm(t, config, nodeWith(t, onCgroupV1(nil))))
	}
	expectFinding(t, run(forInit), KubeletSupport, Fail, "--ignore-preflight-errors=SystemVerification")
	expectFinding(t, run(forInit+forKubelet+"failCgroupV1: false\n"), KubeletSupport, Pass, "is false")
	expectFinding(t, run(forJoin), KubeletSupport, Warn, "from the cluster")
	expectFinding(t, run(forJoin+extraArgs(`fail-cgroupv1: "false"`)), KubeletSupport, Pass, "is false")
}

func TestOnARightNodeNoFindingAsksForAFlag(t *testing.T) {
	installed := files{dropIn: kubeadmDropIn, "/usr/bin/kubelet --version": "Kubernetes v1.34.3\n"}
	for _, root := range []Evidence{nodeWith(t, installed), nodeWith(t, onCgroupV1(installed))} {
		for _, node := range []Evidence{root, beforeKubeadm(t, forInit, root), beforeKubeadm(t, forJoin, root)} {
			for _, f := range run(Config{}, onSystemd, node) {
				if f.Hint != "" {
					t.Errorf("got %+v", f)
				}
			}
		}
	}
}

func TestFilesThatAnUnreadConfigWillReplaceDoNotCount(t *testing.T) {
	node := nodeWith(t, kubeadmNode(nil))
	node.Kubeadm = &kubeadm.Config{Action: kubeadm.Init, Unread: true}
	expectFinding(t, run(Config{}, onSystemd, node), CgroupDriver, Unknown, "was not read")
}
