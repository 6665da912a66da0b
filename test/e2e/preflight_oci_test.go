package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/test/lab"
)

// TestOCIRuntime expects the check to pass exactly when containerd can start a sandbox.
func TestOCIRuntime(t *testing.T) {
	const (
		shim     = "containerd-shim-runc-v2"
		runcType = `runtime_type = "io.containerd.runc.v2"`
	)
	docker := lab.Dockerd(t).Start()
	image := lab.Dir(t) + "/image.tar"
	docker.ImportBusybox()
	lab.Run(t, docker.Docker("save", "--output", image, "localhost/busybox:latest")...)
	installed := func(program string) string {
		path, err := exec.LookPath(program)
		lab.Must(t, err)
		return path
	}

	forEachContainerd(t, func(t *testing.T, release string) {
		realShim := map[string]string{lab.Containerd1: installed(shim), lab.Containerd2: lab.Cached("containerd2/" + shim)}[release]
		// start runs a copy of containerd from dir/daemon, with only dir/bin in its PATH.
		start := func(t *testing.T, handler string) (d *lab.Daemon, expect func(preflight.Result, ...string)) {
			d = lab.Containerd(t, release, fmt.Sprintf(`%s
sandbox_image = "localhost/busybox:latest"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
%s`, criTable, handler))
			lab.Must(t, os.Mkdir(d.Dir+"/bin", 0o755))
			lab.Run(t, "install", "-D", installed(d.Argv[0]), d.Dir+"/daemon/containerd")
			d.Argv = append([]string{"env", "PATH=" + d.Dir + "/bin", d.Dir + "/daemon/containerd"}, d.Argv[1:]...)
			d.Start()
			lab.Run(t, "ctr", "--address", d.Socket, "--namespace", "k8s.io", "images", "import", image)
			pods := 0
			return d, func(want preflight.Result, words ...string) {
				t.Helper()
				finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.OCIRuntime, want, words...)
				pods++
				lab.WriteFile(t, d.Dir+"/pod.json", fmt.Sprintf(`{"metadata": {"name": "pod%d", "namespace": "default", "uid": "1"},
					"linux": {"cgroup_parent": %q, "security_context": {"namespace_options": {"network": 2}}}}`, pods, lab.Cgroup()))
				exits(t, map[preflight.Result]int{preflight.Pass: 0, preflight.Fail: 1, preflight.Unknown: 1}[want], d.Crictl("--timeout", "1m", "runp", d.Dir+"/pod.json"))
				lab.Try(d.Crictl("--timeout", "1m", "rmp", "--all", "--force")...) // a failed sandbox may need the missing program
			}
		}

		t.Run("runc", func(t *testing.T) {
			d, expect := start(t, runcType)
			runc := d.Dir + "/bin/runc"
			expect(preflight.Fail, "the shim "+shim+" is not in containerd's PATH")
			lab.Must(t, os.Symlink(realShim, d.Dir+"/daemon/"+shim))
			expect(preflight.Fail, "runc is not in containerd's PATH")
			lab.WriteFile(t, runc, "")
			expect(preflight.Fail, runc+" is not an executable file")
			lab.Must(t, os.Chmod(runc, 0o755))
			expect(preflight.Fail, runc+" is an empty file")

			lab.Must(t, os.Symlink(installed("runc"), "/opt/containerd/bin/runc"))
			defer os.Remove("/opt/containerd/bin/runc")
			expect(preflight.Pass, d.Dir+"/daemon/"+shim, "/opt/containerd/bin/runc")
		})
		t.Run("paths", func(t *testing.T) {
			binary := lab.Dir(t) + "/crun"
			_, expect := start(t, fmt.Sprintf("%s\nruntime_path = %q\noptions.BinaryName = %q", runcType, realShim, binary))
			if release == lab.Containerd1 {
				lab.Must(t, os.Symlink(installed("runc"), binary))
				expect(preflight.Unknown, "may ignore runtime_path")
				return
			}
			expect(preflight.Fail, binary+" does not exist")
			lab.Must(t, os.Symlink(installed("runc"), binary))
			expect(preflight.Pass, realShim, binary)
		})
		t.Run("another type", func(t *testing.T) {
			_, expect := start(t, `runtime_type = "io.containerd.runsc.v1"`)
			expect(preflight.Fail, "install containerd-shim-runsc-v1")
		})
		if release == lab.Containerd1 { // containerd 2 keeps the default type
			t.Run("no type", func(t *testing.T) {
				_, expect := start(t, "options.SystemdCgroup = false")
				expect(preflight.Fail, "has no runtime_type")
			})
		}
	})
}
