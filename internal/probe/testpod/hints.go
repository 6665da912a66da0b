package testpod

import (
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/text"
)

// runtimeHints replace a kind's hint with one that names the runtime's own settings and commands.
// {ctr} stands for ctr with CRI's namespace and the daemon's address.
var runtimeHints = map[string]map[*fault.Kind]string{
	criprobe.Containerd: {
		fault.SandboxImage:  "load that image from an archive on the node ({run}{ctr} images import pause.tar), or set the sandbox image in containerd's config.toml to one that is present",
		fault.NoShim:        "install that shim in containerd's PATH, or correct runtime_type in its config.toml",
		fault.RootOnOverlay: "if containerd's root directory is itself on overlayfs, put it on a volume, or change the snapshotter; otherwise {log}",
		fault.NoSystemd:     noSystemd + "SystemdCgroup = false in containerd's config.toml",
		fault.NoOOMScore:    "if the node lacks CAP_SYS_RESOURCE, as in LXD, set restrict_oom_score_adj = true in containerd's config.toml and restart it; otherwise {log}",
	},
	criprobe.CRIO: {
		fault.SandboxImage: "load that image from an archive on the node ({run}podman load -i pause.tar), or set pause_image in /etc/crio/crio.conf.d to one that is present",
		fault.NoOCIRuntime: "install the program that CRI-O's default_runtime names, or correct its runtime_path in /etc/crio/crio.conf.d",
		fault.NoSystemd:    noSystemd + `cgroup_manager = "cgroupfs" and conmon_cgroup = "pod" in /etc/crio/crio.conf.d`,
	},
	criprobe.CRIDockerd: {
		fault.SandboxImage:  "load that image from an archive on the node ({run}docker load -i pause.tar), or set cri-dockerd's --pod-infra-container-image to one that is present",
		fault.NoOCIRuntime:  "install runc in dockerd's PATH, or correct default-runtime in Docker's daemon.json",
		fault.NoShim:        "install that shim in the PATH of Docker's containerd, or correct default-runtime in Docker's daemon.json",
		fault.RootOnOverlay: "if Docker's data-root is itself on overlayfs, put it on a volume, or change its storage-driver; otherwise {log}",
		fault.NoSystemd:     noSystemd + "native.cgroupdriver=cgroupfs among the exec-opts in Docker's daemon.json",
	},
}

const noSystemd = "if the node has no systemd, use cgroupfs on both sides, with cgroupDriver: cgroupfs for the kubelet and "

func withRuntimesHint(failure *fault.Error, daemon probe.Result) *fault.Error {
	return failure.WithHint(hintFor(failure.Kind, daemon))
}

func hintFor(kind *fault.Kind, daemon probe.Result) string {
	ctr := "ctr -n k8s.io"
	crictl := "crictl"
	if socket := daemon.Socket.Path; socket != "" && !daemon.Socket.IsTCP() {
		ctr += " " + text.ShellLine("--address", socket)
		crictl += " " + text.ShellLine("-r", daemon.Socket.String())
	}
	if kind == fault.PodNotRemoved {
		return "remove it ({run}" + crictl + " pods -q --label " + criprobe.TestPodLabel + "=true | xargs -r " + crictl + " rmp --force), and {log}"
	}
	if hint, ok := runtimeHints[daemon.Runtime][kind]; ok {
		return strings.ReplaceAll(hint, "{ctr}", ctr)
	}
	return kind.Hint
}
