package checks

import (
	"strings"
	"testing"
)

const (
	configYAML    = "/var/lib/kubelet/config.yaml"
	flagsEnv      = "/var/lib/kubelet/kubeadm-flags.env"
	dropIn        = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
	kubeadmDropIn = `[Service]
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/sysconfig/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS \
  $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`
)

func TestTheRuntimesDriver(t *testing.T) {
	given := Config{CgroupDriver: "cgroupfs"}
	runc := func(options string) string {
		return `{"systemdCgroup": false, "containerd": {"defaultRuntimeName": "mine", "runtimes": {"mine": {"runtimeType": "io.containerd.runc.v2", "options": ` + options + `}}}}`
	}
	const old = `{"systemdCgroup": true, "containerd": {"defaultRuntime": {"runtimeType": "io.containerd.runtime.v1.linux", "options": null}}}`
	runScenarios(t, CgroupDriver, map[string]scenario{
		"containerd 1.2":    {given, containerd("1.2.14", old), nil, Fail, "set systemd_cgroup = false"},
		"containerd 1.4":    {given, containerd("v1.4.13", runc("{}")), nil, Unknown, "does not show"},
		"containerd 1.7":    {given, onSystemd, nil, Fail, "uses systemd (runtimes.runc.options.SystemdCgroup in verbose Status), but the kubelet uses cgroupfs (as given)"},
		"a missing key":     {given, containerd("1.6.20", runc("null")), nil, Pass, "uses cgroupfs"},
		"another spelling":  {given, containerd("1.6.20", runc(`{"systemdcgroup": true}`)), nil, Fail, "uses systemd"},
		"an unknown shape":  {given, containerd("9.0.0", `{"containerd": "hunter2"}`), nil, Unknown, "not of a known shape"},
		"CRI-O":             {given, facts{Name: "cri-o", CRIVersion: "v1", Info: map[string]string{"config": `{"crio": {"CgroupManagerName": "systemd"}}`}}, nil, Fail, "cgroup_manager"},
		"an old CRI-O":      {given, facts{Name: "cri-o", CRIVersion: "v1"}, nil, Unknown, "does not report"},
		"Docker":            {given, facts{Name: "docker", CgroupDriver: "systemd"}, nil, Fail, "native.cgroupdriver=cgroupfs"},
		"Docker that suits": {given, facts{Name: "docker", CgroupDriver: "cgroupfs"}, nil, Pass, "Docker's info"},
	})
}

func TestAKubeletThatFollowsTheRuntime(t *testing.T) {
	offers := facts{Name: "containerd", CRIVersion: "v1", CgroupDriver: "systemd"}
	kubelet := func(version string) Config { return Config{KubeletVersion: version} }
	differs := files{configYAML: "cgroupDriver: cgroupfs\n"}
	gateOff := files{configYAML: "cgroupDriver: cgroupfs\nfeatureGates:\n  KubeletCgroupDriverFromCRI: false\n"}
	gateOn := files{configYAML: "cgroupDriver: cgroupfs\n", flagsEnv: "KUBELET_KUBEADM_ARGS=--feature-gates=A=true,KubeletCgroupDriverFromCRI=true"}
	runScenarios(t, CgroupDriver, map[string]scenario{
		"1.31":                                 {kubelet("1.31"), offers, differs, Pass, "follows it"},
		"1.30":                                 {kubelet("1.30"), offers, differs, Fail, "CRI RuntimeConfig"},
		"1.30 with the gate":                   {kubelet("1.30"), offers, gateOn, Pass, "follows it"},
		"1.30 with all alpha gates":            {kubelet("1.30"), offers, files{configYAML: "featureGates: {AllAlpha: true}"}, Pass, "follows it"},
		"1.33 without the gate":                {kubelet("1.33"), offers, gateOff, Fail, "but the kubelet"},
		"1.34, whose gate is locked":           {kubelet("1.34"), offers, gateOff, Pass, "follows it"},
		"an unknown version":                   {Config{}, offers, differs, Warn, "--kubelet-version"},
		"an old crictl":                        {kubelet("1.34"), throughOldCrictl(containerd("v2.1.0", systemdConfig)), differs, Pass, "follows it"},
		"1.33 with an unreadable gate":         {kubelet("1.33"), offers, files{configYAML: "forbidden"}, Unknown, configYAML},
		"1.33, given, with an unreadable gate": {Config{KubeletVersion: "1.33", CgroupDriver: "cgroupfs"}, offers, files{configYAML: "forbidden"}, Warn, driverGate},
		"Docker behind cri-dockerd":            {kubelet("1.34"), facts{Name: "docker", CgroupDriver: "systemd"}, differs, Warn, "cri-dockerd 0.3.17"},
		"no RuntimeConfig":                     {kubelet("1.34"), onSystemd, differs, Fail, "but the kubelet"},
	})
}

func TestTheKubeletsDriver(t *testing.T) {
	runScenarios(t, CgroupDriver, map[string]scenario{
		"no config yet":              {Config{}, onSystemd, nil, Unknown, "no config yet"},
		"a unit and no more":         {Config{}, onSystemd, files{dropIn: kubeadmDropIn}, Unknown, "no config yet"},
		"a config with none":         {Config{}, onSystemd, files{configYAML: "kind: KubeletConfiguration\n"}, Fail, "its default"},
		"an empty config":            {Config{}, onSystemd, files{configYAML: ""}, Unknown, "not a KubeletConfiguration"},
		"a driver that is no string": {Config{}, onCgroupfs, files{configYAML: "cgroupDriver: [systemd]"}, Unknown, "neither systemd nor cgroupfs"},
		"a saved config":             {Config{}, onSystemd, files{configYAML: "\ufeff---\r\n# cgroupDriver: cgroupfs\r\ncgroupDriver: 'systemd' # ok\r\n"}, Pass, configYAML},
		"a broken config":            {Config{}, onSystemd, files{configYAML: "a: b\n c: d\n"}, Unknown, configYAML + ": line 2"},
		"a forbidden config":         {Config{}, onSystemd, files{configYAML: "forbidden"}, Unknown, "as root"},
		"a flag in a comment":        {Config{}, onSystemd, files{configYAML: agrees, flagsEnv: "# KUBELET_KUBEADM_ARGS=--cgroup-driver=cgroupfs\n"}, Pass, configYAML},
		"the given one wins":         {Config{CgroupDriver: "systemd"}, onSystemd, files{configYAML: "cgroupDriver: cgroupfs"}, Pass, "as given"},
		"extra flags win": {Config{}, onSystemd, files{
			flagsEnv: "KUBELET_KUBEADM_ARGS=--cgroup-driver=systemd", "/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--cgroup-driver=cgroupfs",
		}, Fail, "/etc/default/kubelet"},
		"a file that the unit does not read": {Config{}, onSystemd, files{
			dropIn: kubeadmDropIn, configYAML: agrees, "/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--cgroup-driver=cgroupfs",
		}, Pass, configYAML},
		"the config directory": {Config{}, onSystemd, files{
			configYAML: agrees, flagsEnv: "KUBELET_KUBEADM_ARGS=--config-dir=/k",
			"/k/10.conf": agrees, "/k/20.conf": "cgroupDriver: cgroupfs", "/k/30.conf": "maxPods: 9", "/k/40.bak": agrees,
		}, Fail, "/k/20.conf"},
	})
}

var onCgroupfs = containerd("1.6.20~ds1", strings.Replace(systemdConfig, "true", "false", 1))

func TestARuntimeOnCgroupfs(t *testing.T) {
	given, beforeKubeadm := Config{CgroupDriver: "systemd"}, files{dropIn: kubeadmDropIn}
	offers := facts{Name: "containerd", Version: "v2.1.0", CRIVersion: "v1", CgroupDriver: "cgroupfs"}
	crio := facts{Name: "cri-o", Version: "1.27.0", CRIVersion: "v1", Info: map[string]string{"config": `{"crio": {"CgroupManagerName": "cgroupfs"}}`}}
	runScenarios(t, CgroupDriver, map[string]scenario{
		"before kubeadm":                      {Config{}, onCgroupfs, beforeKubeadm, Warn, "kubeadm will choose systemd"},
		"before kubeadm, with RuntimeConfig":  {Config{}, offers, beforeKubeadm, Unknown, "no config yet"},
		"before kubeadm, with an old kubelet": {Config{KubeletVersion: "1.30"}, offers, beforeKubeadm, Warn, "kubeadm will choose systemd"},
		"no sign of kubeadm":                  {Config{}, onCgroupfs, nil, Unknown, "no config yet"},
		"the config's version":                {given, onCgroupfs, nil, Fail, "ignored unless the file has version = 2"},
		"cgroup v2":                           {given, onCgroupfs, nil, Fail, "unsupported, and restarts pods on cgroup v2"},
		"cgroup v1":                           {given, onCgroupfs, onCgroupV1(nil), Warn, "unsupported, and restarts pods on cgroup v2"},
		"an unreadable cgroup version":        {given, onCgroupfs, files{cgroupV2Marker: "forbidden"}, Unknown, "unsupported"},
		"CRI-O on cgroup v1":                  {given, crio, onCgroupV1(nil), Fail, "cgroup_manager"},
	})
}

func TestTheSystemdDriverNeedsSystemd(t *testing.T) {
	given, noSystemd := Config{CgroupDriver: "systemd"}, files{systemdRunning: "absent"}
	offers := func(name string) facts {
		return facts{Name: "containerd", CRIVersion: "v1", CgroupDriver: name, PID: 7}
	}
	runScenarios(t, CgroupDriver, map[string]scenario{
		"both sides":                         {given, onSystemd, noSystemd, Fail, "SystemdCgroup = false in the runc options of containerd's config.toml and restart it, and set the kubelet's"},
		"the runtime alone":                  {Config{}, onSystemd, noSystemd, Fail, "systemd is not running"},
		"the kubelet alone":                  {given, onCgroupfs, onCgroupV1(noSystemd), Fail, "system); set the kubelet's cgroupDriver to cgroupfs"},
		"a kubelet that follows to systemd":  {Config{KubeletVersion: "1.34"}, offers("systemd"), noSystemd, Fail, "systemd is not running"},
		"a kubelet that follows to cgroupfs": {Config{KubeletVersion: "1.34", CgroupDriver: "systemd"}, offers("cgroupfs"), noSystemd, Pass, "follows it"},
		"neither side":                       {Config{CgroupDriver: "cgroupfs"}, onCgroupfs, noSystemd, Pass, "as given"},
		"unreadable":                         {given, onSystemd, files{"/proc/7/status": "Name:\tssh\n"}, Unknown, "whether systemd is running"},
	})
}

func TestAContainerWithOnlyTheSocketSaysNothingOfSystemd(t *testing.T) {
	withoutProcess := onSystemd
	withoutProcess.PID = 0
	got := run(Config{CgroupDriver: "systemd"}, withoutProcess, nodeWith(t, files{systemdRunning: "absent"}))[0]
	if got.Result != Unknown || !strings.Contains(got.Message, "process was not found") {
		t.Errorf("want unknown, since the daemon may be on another machine, got %+v", got)
	}
}

func TestRuntimeConfigThatAnswersFromAnotherHandler(t *testing.T) {
	split := containerd("v2.4.2", `{"containerd": {"defaultRuntimeName": "mine", "runtimes": {
		"mine": {"runtimeType": "io.containerd.runc.v2"}, "runc": {"runtimeType": "io.containerd.runc.v2", "options": {"SystemdCgroup": true}}}}}`)
	split.CgroupDriver = "systemd"
	runScenarios(t, CgroupDriver, map[string]scenario{
		"a kubelet that follows":      {Config{KubeletVersion: "1.34"}, split, nil, Fail, "uses cgroupfs (runtimes.mine.options.SystemdCgroup in verbose Status), but its CRI RuntimeConfig says systemd"},
		"a kubelet on systemd":        {Config{CgroupDriver: "systemd"}, split, onCgroupV1(nil), Fail, "options of the default handler"},
		"an old kubelet on systemd":   {Config{CgroupDriver: "systemd", KubeletVersion: "1.30"}, split, onCgroupV1(nil), Fail, "the kubelet uses systemd"},
		"an old kubelet on cgroupfs":  {Config{CgroupDriver: "cgroupfs", KubeletVersion: "1.30"}, split, nil, Pass, "uses cgroupfs"},
		"a kubelet that might follow": {Config{CgroupDriver: "cgroupfs"}, split, nil, Warn, "1.31 or later follows"},
	})
}
