package checks

import (
	"slices"
	"strings"
	"testing"

	"testing/fstest"

	"github.com/runtimewait/runtimewait/internal/criconfig"
)

const (
	daemonRoot = "/proc/7/root"
	runcFile   = daemonRoot + "/usr/sbin/runc"
	shimFile   = daemonRoot + "/usr/bin/containerd-shim-runc-v2"
	environ    = "/proc/7/environ"
	// program is the content of an executable file, and emptyProgram stands for one of no size.
	program, emptyProgram = "\x7fELF", "empty and executable"
)

func TestOCIRuntime(t *testing.T) {
	withHandler := func(fields string) facts {
		return containerd("1.7.27", `{"containerd": {"defaultRuntimeName": "mine", "runtimes": {"mine": {`+fields+`}}}}`)
	}
	const runc = `"runtimeType": "io.containerd.runc.v2"`
	binaryName := func(name string) facts { return withHandler(runc + `, "options": {"BinaryName": "` + name + `"}`) }
	changed := func(changes files, want Result, words string) scenario {
		return scenario{Config{}, onSystemd, changes, want, words}
	}
	oldWithPath := withHandler(runc + `, "runtimePath": "/srv/shim"`)
	oldWithPath.Version = "1.6.20"
	noProcess := onSystemd
	noProcess.PID = 0
	const config = daemonRoot + "/etc/containerd/config.toml"
	runScenarios(t, OCIRuntime, map[string]scenario{
		"healthy":                         changed(nil, Pass, "the shim is /usr/bin/containerd-shim-runc-v2; the OCI runtime is /usr/sbin/runc"),
		"no runc":                         changed(files{runcFile: "absent"}, Fail, "runc is not in containerd's PATH; install runc"),
		"an empty runc":                   changed(files{runcFile: emptyProgram, daemonRoot + "/usr/bin/runc": program}, Fail, "/usr/sbin/runc is an empty file"),
		"runc is not executable":          changed(files{runcFile: "text"}, Fail, "/usr/sbin/runc is not an executable file"),
		"runc is a directory":             changed(files{runcFile: "absent", runcFile + "/x": ""}, Fail, "not an executable file"),
		"a later runc is executable":      changed(files{runcFile: "text", daemonRoot + "/usr/bin/runc": program}, Pass, "/usr/bin/runc"),
		"runc outside the daemon's root":  changed(files{runcFile: "absent", "/usr/sbin/runc": program}, Fail, "install runc"),
		"an absolute link":                changed(files{runcFile: "-> /srv/runc", daemonRoot + "/srv/runc": program}, Pass, "/usr/sbin/runc"),
		"a dangling link":                 changed(files{runcFile: "-> /srv/runc", "/srv/runc": program}, Fail, "install runc"),
		"runc in the opt directory":       changed(files{runcFile: "absent", daemonRoot + "/opt/containerd/bin/runc": program}, Pass, "/opt/containerd/bin/runc"),
		"runc beside the daemon":          changed(files{runcFile: "absent", "/proc/7/exe": "-> /srv/containerd", daemonRoot + "/srv/runc": program}, Fail, "install runc"),
		"no shim":                         changed(files{shimFile: "absent"}, Fail, "install containerd-shim-runc-v2"),
		"a shim beside the daemon":        changed(files{shimFile: "absent", "/proc/7/exe": "-> /srv/containerd (deleted)", daemonRoot + "/srv/containerd-shim-runc-v2": program}, Pass, "/srv/"),
		"a shim in the working directory": changed(files{shimFile: "absent", daemonRoot + "/containerd-shim-runc-v2": program}, Pass, "is /containerd-shim"),

		"no type":                    {Config{}, withHandler(`"runtimeType": ""`), nil, Fail, "runtimes.mine table"},
		"a type that is no name":     {Config{}, withHandler(`"runtimeType": "runc"`), nil, Fail, "neither a name"},
		"another type":               {Config{}, withHandler(`"runtimeType": "io.containerd.runsc.v1"`), nil, Fail, "install containerd-shim-runsc-v1"},
		"another type needs no runc": {Config{}, withHandler(`"runtimeType": "io.containerd.kata.v2"`), files{runcFile: "absent", daemonRoot + "/usr/bin/containerd-shim-kata-v2": program}, Pass, "kata"},
		"runtime_path":               {Config{}, withHandler(runc + `, "runtimePath": "/srv/shim"`), files{daemonRoot + "/srv/shim": program}, Pass, "the shim is /srv/shim"},
		"a missing runtime_path":     {Config{}, withHandler(runc + `, "runtimePath": "/srv/shim"`), nil, Fail, "/srv/shim does not exist"},
		"BinaryName":                 {Config{}, binaryName("crun"), nil, Fail, "install crun"},
		"an absolute BinaryName":     {Config{}, binaryName("/srv/crun"), files{runcFile: "absent", daemonRoot + "/srv/crun": program}, Pass, "/srv/crun"},
		"an old crictl":              {Config{}, throughOldCrictl(onSystemd), files{runcFile: "absent"}, Fail, "install runc"},
		"the default opt directory":  changed(files{runcFile: "absent", config: "[plugins.'io.containerd.internal.v1.opt']\npath = '/opt/containerd'"}, Fail, "install runc"),

		"a relative BinaryName": {Config{}, binaryName("bin/crun"), nil, Unknown, "relative path"},
		"runtime_path on 1.6":   {Config{}, oldWithPath, files{shimFile: "absent", daemonRoot + "/srv/shim": program}, Unknown, "may ignore runtime_path"},
		"hidden options":        {Config{}, containerd("1.4.13", systemdConfig), files{runcFile: "absent"}, Unknown, "does not show"},
		"the legacy runtime":    {Config{}, withHandler(`"runtimeType": "` + criconfig.LegacyRuntime + `"`), nil, Unknown, "which programs"},
		"an external sandboxer": {Config{}, withHandler(`"runtimeType": "io.containerd.vmm.v1", "sandboxer": "vmm"`), nil, Unknown, "which programs"},
		"CRI-O":                 {Config{}, facts{Name: "cri-o", CRIVersion: "v1", PID: 7}, nil, Unknown, "does not name"},
		"Docker":                {Config{}, facts{Name: "docker", CgroupDriver: "systemd", PID: 7}, nil, Unknown, "not probed over CRI"},
		"an unknown process":    {Config{}, noProcess, nil, Unknown, "not found"},
		"another process":       changed(files{"/proc/7/status": "Name:\tk3s-server\n"}, Unknown, "k3s-server"),
		"not root":              changed(files{environ: "forbidden"}, Unknown, "as root"),
		"an unreadable runc":    changed(files{runcFile: "forbidden"}, Unknown, "as root"),
		"a very long PATH":      changed(files{environ: "PATH=" + strings.Repeat("/a:", maxEntries) + "/b"}, Unknown, "than the limit"),
		"no PATH":               changed(files{environ: "TOKEN=hunter2\x00"}, Unknown, "PATH is unset"),
		"an unknown binary":     changed(files{shimFile: "absent", "/proc/7/exe": "absent"}, Unknown, "/proc/7/exe"),
		"a PATH for the shims":  changed(files{runcFile: "absent", config: `env = ["PATH=/hunter2"]`}, Unknown, "may change containerd's PATH"),
		"another opt directory": changed(files{
			runcFile: "absent", "/proc/7/cmdline": strings.Join([]string{"containerd", "-c", "/c.toml"}, "\x00"),
			daemonRoot + "/c.toml": "[plugins.'io.containerd.internal.v1.opt']\npath = '/hunter2'",
		}, Unknown, "/c.toml may change"),
	})
}

func TestAProgramOfUnknownModeDoesNotFail(t *testing.T) {
	node := nodeWith(t, nil).Files.(strictFS)
	node.MapFS[runcFile[1:]] = &fstest.MapFile{}
	findings := run(Config{}, onSystemd, Evidence{Files: node})
	if f := findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Check == OCIRuntime })]; f.Result != Unknown {
		t.Errorf("want unknown, got %+v", f)
	}
}

func TestCRIOsDefaultHandler(t *testing.T) {
	crio := func(handler string) facts {
		config := `{"crio": {"DefaultRuntime": "crun", "Runtimes": {"runc": {"RuntimePath": "/absent"}, "crun": {` + handler + `}}}}`
		return facts{Name: "cri-o", Version: "1.33.0", CRIVersion: "v1", PID: 7, Info: map[string]string{"config": config}}
	}
	usual := crio(`"RuntimePath": "/srv/crun", "MonitorPath": "/srv/conmon"`)
	const crun, conmon = daemonRoot + "/srv/crun", daemonRoot + "/srv/conmon"
	runScenarios(t, OCIRuntime, map[string]scenario{
		"both programs": {Config{}, usual, files{crun: program, conmon: program}, Pass, "the OCI runtime is /srv/crun; the monitor is /srv/conmon"},
		"no runtime":    {Config{}, usual, files{conmon: program}, Fail, "install /srv/crun, or correct the default handler in CRI-O's config"},
		"no monitor":    {Config{}, usual, files{crun: program}, Fail, "the monitor /srv/conmon does not exist"},
		"no path":       {Config{}, crio(""), nil, Unknown, `default handler "crun"`},
	})
}
