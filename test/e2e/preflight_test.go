package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// finds checks one finding of a preflight, and that the error agrees with the report.
func finds(t *testing.T, endpoint string, config preflight.Config, opts []readiness.Option, check preflight.Check, want preflight.Result, words ...string) {
	t.Helper()
	report, err := readiness.Preflight(lab.Context(t), endpoint, config, opts...)
	anyFailed := slices.ContainsFunc(report.Findings, func(f preflight.Finding) bool { return f.Result == preflight.Fail })
	if failure := new(readiness.Error); anyFailed != errors.As(err, &failure) || anyFailed && failure.Status.Reason != readiness.ReasonPreflightFailed {
		t.Fatalf("the error %v does not fit the report %+v", err, report)
	}
	found := report.Findings[slices.IndexFunc(report.Findings, func(f preflight.Finding) bool { return f.Check == check })]
	if t.Logf("%+v", found); found.Result != want {
		t.Errorf("the result is not %s", want)
	}
	lab.Contains(t, found.Message+"; "+found.Hint, words...)
}

func TestCgroupDriverMismatch(t *testing.T) {
	docker, image := lab.Dockerd(t).Start(), lab.Dir(t)+"/image.tar"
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
		runPod, config := d.Crictl("--timeout", "1m", "runp", d.Dir+"/pod.json"), preflight.Config{KubeletVersion: "1.30"}

		exits(t, 1, runPod, "slice:prefix:name")
		finds(t, d.Endpoint(), config, nil, preflight.CgroupDriver, preflight.Fail,
			"uses systemd", "uses cgroupfs (cgroupDriver in /var/lib/kubelet/config.yaml)", "set SystemdCgroup = false")
		exits(t, 3, command("--preflight", "--kubelet-version", "1.30", d.Socket, "--", "echo", "ran"), "cgroup-driver      fail")
		followed := map[string]preflight.Result{lab.Containerd1: preflight.Fail, lab.Containerd2: preflight.Pass}
		finds(t, d.Endpoint(), preflight.Config{KubeletVersion: "1.34"}, nil, preflight.CgroupDriver, followed[release])

		d.Stop(syscall.SIGTERM)
		d.Configure(configure(false))
		d.Start()
		exits(t, 0, runPod)
		lab.Run(t, d.Crictl("--timeout", "1m", "rmp", "--all", "--force")...)
		finds(t, d.Endpoint(), config, nil, preflight.CgroupDriver, preflight.Pass)
	})
}

func TestMountPropagation(t *testing.T) {
	const check = preflight.MountPropagation
	d, dir := lab.Dockerd(t), lab.Dir(t)
	lab.Must(t, os.Symlink(dir, dir+"/link"))
	shared, slave := preflight.Config{SharedMounts: []string{dir + "/link/not/yet"}}, preflight.Config{SlaveMounts: []string{dir}}
	mount := func(mode string) []string {
		return d.Docker("run", "--rm", "--network", "none", "--volume", dir+":/x:"+mode, "localhost/busybox", "sleep", "0")
	}

	d.Start().ImportBusybox()
	exits(t, 125, mount("rshared"), "is not a shared mount")
	exits(t, 125, mount("rslave"), "is not a shared or slave mount")
	finds(t, d.Endpoint(), preflight.Config{}, nil, check, preflight.Warn)
	finds(t, d.Endpoint(), shared, nil, check, preflight.Fail, "is mounted on /var/lib", "mount --make-rshared /")
	finds(t, d.Endpoint(), slave, nil, check, preflight.Fail, "not a shared or slave mount", "mount --make-rshared /")

	lab.Run(t, "mount", "--make-rshared", "/")
	defer lab.Run(t, "mount", "--make-rprivate", "/")
	exits(t, 0, mount("rshared"))
	exits(t, 0, mount("rslave"))
	finds(t, d.Endpoint(), shared, nil, check, preflight.Pass)
	finds(t, d.Endpoint(), slave, nil, check, preflight.Pass)

	// The caller's mounts are now shared, and the daemon's are not.
	d.Stop(syscall.SIGTERM)
	d.Argv = append([]string{"unshare", "--mount", "--propagation", "slave"}, d.Argv...)
	d.Start()
	exits(t, 125, mount("rshared"), "is not a shared mount")
	finds(t, d.Endpoint(), shared, nil, check, preflight.Fail, "/proc/"+strconv.Itoa(d.PID())+"/mountinfo", "MountFlags=shared")
	exits(t, 0, mount("rslave"))
	finds(t, d.Endpoint(), slave, nil, check, preflight.Warn, "/ is mounted on /")
}

func testSocketActivatedDockerd(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t, "--volume", "/usr:/host:ro")
	node.Put("/etc/systemd/system/docker.socket", "[Socket]\nListenStream=/run/docker.sock\n", 0)
	node.Put("/etc/systemd/system/docker.service", `[Service]
Type=notify
MountFlags=slave
ExecStart=/host/sbin/dockerd -H fd:// --containerd /run/containerd/containerd.sock --bridge none --iptables=false --ip-forward=false \
	--oom-score-adjust 0 --storage-driver vfs
`, 0)
	lab.Run(t, "docker", "cp", lab.Shared()+"/bin/runtimewait", node.Name+":/usr/local/bin")
	lab.Run(t, command(node.Start().Endpoint())...)
	node.Sh("cp /host/bin/docker /usr/bin; systemctl start docker.socket; mkdir -p /var/lib/kubelet /tmp/image/bin; cp /host/bin/busybox /tmp/image/bin/true")

	// This node's cgroups let no container start. dockerd tests the mount before it gets to them.
	const refusal = "/var/lib/kubelet is mounted on /var but it is not a shared mount"
	startKubelet := func() string {
		return node.Sh("tar -C /tmp/image -c . | docker import - kubelet; docker run --rm --network none -v /var/lib/kubelet:/x:rshared kubelet true || true")
	}
	config := preflight.Config{SharedMounts: []string{"/var/lib/kubelet"}}
	inNode := node.Exec(command("--preflight", "--shared-mount", "/var/lib/kubelet", "/run/docker.sock")...)

	exits(t, 3, inNode, "mount-propagation  fail", "MountFlags=shared")
	finds(t, node.Endpoint()+"/run/docker.sock", config, nil, preflight.MountPropagation, preflight.Fail, "MountFlags=shared")
	finds(t, "/run/docker.sock", config, options(dockerExec(node)), preflight.MountPropagation, preflight.Fail, "MountFlags=shared")
	lab.Contains(t, startKubelet(), refusal)

	node.Sh("sed -i s/=slave/=shared/ /etc/systemd/system/docker.service; systemctl daemon-reload; systemctl stop docker")
	exits(t, 0, inNode, "mount-propagation  pass")
	finds(t, node.Endpoint()+"/run/docker.sock", config, nil, preflight.MountPropagation, preflight.Pass)
	if output := startKubelet(); strings.Contains(output, "shared mount") {
		t.Errorf("dockerd still refuses: %s", output)
	} else {
		t.Log(output)
	}
}

func testPreflightOnNode(t *testing.T, engine *lab.Engine) {
	// This machine's own files must not count.
	lab.WriteFile(t, "/var/lib/kubelet/config.yaml", "cgroupDriver: cgroupfs\n")
	defer os.RemoveAll("/var/lib/kubelet")
	node := engine.Create(t).Start()
	exits(t, 0, command("--preflight", node.Endpoint()), "the kubelet has no config yet")

	for endpoint, opts := range map[string][]readiness.Option{node.Endpoint(): nil, "auto": {dockerExec(node)}} {
		node.Sh("rm -rf /var/lib/kubelet /etc/cni/net.d/*")
		report, err := readiness.Preflight(lab.Context(t), endpoint, preflight.Config{CgroupDriver: "systemd"}, opts...)
		lab.Must(t, err)
		for _, f := range report.Findings {
			// The cgroup counts are of the machine under the node, whose kernel may hide its slab caches.
			if t.Logf("%+v", f); f.Result != preflight.Pass && (f.Check != preflight.CgroupLeak || f.Result != preflight.Unknown) {
				t.Errorf("%s of a healthy node is %s", f.Check, f.Result)
			}
		}
		node.Sh(`mkdir /var/lib/kubelet; echo "cgroupDriver: systemd" >/var/lib/kubelet/config.yaml
			echo 'KUBELET_KUBEADM_ARGS="--cgroup-driver cgroupfs"' >/var/lib/kubelet/kubeadm-flags.env`)
		finds(t, endpoint, preflight.Config{}, opts, preflight.CgroupDriver, preflight.Fail, "--cgroup-driver in /var/lib/kubelet/kubeadm-flags.env")
	}
}

func TestCNI(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		conf, bin := lab.Dir(t), lab.Dir(t)
		d := lab.Containerd(t, release, fmt.Sprintf("%s\ncni.conf_dir = %q\ncni.bin_dir = %q", criTable, conf, bin)).Start()
		finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.CNI, preflight.Pass, "normal before kubeadm")
		lab.WriteFile(t, conf+"/10.conflist", `{"cniVersion": "0.4.0", "name": "pods", "plugins": []}`)
		finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.CNI, preflight.Warn, "has not loaded "+conf+"/10.conflist")

		lab.WriteFile(t, conf+"/10.conflist", bridgeNetwork)
		lab.WriteFile(t, bin+"/bridge", "")
		loaded := options(readiness.WithNetworkReady())
		finds(t, d.Endpoint(), preflight.Config{}, loaded, preflight.CNI, preflight.Warn, "not in "+bin+": host-local")
		// A hostPID pod has the node's processes, but not its files.
		exits(t, 0, []string{"unshare", "--mount", "sh", "-ec", `mount -t tmpfs none "$0"; exec runtimewait --preflight "$1"`, conf, d.Socket}, "host-local")
		lab.WriteFile(t, bin+"/host-local", "")
		finds(t, d.Endpoint(), preflight.Config{}, loaded, preflight.CNI, preflight.Pass, "has loaded")
	})
}

func TestRegistryPasswordStaysSecret(t *testing.T) {
	const password = "s3cr3t-hunter2"
	d := lab.Containerd(t, lab.Containerd1, criTable+"\nregistry.configs.\"example.com\".auth = {username = \"me\", password = \""+password+`"}`).Start()
	lab.Contains(t, lab.Run(t, d.Crictl("info")...), password)
	for driver, code := range map[string]int{"systemd": 3, "cgroupfs": 0} {
		if output := exits(t, code, command("--preflight", "--verbose", "--json", "--cgroup-driver", driver, d.Socket)); strings.Contains(output, password) {
			t.Error("the output has the password")
		}
	}
}
