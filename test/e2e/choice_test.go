package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// pullImages is a kubeadm command that finds and asks the runtime as init does. The pull itself stays on the lab's loopback, and fails.
func pullImages(flags ...string) []string {
	kubeadm := []string{lab.Cached("kubernetes/env/bin/kubeadm"), "config", "images", "pull", "--kubernetes-version", "v1.34.3", "--image-repository", "localhost:1"}
	return append(kubeadm, flags...)
}

const reachedThePull = "failed to pull image"

func before(next []string, flags ...string) []string {
	return slices.Concat(command(flags...), []string{"--"}, next)
}

func TestSeveralOfKubeadmsSockets(t *testing.T) {
	linkSocket(t, lab.Containerd(t, lab.Containerd1, disableCRI).Start(), defaultCRISocket)
	second := lab.Containerd(t, lab.Containerd2, "").Start()
	linkSocket(t, second, "/run/cri-dockerd.sock")
	exits(t, 1, pullImages(), "found multiple CRI endpoints")
	exits(t, 1, before(pullImages(), "--fail-fast", "0"), "SeveralRuntimes", defaultCRISocket, "/run/cri-dockerd.sock", "--cri-socket")
	exits(t, 1, before(pullImages("--cri-socket", "unix:///run/cri-dockerd.sock")), reachedThePull)

	lab.StartSSHD(t)
	config := readiness.WithKubeadmConfig([]byte("apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n"))
	givesUp(t, "ssh://admin@alias?sudo", options(config), readiness.ReasonSeveralRuntimes, defaultCRISocket, "/run/cri-dockerd.sock")
	lab.Must(t, os.Remove(defaultCRISocket))
	lab.Must(t, readiness.WaitForRuntime(lab.Context(t), "ssh://admin@alias?sudo", config))
}

const offlineInit = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {criSocket: %q, imagePullPolicy: Never}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
`

func TestKubeadmWaitsForAnswersThatComeInItsTime(t *testing.T) {
	dir := lab.Dir(t)
	lab.WriteFile(t, dir+"/net.d/10.conflist", `{"cniVersion": "1.1.0", "name": "pods", "plugins": [{"type": "slow"}]}`)
	lab.WriteFile(t, dir+"/bin/slow", "#!/bin/sh\n[ $CNI_COMMAND != STATUS ] || [ ! -e "+dir+"/busy ] || sleep 3\n")
	lab.Must(t, os.Chmod(dir+"/bin/slow", 0o755))
	d := lab.Containerd(t, lab.Containerd2, fmt.Sprintf("%s\ncni.conf_dir = %q\ncni.bin_dir = %q", criTable, dir+"/net.d", dir+"/bin")).Start()
	lab.WriteFile(t, dir+"/busy", "")
	lab.WriteFile(t, dir+"/kubeadm.yaml", fmt.Sprintf(offlineInit, d.Endpoint()))
	kubeadm := []string{lab.Cached("kubernetes/env/bin/kubeadm"), "init", "phase", "preflight", "--config", dir + "/kubeadm.yaml", "--ignore-preflight-errors=all"}

	const complaint = "[WARNING CRI]"
	exits(t, 0, kubeadm, complaint, "DeadlineExceeded")
	exits(t, 0, command(d.Endpoint()))
	exits(t, 1, before(kubeadm, "--once"), "not within the 2s that kubeadm allows")
	ends := startCommand(t, before(kubeadm)...)
	time.Sleep(6 * time.Second)
	lab.Must(t, os.Remove(dir+"/busy"))
	if output, code := ends(); code != 0 || strings.Contains(output, complaint) {
		t.Errorf("kubeadm exited with %d:\n%s", code, output)
	}
}

// serveNoSuchHost makes the lab's name server say, after a delay, that no name exists.
func serveNoSuchHost(t *testing.T, delay time.Duration) {
	server, err := net.ListenPacket("udp", "127.0.0.1:53")
	lab.Must(t, err)
	t.Cleanup(func() { server.Close() })
	lab.WriteFile(t, "/etc/resolv.conf", "nameserver 127.0.0.1\n")
	go func() {
		query := make([]byte, 1500)
		for {
			n, client, err := server.ReadFrom(query)
			var message dnsmessage.Message
			if err != nil || message.Unpack(query[:n]) != nil {
				return
			}
			message.Response = true
			message.RCode = dnsmessage.RCodeNameError
			answer, _ := message.Pack() // it has just been unpacked
			time.AfterFunc(delay, func() { _, _ = server.WriteTo(answer, client) })
		}
	}()
}

func TestADaemonThatAnswersAndThenDiesIsNotReady(t *testing.T) {
	serveNoSuchHost(t, 30*time.Millisecond)
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.Containerd(t, release, criTable+"\nstream_server_address = \"nowhere.invalid\"")
		log := d.Dir + "/loop.log"
		d.Argv = append([]string{"sh", "-c", `while :; do "$@" >>"$0" 2>&1; sleep 0.3; done`, log}, d.Argv...)
		// The wait begins at a dead daemon's socket, since a first death is beyond it.
		lab.Must(t, os.MkdirAll(filepath.Dir(d.Socket), 0o755))
		stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: d.Socket})
		lab.Must(t, err)
		stale.SetUnlinkOnClose(false)
		stale.Close()
		w := startWait(t, d.Endpoint(), readiness.WithLogFile(log))
		w.reaches(readiness.ReasonConnectionRefused)
		d.Launch()

		lab.Eventually(t, func() string {
			s := w.latest()
			if s.Ready {
				t.Fatalf("it is ready after %d restarts", s.Restarts)
			}
			if s.Restarts < 5 || !strings.Contains(s.Message, "no such host") {
				return fmt.Sprintf("after %d restarts: %s", s.Restarts, s.Message)
			}
			return ""
		})
	})
}

func TestANodesCrictlConfigIsFollowed(t *testing.T) {
	lab.StartSSHD(t)
	linkSocket(t, lab.Containerd(t, lab.Containerd1, "").Start(), defaultCRISocket)
	withoutCRI := lab.Containerd(t, lab.Containerd1, disableCRI).Start()
	late := lab.Containerd(t, lab.Containerd2, "")
	lab.WriteFile(t, "/etc/crictl.yaml", "runtime-endpoint: "+withoutCRI.Endpoint())
	w := startWait(t, "ssh://admin@alias?sudo")
	w.reaches(readiness.ReasonCRIDisabled, withoutCRI.Socket, "/etc/crictl.yaml")

	lab.WriteFile(t, "/etc/crictl.new", "runtime-endpoint: "+late.Endpoint())
	lab.Must(t, os.Rename("/etc/crictl.new", "/etc/crictl.yaml"))
	w.reaches(readiness.ReasonSocketMissing, late.Socket)
	late.Launch()
	lab.Contains(t, w.endsReady().Version, lab.Containerd2)

	lab.Must(t, os.Chmod("/etc/crictl.yaml", 0o600))
	exits(t, 1, command("--once", "ssh://admin@alias"), "passed over: /etc/crictl.yaml: permission denied")
}

func TestAFileThatTheCallerMayNotReadIsPassedOver(t *testing.T) {
	lab.WriteFile(t, "/etc/crictl.yaml", "runtime-endpoint: unix:///run/crio/crio.sock\n")
	lab.Must(t, os.Chmod("/etc/crictl.yaml", 0o600))
	asNobody := append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, command("--once")...)
	exits(t, 1, asNobody, "SocketMissing", "passed over: open /etc/crictl.yaml: permission denied")

	dockerd := lab.Dockerd(t, "--host", "unix:///var/run/docker.sock", "--group", "nogroup").Start()
	exits(t, 0, asNobody, "Ready: docker")
	t.Setenv("DOCKER_HOST", "unix:///run/docker.sock")
	exits(t, 0, asNobody, "from DOCKER_HOST")
	dockerd.Stop(syscall.SIGTERM)
}
