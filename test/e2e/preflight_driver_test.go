package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/test/lab"
)

// pretendSystemdRuns makes the directory by which programs tell that it does. The tests' /run is their own.
func pretendSystemdRuns(t *testing.T) {
	lab.Must(t, os.MkdirAll("/run/systemd/system", 0o755))
	t.Cleanup(func() { os.RemoveAll("/run/systemd") })
}

// onCgroupV1 returns v1 on a cgroup v1 or hybrid machine, and v2 on any other.
func onCgroupV1(t *testing.T, v1, v2 preflight.Result) preflight.Result {
	if lab.Run(t, "stat", "--file-system", "--format=%T", "/sys/fs/cgroup") == "cgroup2fs" {
		return v2
	}
	return v1
}

func TestCgroupDriverMismatch(t *testing.T) {
	docker := lab.Dockerd(t).Start()
	image := lab.Dir(t) + "/image.tar"
	docker.ImportBusybox()
	lab.Run(t, docker.Docker("save", "--output", image, "localhost/busybox:latest")...)
	lab.WriteFile(t, "/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\r\ncgroupDriver: \"cgroupfs\" # as on the old nodes\r\n")
	defer os.RemoveAll("/var/lib/kubelet")

	forEachContainerd(t, func(t *testing.T, release string) {
		configure := func(systemdCgroup bool) string {
			return fmt.Sprintf(`%s
sandbox_image = "localhost/busybox:latest"
restrict_oom_score_adj = true
disable_apparmor = true
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = %t`, criTable, systemdCgroup)
		}
		d := lab.Containerd(t, release, configure(true))
		if release == lab.Containerd2 {
			t.Setenv("PATH", lab.Cached("containerd2")+":"+os.Getenv("PATH"))
		}
		d.Start()
		lab.Run(t, "ctr", "--address", d.Socket, "--namespace", "k8s.io", "images", "import", image)
		// A kubelet on cgroupfs asks for such a parent.
		lab.WriteFile(t, d.Dir+"/pod.json", `{"metadata": {"name": "pod", "namespace": "default", "uid": "1"},
			"linux": {"cgroup_parent": "`+lab.Cgroup()+`/kubepods/pod1", "security_context": {"namespace_options": {"network": 2}}}}`)
		runPod := d.Crictl("--timeout", "1m", "runp", d.Dir+"/pod.json")
		config := preflight.Config{KubeletVersion: "1.30"}

		exits(t, 1, runPod, "slice:prefix:name")
		finds(t, d.Endpoint(), preflight.Config{CgroupDriver: "systemd"}, nil, preflight.CgroupDriver, preflight.Fail, "systemd is not running")
		pretendSystemdRuns(t)
		finds(t, d.Endpoint(), config, nil, preflight.CgroupDriver, preflight.Fail,
			"uses systemd", "uses cgroupfs (cgroupDriver in /var/lib/kubelet/config.yaml)", "set SystemdCgroup = false")
		exits(t, 3, command("--preflight", "--kubelet-version", "1.30", d.Socket, "--", "echo", "ran"), "failed the cgroup-driver check")
		followed := map[string]preflight.Result{lab.Containerd1: preflight.Fail, lab.Containerd2: preflight.Pass}
		finds(t, d.Endpoint(), preflight.Config{KubeletVersion: "1.34"}, nil, preflight.CgroupDriver, followed[release])

		lab.Must(t, os.RemoveAll("/run/systemd"))
		d.Stop(syscall.SIGTERM)
		d.Configure(configure(false))
		d.Start()
		exits(t, 0, runPod)
		lab.Run(t, d.Crictl("--timeout", "1m", "rmp", "--all", "--force")...)
		finds(t, d.Endpoint(), config, nil, preflight.CgroupDriver, preflight.Pass)
	})
}

func TestContainerdOnCgroupfs(t *testing.T) {
	const check = preflight.CgroupDriver
	pretendSystemdRuns(t)
	d := lab.Containerd(t, lab.Containerd1, "")
	lab.WriteFile(t, d.Dir+"/config.toml", fmt.Sprintf(`root = %q
state = %q
[grpc]
address = %q
%s
containerd.runtimes.runc.options.SystemdCgroup = true`, d.Dir+"/root", d.Dir+"/state", d.Socket, criTable))
	d.Start()
	finds(t, d.Endpoint(), preflight.Config{CgroupDriver: "systemd"}, nil, check, onCgroupV1(t, preflight.Warn, preflight.Fail),
		"uses cgroupfs", "unsupported, and restarts pods on cgroup v2", "ignored unless the file has version = 2")

	finds(t, d.Endpoint(), preflight.Config{}, nil, check, preflight.Unknown, "no config yet")
	lab.WriteFile(t, "/run/systemd/system/kubelet.service.d/10-kubeadm.conf",
		"[Service]\nExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS\n")
	finds(t, d.Endpoint(), preflight.Config{}, nil, check, preflight.Warn, "kubeadm will choose systemd")
}

func TestRuntimeConfigFromAnotherHandler(t *testing.T) {
	pretendSystemdRuns(t)
	configure := func(options string) string {
		return criTable + `
containerd.default_runtime_name = "mine"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
containerd.runtimes.mine.runtime_type = "io.containerd.runc.v2"
` + options
	}
	kubelet := preflight.Config{CgroupDriver: "systemd", KubeletVersion: "1.34"}
	d := lab.Containerd(t, lab.Containerd2, configure("")).Start()
	finds(t, d.Endpoint(), kubelet, nil, preflight.CgroupDriver, preflight.Fail, "uses cgroupfs (runtimes.mine.options", "RuntimeConfig says systemd")

	d.Stop(syscall.SIGTERM)
	d.Configure(configure("containerd.runtimes.mine.options.SystemdCgroup = true"))
	finds(t, d.Start().Endpoint(), kubelet, nil, preflight.CgroupDriver, preflight.Pass)
}
