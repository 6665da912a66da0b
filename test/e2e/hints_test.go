package e2e

import (
	"os"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestHintForTheInotifyLimit(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.Containerd(t, release, "")
		d.Argv = lab.WithoutInotify(d.Argv...)
		givesUp(t, d.Start().Endpoint(), nil, readiness.ReasonCRIPluginFailed, "too many open files", "fs.inotify.max_user_instances")
	})
}

func TestASnapshottersOwnErrorIsQuoted(t *testing.T) {
	for release, c := range map[string]struct{ config, ownError string }{
		lab.Containerd1: {criTable + "\ncontainerd.snapshotter = \"btrfs\"", "must be a btrfs filesystem"},
		lab.Containerd2: {"[plugins.\"io.containerd.cri.v1.images\"]\nsnapshotter = \"devmapper\"", "devmapper not configured"},
	} {
		givesUp(t, lab.Containerd(t, release, c.config).Start().Endpoint(), nil, readiness.ReasonCRIPluginFailed, "failed to find snapshotter", c.ownError)
	}
}

func TestHintForACNIConfigThatDoesNotLoad(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		confDir := lab.Dir(t)
		d := lab.Containerd(t, release, criTable+"\ncni.conf_dir = \""+confDir+`"`).Start()
		exits(t, 1, command("--once", "--network-ready", d.Socket), "no network config found", "install a CNI plugin")
		w := startWait(t, d.Endpoint(), readiness.WithNetworkReady())
		lab.WriteFile(t, confDir+"/10.conflist", `{"cniVersion": "0.4.0", "name": "pods", "plugins": []}`)
		w.reaches(readiness.ReasonNetworkNotReady, "last CNI load status", "no plugins in list")
		lab.Contains(t, w.latest().Hint, "correct that CNI config", "restart")
	})
}

func TestHintsForOtherSockets(t *testing.T) {
	exits(t, 1, command("--once", "tcp://localhost:2375"), "ConnectionRefused", "tcp://localhost:2376", "TLS")
	exits(t, 1, command("--once", "/run/podman/podman.sock"), "start Podman")
	exits(t, 1, command("--once", "/run/k3s/containerd/containerd.sock"), "start k3s")

	containerd := lab.Containerd(t, lab.Containerd1, "")
	containerd.Socket = containerdSocket
	defer os.RemoveAll("/run/containerd")
	containerd.Configure(disableCRI)
	containerd.Start()
	exits(t, 1, command("--api", "cri", "--fail-fast", "0"), "disabled_plugins")
}
