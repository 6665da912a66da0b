package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// brokenRuntime is a containerd that reports RuntimeReady and can start no pod.
type brokenRuntime struct {
	name string
	// only is the one release that has the fault, or "".
	only string
	// start is given a working containerd that is not started. It returns the repair that the hint names.
	start func(t *testing.T, d *lab.Daemon, release string) (repair func())
	// In message, $DIR is the daemon's directory.
	message []string
	hint    string
}

func startWithImage(d *lab.Daemon) { d.Start().ImportSandboxImage(lab.CRINamespace, lab.SandboxImage) }

func restartWorking(d *lab.Daemon) {
	d.Stop(syscall.SIGTERM)
	d.Configure(lab.WorkingPodConfig().TOML())
	d.Start()
}

func misconfigured(change func(*lab.PodConfig)) func(*testing.T, *lab.Daemon, string) func() {
	return func(_ *testing.T, d *lab.Daemon, _ string) func() {
		config := lab.WorkingPodConfig()
		change(&config)
		d.Configure(config.TOML())
		startWithImage(d)
		return func() { restartWorking(d) }
	}
}

// mountOn mounts a filesystem until the test ends.
func mountOn(t *testing.T, dir string, args ...string) {
	lab.Must(t, os.MkdirAll(dir, 0o755))
	lab.Run(t, append(append([]string{"mount"}, args...), dir)...)
	t.Cleanup(func() { lab.Try("umount", "--lazy", dir) })
}

func full(subdir string) func(*testing.T, *lab.Daemon, string) func() {
	return func(t *testing.T, d *lab.Daemon, _ string) func() {
		mountOn(t, d.Dir+subdir, "-t", "tmpfs", "-o", "size=16m", "tmpfs")
		startWithImage(d)
		// The first pod creates the snapshotter's database. On a full disk that could leave it cut short for good.
		exits(t, 0, command("--once", "--test-pod", d.Endpoint()))
		exits(t, 1, []string{"cp", "/dev/zero", d.Dir + subdir + "/filler"}, "No space left")
		return func() { lab.Must(t, os.Remove(d.Dir+subdir+"/filler")) }
	}
}

func readOnly(subdir string) func(*testing.T, *lab.Daemon, string) func() {
	return func(t *testing.T, d *lab.Daemon, _ string) func() {
		startWithImage(d)
		mountOn(t, d.Dir+subdir, "-o", "bind,ro", d.Dir+subdir)
		return func() { lab.Run(t, "mount", "-o", "remount,bind,rw", d.Dir+subdir) }
	}
}

var brokenRuntimes = []brokenRuntime{
	{
		name: "runc removed", message: []string{`"runc": executable file not found`}, hint: "install runc",
		start: func(t *testing.T, d *lab.Daemon, _ string) func() {
			startWithImage(d)
			lab.Must(t, os.Remove(d.Bin()+"/runc"))
			return d.InstallRunc
		},
	},
	{
		name: "runc empty", message: []string{"$DIR/bin/runc: exec format error"}, hint: "install runc",
		start: func(t *testing.T, d *lab.Daemon, _ string) func() {
			startWithImage(d)
			lab.Must(t, os.Truncate(d.Bin()+"/runc", 0))
			return d.InstallRunc
		},
	},
	{
		name: "shim removed", message: []string{"containerd-shim-runc-v2"}, hint: "install that shim",
		start: func(t *testing.T, d *lab.Daemon, release string) func() {
			startWithImage(d)
			lab.Must(t, os.Remove(d.Bin()+"/containerd-shim-runc-v2"))
			return func() { d.InstallShim(release) }
		},
	},
	{
		name: "another shim", message: []string{"containerd-shim-runsc-v1"}, hint: "install that shim",
		start: misconfigured(func(c *lab.PodConfig) { c.RuntimeType = "io.containerd.runsc.v1" }),
	},
	{
		name: "newer shim", only: lab.Containerd1, message: []string{"you may need to restart the daemon"}, hint: "install the shim that belongs to it",
		start: func(_ *testing.T, d *lab.Daemon, _ string) func() {
			startWithImage(d)
			d.InstallShim(lab.Containerd2)
			return func() {
				d.Argv[0] = lab.Cached("containerd2/containerd")
				restartWorking(d)
			}
		},
	},
	{
		name: "no runtime type", only: lab.Containerd1, message: []string{"container.Runtime.Name must be set"}, hint: "set runtime_type",
		start: misconfigured(func(c *lab.PodConfig) { c.RuntimeType = "" }),
	},
	{
		name: "root on an overlay", message: []string{"failed to mount rootfs component", "$DIR/root", "invalid argument"}, hint: "on a volume, or change the snapshotter",
		start: func(t *testing.T, d *lab.Daemon, _ string) func() {
			mountOn(t, d.Dir+"/root", "-t", "overlay", "-o", fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", lab.Dir(t), lab.Dir(t), lab.Dir(t)), "overlay")
			startWithImage(d)
			return func() {
				d.Stop(syscall.SIGTERM)
				mountOn(t, d.Dir+"/root", "-t", "tmpfs", "tmpfs")
				startWithImage(d)
			}
		},
	},
	{name: "root full", start: full("/root"), message: []string{"$DIR/root: no space left on device"}, hint: "free space"},
	{name: "state full", start: full("/state"), message: []string{"$DIR/state: no space left on device"}, hint: "free space"},
	{name: "root read-only", start: readOnly("/root"), message: []string{"$DIR/root: read-only file system"}, hint: "read-write"},
	{name: "state read-only", start: readOnly("/state"), message: []string{"$DIR/state: read-only file system"}, hint: "read-write"},
	{
		name: "cgroups read-only", message: []string{"/sys/fs/cgroup/", "read-only file system"}, hint: "read-write",
		start: func(t *testing.T, d *lab.Daemon, _ string) func() {
			// With bind, a remount changes only the daemon's own mount namespace.
			remount := func(mode string) {
				lab.Run(t, "nsenter", "--mount", "--target", fmt.Sprint(d.PID()), "sh", "-ec",
					`for dir in $(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET); do mount -o "remount,bind,$0" "$dir"; done`, mode)
			}
			d.Argv = append([]string{"/usr/bin/unshare", "--mount"}, d.Argv...)
			startWithImage(d)
			remount("ro")
			return func() { remount("rw") }
		},
	},
	{
		name: "no systemd", message: []string{"systemd not running on this host"}, hint: "use cgroupfs on both sides",
		start: misconfigured(func(c *lab.PodConfig) { c.SystemdCgroup = true }),
	},
	{
		name: "no CAP_SYS_RESOURCE", message: []string{"can't get final child's PID from pipe"}, hint: "restrict_oom_score_adj = true",
		start: func(t *testing.T, d *lab.Daemon, release string) func() {
			d.Argv = append([]string{"/usr/bin/setpriv", "--bounding-set", "-sys_resource"}, d.Argv...)
			return misconfigured(func(c *lab.PodConfig) { c.RestrictOOMScoreAdj = false })(t, d, release)
		},
	},
}

func TestPodNamesWhyNoSandboxStarts(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		for _, broken := range brokenRuntimes {
			if broken.only != "" && broken.only != release {
				continue
			}
			t.Run(broken.name, func(t *testing.T) {
				d := lab.PodContainerd(t, release, lab.WorkingPodConfig())
				repair := broken.start(t, d, release)
				exits(t, 0, command("--api", "cri", d.Endpoint()))

				status := givesUp(t, d.Endpoint(), options(readiness.WithTestPod()), readiness.ReasonSandboxFailed).Status
				lab.Contains(t, strings.ReplaceAll(status.Message, d.Dir, "$DIR"), broken.message...)
				lab.Contains(t, status.Hint, broken.hint)
				for _, wrapping := range []string{"rpc error", "failed to create containerd", "failed to create shim", "failed to start sandbox", ": unknown"} {
					if strings.Contains(status.Message, wrapping) {
						t.Errorf("the message still has %q", wrapping)
					}
				}
				again, _ := readiness.Check(lab.Context(t), d.Endpoint(), readiness.WithTestPod())
				if again.Message != status.Message {
					t.Errorf("the next pod failed in other words: %s", again.Message)
				}
				if _, code := lab.Try(d.RunPod("by-hand", "system.slice")...); code == 0 {
					t.Error("crictl could start a sandbox")
				}

				repair()
				exits(t, 0, command("--once", "--test-pod", d.Endpoint()))
				noTestPods(t, d.Crictl())
			})
		}
	})
}

func TestPodWaitsForTheSandboxImage(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.PodContainerd(t, release, lab.WorkingPodConfig()).Start()
		absent, _ := readiness.Check(lab.Context(t), d.Endpoint(), readiness.WithTestPod())
		t.Log(absent.Message)
		lab.Contains(t, absent.Message, lab.SandboxImage, "connection refused")
		lab.Contains(t, absent.Hint, "load that image", "ctr -n k8s.io", "one that is present")

		d.ImportSandboxImage("default", lab.SandboxImage)
		d.ImportSandboxImage(lab.CRINamespace, "localhost/pause:other")
		w := startWait(t, d.Endpoint(), readiness.WithTestPod(), readiness.WithFailFast(0))
		w.reaches(readiness.ReasonSandboxImageUnavailable, absent.Message)
		d.ImportSandboxImage(lab.CRINamespace, lab.SandboxImage)
		w.endsReady()
		noTestPods(t, d.Crictl())
	})
}

// noTestPods takes the start of crictl's command line.
func noTestPods(t *testing.T, crictl []string) {
	t.Helper()
	if left := lab.Run(t, append(crictl, "pods", "--label", "runtimewait/test-pod=true")...); strings.Contains(left, "runtimewait-test-pod") {
		t.Errorf("test pods are left:\n%s", left)
	}
}
