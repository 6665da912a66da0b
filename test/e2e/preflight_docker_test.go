package e2e

import (
	"os"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestAKubeletNeedsCRIBesideDocker(t *testing.T) {
	const check = preflight.CRIVersion
	const wellKnown = "/run/containerd/containerd.sock"
	stock := lab.Containerd(t, lab.Containerd2, disableCRI).Start()
	withCRI := lab.Containerd(t, lab.Containerd2, "").Start()
	d := lab.Dockerd(t, "--containerd", stock.Socket).Start()
	t.Setenv("DOCKER_HOST", d.Endpoint())
	lab.Must(t, os.MkdirAll("/run/containerd", 0o755))
	lab.Must(t, os.Symlink(stock.Socket, wellKnown))
	defer os.Remove(wellKnown)
	defer os.RemoveAll("/var/lib/kubelet")
	onBothRoutes := func(want preflight.Result, words ...string) {
		t.Helper()
		for _, opts := range [][]readiness.Option{nil, {onThisMachine}} {
			finds(t, d.Endpoint(), preflight.Config{}, opts, check, want, words...)
		}
	}

	exits(t, 0, command("--preflight"))
	t.Setenv("PATH", os.Getenv("PATH")+":"+lab.Cached("kubernetes/env/bin"))
	exits(t, 3, command("--preflight"), "failed the cri-version check", "--skip cri-version")
	onBothRoutes(preflight.Fail, "a kubelet of 1.34 needs a CRI runtime", wellKnown)

	lab.WriteFile(t, "/var/lib/kubelet/config.yaml", "containerRuntimeEndpoint: "+withCRI.Endpoint())
	onBothRoutes(preflight.Unknown, withCRI.Socket)

	lab.Must(t, os.RemoveAll("/var/lib/kubelet"))
	lab.Must(t, os.Remove(wellKnown))
	lab.Must(t, os.Symlink(withCRI.Socket, wellKnown))
	onBothRoutes(preflight.Unknown, wellKnown)
}

func TestMountsOfADaemonInAUserNamespace(t *testing.T) {
	lab.Run(t, "mount", "--make-rshared", "/")
	defer lab.Run(t, "mount", "--make-rprivate", "/")
	d := lab.Containerd(t, lab.Containerd2, disableCRI)
	d.Argv = append([]string{"unshare", "--map-root-user", "--mount", "--propagation", "slave"}, d.Argv...)
	finds(t, d.Start().Endpoint(), preflight.Config{}, options(readiness.WithAPI(readiness.Containerd)),
		preflight.MountPropagation, preflight.Warn, "use a daemon that runs as root")
}
