package lab

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// SandboxImage is the image of a PodContainerd's sandboxes. A pull of it stays on the lab's loopback, and fails.
const SandboxImage = "localhost/pause:lab"

// CRINamespace is the containerd namespace in which the CRI plugin looks for images.
const CRINamespace = "k8s.io"

// PodConfig has the settings of containerd that decide whether a sandbox starts.
type PodConfig struct {
	SandboxImage string
	// RestrictOOMScoreAdj is needed on a machine without CAP_SYS_RESOURCE.
	RestrictOOMScoreAdj bool
	// RuntimeType is the default handler's. An empty one is left out.
	RuntimeType   string
	SystemdCgroup bool
}

// WorkingPodConfig returns the settings with which a sandbox starts.
func WorkingPodConfig() PodConfig {
	return PodConfig{SandboxImage: SandboxImage, RestrictOOMScoreAdj: true, RuntimeType: "io.containerd.runc.v2"}
}

// TOML is for Daemon.Configure. It ends inside the CRI plugin's table, so more of its keys may be appended.
func (c PodConfig) TOML() string {
	config := fmt.Sprintf(`[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = %t
disable_apparmor = true
containerd.runtimes.runc.options.SystemdCgroup = %t
`, c.SandboxImage, c.RestrictOOMScoreAdj, c.SystemdCgroup)
	if c.RuntimeType != "" {
		config += fmt.Sprintf("containerd.runtimes.runc.runtime_type = %q\n", c.RuntimeType)
	}
	return config
}

// StartPodContainerd returns a running containerd that can start a host-network sandbox offline.
func StartPodContainerd(t testing.TB, release string) *Daemon {
	t.Helper()
	d := PodContainerd(t, release, WorkingPodConfig()).Start()
	d.ImportSandboxImage(CRINamespace, SandboxImage)
	return d
}

// PodContainerd returns a containerd that is not started and has no image. It finds programs only in Bin,
// which has its shim and runc. Sandboxes that are left at the end of the test are removed.
func PodContainerd(t testing.TB, release string, config PodConfig) *Daemon {
	t.Helper()
	d := Containerd(t, release, config.TOML())
	Must(t, os.Mkdir(d.Bin(), 0o755))
	// containerd also looks for a shim beside its own file, so it runs from a copy.
	Run(t, "cp", containerdProgram(release, "containerd"), d.Bin())
	d.Argv[0], d.Env = d.Bin()+"/containerd", []string{"PATH=" + d.Bin()}
	d.InstallShim(release)
	d.InstallRunc()
	t.Cleanup(func() {
		if d.process != nil {
			_ = d.process.Process.Signal(syscall.SIGCONT) // it may be paused, or have ended
			Try(d.Crictl("--timeout", "20s", "rmp", "--all", "--force")...)
		}
	})
	return d
}

// Bin is a PodContainerd's PATH. Its files are copies, which a test may remove or overwrite.
func (d *Daemon) Bin() string { return d.Dir + "/bin" }

// InstallShim puts a release's containerd-shim-runc-v2 in Bin.
func (d *Daemon) InstallShim(release string) {
	d.t.Helper()
	Run(d.t, "install", containerdProgram(release, "containerd-shim-runc-v2"), d.Bin())
}

// InstallRunc puts runc in Bin.
func (d *Daemon) InstallRunc() {
	d.t.Helper()
	Run(d.t, "install", "/usr/sbin/runc", d.Bin())
}

// SandboxImageArchive returns the path of a new archive, whose image has the given name and only sleeps.
func SandboxImageArchive(t testing.TB, name string) string {
	t.Helper()
	return SleepImageArchive(t, name, "/usr/bin/busybox", "86400")
}

// SleepImageArchive is SandboxImageArchive with a given busybox and time to sleep.
func SleepImageArchive(t testing.TB, name, busybox, seconds string) string {
	t.Helper()
	dir := Dir(t)
	Run(t, "sh", "-ec", `cd "$0"; install -D "$3" root/bin/sleep; "$1" "$2" root /bin/sleep "$4" >image.tar`,
		dir, Checkout()+"/test/runtimes/image.sh", name, busybox, seconds)
	return dir + "/image.tar"
}

// ImportSandboxImage gives a running containerd a sandbox image. In CRINamespace, it returns once CRI has noticed.
func (d *Daemon) ImportSandboxImage(namespace, name string) {
	d.t.Helper()
	d.ImportImage(namespace, name, SandboxImageArchive(d.t, name))
}

// ImportImage is ImportSandboxImage for a given archive.
func (d *Daemon) ImportImage(namespace, name, archive string) {
	d.t.Helper()
	// Unpacking is left to the first sandbox, so that the import also works where the snapshotter does not.
	Run(d.t, d.Ctr("--namespace", namespace, "images", "import", "--no-unpack", archive)...)
	if namespace != CRINamespace {
		return
	}
	Eventually(d.t, func() string {
		if output, code := Try(d.Crictl("inspecti", name)...); code != 0 {
			return "CRI does not have the image: " + output
		}
		return ""
	})
}

// PodHoldings lists what a containerd's pods take up: cgroups, mounts, processes, sandboxes, containers, snapshots, directories and logs.
func (d *Daemon) PodHoldings() []string {
	d.t.Helper()
	mounts, err := os.ReadFile("/proc/self/mounts")
	Must(d.t, err)
	processes, _ := Try("pgrep", "--list-full", "containerd-shim|runc|sleep") // it fails if there is none
	listings := []string{
		string(mounts),
		processes,
		Run(d.t, d.Crictl("--config", os.DevNull, "--timeout", "1m", "pods", "--quiet")...),
		Run(d.t, d.Ctr("--namespace", CRINamespace, "containers", "list", "--quiet")...),
		Run(d.t, d.Ctr("--namespace", CRINamespace, "snapshots", "list")...),
		Run(d.t, "find", d.Dir+"/root", d.Dir+"/state", "/var/log", "-regextype", "egrep", "-regex", `.*/(sandboxes|containers|[^/]*\.task/[^/]*)/.*|/var/log/.*|.*\.log`, "-prune", "-print"),
	}
	return append(Cgroups(), strings.Split(strings.Join(listings, "\n"), "\n")...)
}

// Ctr returns ctr's command line for this containerd.
func (d *Daemon) Ctr(args ...string) []string {
	return append([]string{"ctr", "--address", d.Socket}, args...)
}

// PodJSON is a host-network sandbox for crictl runp. With the systemd driver, cgroupParent has to be a slice.
func PodJSON(name, cgroupParent string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q, "namespace": "default", "uid": %[1]q},
	"linux": {"cgroup_parent": %q, "security_context": {"namespace_options": {"network": 2}}}}`, name, cgroupParent)
}

// RunPod returns the command line that starts a host-network sandbox and prints its ID.
func (d *Daemon) RunPod(name, cgroupParent string) []string {
	d.t.Helper()
	path := d.Dir + "/pod-" + name + ".json"
	WriteFile(d.t, path, PodJSON(name, cgroupParent))
	return d.Crictl("--timeout", "1m", "runp", path)
}

// RunPod returns the command line that starts a host-network sandbox in the node and prints its ID.
func (n *Node) RunPod(name string) []string {
	return n.Exec("sh", "-ec", `echo "$0" >/tmp/pod.json; crictl --timeout 1m runp /tmp/pod.json`, PodJSON(name, "system.slice"))
}
