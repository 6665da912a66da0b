package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestMountPropagation(t *testing.T) {
	const check = preflight.MountPropagation
	d := lab.Dockerd(t)
	dir := lab.Dir(t)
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
	inNode := node.Exec(command("-v", "--preflight", "--shared-mount", "/var/lib/kubelet", "/run/docker.sock")...)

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
