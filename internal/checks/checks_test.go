package checks

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// files maps a node's paths to their contents. "-> target" is a symlink, and "absent" removes a healthy node's file.
type files map[string]string

const (
	cgroupV2Marker = "/sys/fs/cgroup/cgroup.controllers"
	systemdRunning = "/run/systemd/system/marker"
	freeInstances  = "/free inotify instances"
)

// onCgroupV1 adds a cgroup v1 hierarchy to changes.
func onCgroupV1(changes files) files {
	all := files{cgroupV2Marker: "absent", "/sys/fs/cgroup/cpu/tasks": ""}
	maps.Copy(all, changes)
	return all
}

var healthy = files{
	"/proc/7/status":              "Name:\tcontainerd\nNSpid:\t7\n",
	"/proc/7/mountinfo":           "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n",
	"/proc/1/mountinfo":           "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n",
	"/proc/cgroups":               "#subsys_name\thierarchy\tnum_cgroups\tenabled\nmemory\t4\t230\t1\n",
	"/proc/meminfo":               "MemTotal:        8000000 kB\n",
	"/proc/slabinfo":              "kernfs_node_cache  40000  40000    128   32    1\n",
	"/sys/fs/cgroup/cgroup.stat":  "nr_descendants 100\nnr_dying_descendants 12\n",
	"/sys/fs/cgroup/memory.stat":  "must not be read",
	"/proc/7/root/var/lib/marker": "",
	cgroupV2Marker:                "cpu memory\n",
	environ:                       "TOKEN=hunter2\x00PATH=/usr/local/bin:/hunter2:/usr/sbin:/usr/bin\x00",
	"/proc/7/cmdline":             "/usr/bin/containerd\x00",
	"/proc/7/exe":                 "-> /usr/bin/containerd",
	"/proc/7/cwd":                 "-> /",
	runcFile:                      program,
	shimFile:                      program,
	systemdRunning:                "",
	freeInstances:                 "7",
}

// strictFS fails the test if the root memory.stat or a program is opened. A file that holds "forbidden" cannot be read.
type strictFS struct {
	fstest.MapFS
	t testing.TB
}

func (f strictFS) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, "memory.stat") || "/"+name == runcFile || "/"+name == shimFile {
		f.t.Errorf("%s was read", name)
	}
	if file := f.MapFS[name]; file != nil && string(file.Data) == "forbidden" {
		return nil, fs.ErrPermission
	}
	return f.MapFS.Open(name)
}

func (f strictFS) Stat(name string) (fs.FileInfo, error) {
	if file := f.MapFS[name]; file != nil && string(file.Data) == "forbidden" {
		return nil, fs.ErrPermission
	}
	return f.MapFS.Stat(name)
}

// Version prints the file "PROGRAM --version". A name in PATH is in /path.
func (f strictFS) Version(program string) (string, error) {
	if !path.IsAbs(program) {
		program = "/path/" + program
	}
	printed, err := fs.ReadFile(f.MapFS, program[1:]+" --version")
	if string(printed) == "forbidden" {
		return "", fs.ErrPermission
	}
	return string(printed), err
}

// CountInotifyInstances is the number in the file freeInstances.
func (f strictFS) CountInotifyInstances(int) (int, error) {
	count := string(f.MapFS[freeInstances[1:]].Data)
	if count == "forbidden" {
		return 0, fs.ErrPermission
	}
	return strconv.Atoi(count)
}

func nodeWith(t testing.TB, changes files) Evidence {
	all := maps.Clone(healthy)
	maps.Copy(all, changes)
	root := fstest.MapFS{}
	for path, content := range all {
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			root[path[1:]] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else if content == program || content == emptyProgram {
			root[path[1:]] = &fstest.MapFile{Data: []byte(strings.TrimPrefix(content, emptyProgram)), Mode: 0o755}
		} else if content != "absent" {
			root[path[1:]] = &fstest.MapFile{Data: []byte(content), Mode: 0o644}
		}
	}
	return Evidence{Files: strictFS{root, t}, Programs: strictFS{root, t}}
}

// The checks' names.
const (
	CgroupDriver     = "cgroup-driver"
	MountPropagation = "mount-propagation"
	CNI              = "cni"
	CRIVersion       = "cri-version"
	CgroupLeak       = "cgroup-leak"
	Responsive       = "responsive"
	OCIRuntime       = "oci-runtime"
	KubeletSupport   = "kubelet-support"
	Inotify          = "inotify"
)

// run checks a node for a user of the command who is on it.
func run(config Config, runtime facts, evidence Evidence) []Finding {
	evidence.Runtime = probe.Facts(runtime)
	return Run(config, evidence, &verdict.Subject{Local: true, ForCommand: true})
}

func containerd(version, config string) facts {
	return facts{Name: "containerd", Version: version, CRIVersion: "v1", PID: 7, Info: map[string]string{"config": config}}
}

const systemdConfig = `{"containerd": {"defaultRuntimeName": "runc", "runtimes": {"runc": {"runtimeType": "io.containerd.runc.v2", "options": {"SystemdCgroup": true}}}},
	"registry": {"password": "hunter2"}}`

var onSystemd = containerd("1.7.27", systemdConfig)

// throughOldCrictl removes the facts that such a crictl cannot give.
func throughOldCrictl(runtime facts) facts {
	runtime.CRIVersion, runtime.CgroupDriver = "", ""
	return runtime
}

type scenario struct {
	config  Config
	runtime facts
	files   files
	want    Result
	words   string
}

func runScenarios(t *testing.T, check string, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			for _, f := range run(s.config, s.runtime, nodeWith(t, s.files)) {
				said := f.Message + "; " + f.Hint
				if strings.Contains(said, "hunter2") || f.Check == check && (f.Result != s.want || !strings.Contains(said, s.words)) {
					t.Errorf("want %s and %q, got %+v", s.want, s.words, f)
				}
				if strings.Contains(f.Hint, "{") || strings.Contains(f.Hint, "Config.") || strings.Contains(f.Hint, "?sudo") {
					t.Errorf("the hint is not for the command on this machine: %+v", f)
				}
				if (f.Result == Warn || f.Result == Fail) && f.Hint == "" {
					t.Errorf("there is no fix in %+v", f)
				}
			}
		})
	}
}

func TestAHealthyNodePasses(t *testing.T) {
	report := run(Config{CgroupDriver: "systemd", KubeletVersion: "1.34", Skip: []string{CNI}}, onSystemd, nodeWith(t, nil))
	for _, f := range report {
		if f.Result != Pass || f.Check == CNI {
			t.Errorf("got %+v", f)
		}
	}
	if len(report) != len(all)-1 {
		t.Errorf("got %+v", report)
	}
}

func TestAHealthyNodeBeforeKubeadmGetsNoWarning(t *testing.T) {
	beforeKubeadm := files{dropIn: kubeadmDropIn}
	for _, node := range []files{beforeKubeadm, onCgroupV1(beforeKubeadm)} {
		for _, version := range []string{"", "1.34"} {
			for _, f := range run(Config{KubeletVersion: version}, containerd("1.6.20~ds1", systemdConfig), nodeWith(t, node)) {
				if f.Result == Warn || f.Result == Fail {
					t.Errorf("with kubelet version %q, got %+v", version, f)
				}
			}
		}
	}
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	forwarder := nodeWith(t, files{"/proc/7/status": "Name:\tssh\n"})
	for _, root := range []Evidence{{}, forwarder} {
		for _, f := range run(Config{Skip: []string{CRIVersion, Responsive}}, onSystemd, root) {
			if f.Result != Unknown {
				t.Errorf("got %+v", f)
			}
		}
	}
	for _, f := range run(Config{Skip: []string{CgroupLeak, Inotify}}, facts{Err: errors.New("broken")}, nodeWith(t, nil)) {
		if f.Result != Unknown {
			t.Errorf("got %+v", f)
		}
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []Config{{CgroupDriver: "none"}, {KubeletVersion: "latest"}, {KubeletVersion: "1.-5"}, {SharedMounts: []string{"var"}}, {SlaveMounts: []string{""}}, {Skip: []string{"dns"}}} {
		if c.Validate() == nil {
			t.Errorf("%+v is taken as valid", c)
		}
	}
}

func TestCRIVersion(t *testing.T) {
	old := facts{CRIVersion: "v1alpha2"}
	runScenarios(t, CRIVersion, map[string]scenario{
		"v1":                 {Config{}, onSystemd, nil, Pass, "v1"},
		"an unknown kubelet": {Config{}, old, nil, Warn, "1.26"},
		"an old kubelet":     {Config{KubeletVersion: "v1.25.16"}, old, nil, Warn, "1.26"},
		"a new kubelet":      {Config{KubeletVersion: "1.26"}, old, nil, Fail, "the kubelet is 1.26"},
		"a kind node":        {Config{}, old, files{"/kind/version": "v1.34.0-rc.1\n"}, Fail, "the kubelet is 1.34"},
		"an old crictl":      {Config{KubeletVersion: "1.34"}, throughOldCrictl(onSystemd), nil, Unknown, "upgrade crictl"},
		"Docker":             {Config{}, facts{Name: "docker"}, nil, Unknown, "CRI socket"},
	})
}

func TestCgroupLeak(t *testing.T) {
	runScenarios(t, CgroupLeak, map[string]scenario{
		"healthy":     {Config{}, onSystemd, nil, Pass, "230 cgroups"},
		"many on v1":  {Config{}, onSystemd, files{"/proc/cgroups": "memory\t4\t22000\t1\n"}, Warn, "22000 cgroups"},
		"many on v2":  {Config{}, onSystemd, files{"/sys/fs/cgroup/cgroup.stat": "nr_descendants 65534\nnr_dying_descendants 0\n"}, Warn, "65535 cgroups"},
		"dying":       {Config{}, onSystemd, files{"/sys/fs/cgroup/cgroup.stat": "nr_descendants 9\nnr_dying_descendants 5000\n"}, Warn, "5000 dying"},
		"a big cache": {Config{}, onSystemd, files{"/proc/slabinfo": "kernfs_node_cache 41943040 41943040 128 32 1\n"}, Warn, "5120 MiB"},
		"not root":    {Config{}, onSystemd, files{"/proc/slabinfo": "forbidden"}, Unknown, "as root"},
	})
}

// FuzzNodeFiles gives every parser of a node's files the same text.
func FuzzNodeFiles(f *testing.F) {
	for _, content := range healthy {
		f.Add(content)
	}
	f.Add(kubeadmDropIn)
	f.Add("cgroupDriver: systemd\nfeatureGates: {KubeletCgroupDriverFromCRI: false}\n")
	f.Add(systemdConfig)
	f.Fuzz(func(t *testing.T, content string) {
		for _, path := range []string{
			configYAML, flagsEnv, dropIn, "/etc/cni/net.d/10.conf", "/proc/7/mountinfo", "/proc/7/status", "/proc/cgroups", "/proc/slabinfo",
			"/sys/fs/cgroup/cgroup.stat", "/kind/version", environ, "/proc/7/cmdline",
		} {
			for _, runtime := range []facts{onSystemd, containerd("1.7.27", content)} {
				for _, finding := range run(Config{}, runtime, nodeWith(t, files{path: content})) {
					if finding.Message == "" || finding.Result == Fail && finding.Check != CgroupDriver && finding.Check != OCIRuntime {
						t.Errorf("%s gives %+v", path, finding)
					}
				}
			}
		}
	})
}
