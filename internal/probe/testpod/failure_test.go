package testpod

import (
	"io"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/text"
)

// The texts are containerd's, with these parts abbreviated.
var expandPodError = strings.NewReplacer(
	"{2.4}", `failed to start sandbox "`+strings.Repeat("8a", 32)+`": `,
	"{id}", strings.Repeat("8a", 32),
	"{shim}", "failed to create containerd task: failed to start shim: ",
	"{task}", "failed to create containerd task: failed to create shim task: ",
	"{runc}", "OCI runtime create failed: runc create failed: ",
	"{no log}", "OCI runtime create failed: unable to retrieve OCI runtime error (open /run/containerd/io.containerd.runtime.v2.task/k8s.io/8a/log.json: no such file or directory): ",
	"{unpack}", `failed to create containerd container: error unpacking image: failed to prepare extraction snapshot "extract-89421202-aU21 sha256:`+strings.Repeat("08", 32)+`": `,
	"{pull}", `failed to pull image "localhost/pause:lab": failed to pull and unpack image "localhost/pause:lab": `,
	"{cri-o}", `creating pod sandbox with name "k8s_runtimewait-test-pod_runtimewait_abcdefghijklmnopqrstuvwxyz_0": `,
	"{overlayfs}", "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs",
).Replace

func TestPodFailureTexts(t *testing.T) {
	const (
		image   = `failed to get sandbox image "localhost/pause:lab": `
		refused = `Head "https://localhost/v2/pause/manifests/lab": dial tcp 127.0.0.1:443: connect: connection refused`
		overlay = "failed to mount rootfs component (an overlay in /var/lib/containerd): invalid argument"
		noShim  = `runtime "io.containerd.runsc.v1" binary not installed "containerd-shim-runsc-v1": file does not exist`
		upgrade = "io.containerd.runc.v2: bootstrap parameters do not match command-line arguments: shim was started through the deprecated API " +
			"but was built against the new API; if you upgraded containerd, you may need to restart the daemon: exit status 1"
	)
	for _, c := range []struct {
		kind             *fault.Kind
		hint, text, want string
	}{
		{fault.SandboxImage, "", image + `{pull}failed to resolve reference "localhost/pause:lab": failed to do request: ` + refused, image + refused},
		{fault.SandboxImage, "", "{2.4}{pull}failed to resolve image: failed to do request: " + refused, image + refused},
		{fault.SandboxFailed, "install runc", `{task}{no log}exec: "runc": executable file not found in $PATH: unknown`, `exec: "runc": executable file not found in $PATH`},
		{fault.SandboxFailed, "install runc", "{2.4}{task}{no log}fork/exec /usr/bin/runc: exec format error", "fork/exec /usr/bin/runc: exec format error"},
		{fault.SandboxFailed, "install that shim", "{shim}failed to resolve runtime path: " + noShim + ": unknown", noShim},
		{
			fault.SandboxFailed, "install that shim", "{2.4}{shim}start failed: fork/exec /usr/bin/containerd-shim-runc-v2: no such file or directory",
			"fork/exec /usr/bin/containerd-shim-runc-v2: no such file or directory",
		},
		{fault.SandboxFailed, "the shim is newer", "{shim}start failed: " + upgrade + ": unknown", upgrade},
		{
			fault.SandboxFailed, "set runtime_type", "failed to create containerd container: create container failed validation: container.Runtime.Name must be set: invalid argument",
			"create container failed validation: container.Runtime.Name must be set: invalid argument",
		},
		{fault.SandboxFailed, "on a volume", "{task}failed to mount rootfs component &{overlay overlay [index=off workdir={overlayfs}/snapshots/4/work " +
			"upperdir={overlayfs}/snapshots/4/fs lowerdir={overlayfs}/snapshots/1/fs]}: invalid argument: unknown", overlay},
		{fault.SandboxFailed, "on a volume", `{2.4}{task}failed to mount rootfs component: mount source: "overlay", target: "/run/containerd/io.containerd.runtime.v2.task/k8s.io/{id}/rootfs", ` +
			`fstype: overlay, flags: 0, data: "workdir={overlayfs}/snapshots/4/work,upperdir={overlayfs}/snapshots/4/fs,lowerdir={overlayfs}/snapshots/1/fs,index=off", err: invalid argument`, overlay},
		{fault.SandboxFailed, "free space", "{2.4}{unpack}failed to open database file: write {overlayfs}/metadata.db: no space left on device", "/var/lib/containerd: no space left on device"},
		{fault.SandboxFailed, "free space", "{unpack}write /var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db: no space left on device", "/var/lib/containerd: no space left on device"},
		{fault.SandboxFailed, "free space", "{shim}write /run/containerd/io.containerd.runtime.v2.task/k8s.io/{id}/config.json: no space left on device: unknown", "/run/containerd: no space left on device"},
		{fault.SandboxFailed, "read-write", `failed to create volatile sandbox root directory "/run/containerd/io.containerd.grpc.v1.cri/sandboxes/{id}": ` +
			"mkdir /run/containerd/io.containerd.grpc.v1.cri/sandboxes: read-only file system", "/run/containerd: read-only file system"},
		{
			fault.SandboxFailed, "read-write", "{task}{runc}unable to start container process: unable to apply cgroup configuration: mkdir /sys/fs/cgroup/cpuset/k8s.io/{id}: read-only file system: unknown",
			"unable to apply cgroup configuration: mkdir /sys/fs/cgroup/cpuset/k8s.io/ID: read-only file system",
		},
		{fault.SandboxFailed, "cgroupfs", "{2.4}{task}{runc}systemd not running on this host, cannot use systemd cgroups manager", "systemd not running on this host, cannot use systemd cgroups manager"},
		{fault.SandboxFailed, "CAP_SYS_RESOURCE", "{task}{runc}unable to start container process: can't get final child's PID from pipe: EOF: unknown", "can't get final child's PID from pipe: EOF"},

		{fault.SandboxFailed, "", "load apparmor profile /tmp/cri-containerd.apparmor.d761922015: parser error", "load apparmor profile /tmp/cri-containerd.apparmor.dN: parser error"},

		// These are variations, which no daemon was made to give.
		{fault.SandboxImage, "", "{pull}failed to copy: write /var/lib/containerd/io.containerd.content.v1.content/ingest/{id}/data: no space left on device", "/var/lib/containerd: no space left on device"},
		{fault.SandboxFailed, "", `{task}{runc}exec: "pause": executable file not found in $PATH: unknown`, `exec: "pause": executable file not found in $PATH`},
		{fault.SandboxFailed, "", "{unpack}input/output error", `error unpacking image: failed to prepare extraction snapshot "extract-N sha256:ID": input/output error`},
		{fault.SandboxImage, "", "{pull}read udp 10.0.0.2:41234->10.0.0.1:53: i/o timeout", image + "read udp 10.0.0.1:53: i/o timeout"},
		{fault.SandboxImage, "", `{pull}Get "https://me:p@ss@mirror?token=SECRET": EOF`, image + `Get "https://xxxxx@mirror?xxxxx": EOF`},
		{fault.SandboxImage, "", `failed to get sandbox image "me:SECRET@mirror/pause": invalid`, `failed to get sandbox image "xxxxx@mirror/pause": invalid`},
		{fault.SandboxFailed, "out of cgroups", "{task}{runc}mkdir /sys/fs/cgroup/memory/k8s.io/{id}: no space left on device: unknown", "mkdir /sys/fs/cgroup/memory/k8s.io/ID: no space left on device"},
		{fault.PodNeedsCNI, "", `failed to setup network for sandbox "{id}": cni plugin not initialized`, `failed to setup network for sandbox "ID": cni plugin not initialized`},
		{fault.SandboxFailed, "", "{shim}dial unix /run/containerd/s/1: connect: connection refused", "dial unix /run/containerd/s/1: connect: connection refused"},
		{fault.SandboxImage, "", "{cri-o}unable to pull image: copying system image from manifest list: EOF", "unable to pull image: copying system image from manifest list: EOF"},
		{fault.ImageForbidden, "", "{cri-o}unable to pull image: Source image rejected: no signature exists", "unable to pull image: Source image rejected: no signature exists"},
		{fault.SandboxImage, "", "{cri-o}Source image rejected: dial tcp 10.0.0.1:443: i/o timeout", "Source image rejected: dial tcp 10.0.0.1:443: i/o timeout"},
		{
			fault.SandboxFailed, "", `time="2026-01-01T00:00:00Z" name k8s_POD_runtimewait-test-pod_runtimewait_abcdefghijklmnopqrstuvwxyz_0 is in use`,
			"name k8s_POD_runtimewait-test-pod_runtimewait_UID_0 is in use",
		},
		{fault.SandboxImage, "", `Error response from daemon: Get "https://mirror/v2/": EOF`, `Get "https://mirror/v2/": EOF`},
		{fault.SandboxFailed, "", "\x1b[31mred\nline", "red line"},
	} {
		got := explainStartFailure(probe.Result{}, &criprobe.ServerError{Code: codes.Unknown, Message: expandPodError(c.text)}, false)
		words, _, _ := strings.Cut(got.Message, "; the pull failed ")
		if got.Kind != c.kind || !strings.Contains(got.Hint, c.hint) || words != "the runtime could not start a test pod: "+c.want {
			t.Errorf("%s\n got: %s (%s)\nwant: %s (%s)", c.text, got.Message, got.Hint, c.want, c.hint)
		}
	}
}

func TestInterruptedPodIsNotPermanent(t *testing.T) {
	for _, err := range []error{
		io.EOF,
		&criprobe.ServerError{Code: codes.DeadlineExceeded, Message: "context deadline exceeded"},
		&criprobe.ServerError{Code: codes.Canceled, Message: "context canceled"},
		&criprobe.ServerError{Code: codes.Unavailable, Message: "upstream connect error"},
	} {
		for _, got := range []*fault.Error{explainStartFailure(probe.Result{}, err, false), explainRemovalFailure(probe.Result{}, err)} {
			if got.Kind.Permanent() {
				t.Errorf("%v is taken as permanent: %s", err, got.Message)
			}
		}
	}
}

func TestOnlyAnImageThatIsAbsentIsBlamed(t *testing.T) {
	timeout := &criprobe.ServerError{Code: codes.DeadlineExceeded}
	for _, c := range []struct {
		err        error
		lacksImage bool
		want       *fault.Kind
	}{
		{timeout, false, fault.PodStarting}, {timeout, true, fault.PodPulling},
		{errPodRefused, false, fault.SandboxFailed}, {errPodRefused, true, fault.SandboxImage},
	} {
		if got := explainStartFailure(probe.Result{}, c.err, c.lacksImage); got.Kind != c.want {
			t.Errorf("%+v: got %s: %s", c, got.Kind.Reason, got.Message)
		}
	}
}

func TestAPullOntoAFullDiskSaysToFreeSpace(t *testing.T) {
	got := explainStartFailure(probe.Result{}, &criprobe.ServerError{Message: "unable to pull image: no space left on device"}, true)
	if got.Kind != fault.SandboxImage || !strings.HasPrefix(got.Hint, "free space") {
		t.Errorf("got %s with the hint %q", got.Kind.Reason, got.Hint)
	}
}

func TestHintsFitTheRuntime(t *testing.T) {
	for _, runtime := range []string{criprobe.CRIO, criprobe.CRIDockerd, ""} {
		if hint := loadHint(probe.Result{Runtime: runtime}); text.ContainsAny(hint, "config.toml", "ctr ") {
			t.Errorf("%q gets containerd's hint: %s", runtime, hint)
		}
	}
	k3s := probe.Result{Runtime: criprobe.Containerd, Socket: endpoint.Endpoint{Scheme: endpoint.Unix, Path: "/run/k3s/c.sock"}}
	for hint, want := range map[string]string{
		loadHint(k3s): "({run}ctr -n k8s.io --address /run/k3s/c.sock images import pause.tar)",
		explainRemovalFailure(k3s, errPodRefused).Hint: "({run}crictl -r unix:///run/k3s/c.sock pods -q --label runtimewait/test-pod=true | xargs -r crictl -r unix:///run/k3s/c.sock rmp --force)",
	} {
		if !strings.Contains(hint, want) {
			t.Errorf("got the hint %q, want the command %s", hint, want)
		}
	}
}
