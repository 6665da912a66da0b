package testpod

import (
	"errors"
	"regexp"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/text"
)

var (
	// pullFailed has each runtime's words for it, for when the image's state is unknown or has changed since.
	pullFailed = text.Pattern(`failed to (get sandbox|pull|pull and unpack) image|failed pulling image|pulling sandbox image|unable to pull image|` +
		`initializing source docker://|image not known|pull access denied|manifest unknown|toomanyrequests`)
	// networkFailed matches Go's errors. A host-network sandbox needs the network only for its image.
	// Docker's client gives a local socket a host name that begins with "%2F".
	networkFailed = text.Pattern(`\b(dial|read|write) (tcp|udp)\b|\b(Get|Head|Post) "?https?://[^%]|unexpected HTTP status|TLS handshake|x509: `)
	// policyForbids matches the verdict of a signature policy.
	policyForbids = text.Pattern(`Source image rejected|rejected by policy|SignatureValidationFailed`)
	needsCNI      = text.Pattern(`failed to setup network for sandbox|failed to set up sandbox container \S+ network`)
)

// knownCauses have a fix that the runtime's words do not give. The first that matches counts.
var knownCauses = []struct {
	pattern func() *regexp.Regexp
	hint    string
}{
	{text.Pattern(`mkdir /sys/fs/cgroup/\S+: no space left on device`), "the kernel has run out of cgroups, not of disk space: find what keeps starting short-lived containers or units; a reboot of the host frees those that have leaked"},
	{text.Pattern(`no space left on device`), "free space or inodes on the filesystem that holds that path"},
	{text.Pattern(`read-only file system`), "the filesystem that holds that path has to be read-write; before you remount it, see that the kernel did not make it read-only after a disk error ({run}dmesg)"},
	{text.Pattern(`(failed to mount|mount to).*overlay.*invalid argument`), "if the runtime's data directory is itself on overlayfs, put it on a volume, or change the snapshotter or storage driver; otherwise {log}"},
	{text.Pattern(`failed to resolve runtime path|binary not installed|fork/exec \S*containerd-shim`), "install that shim in containerd's PATH, or correct the runtime's type in the config"},
	{text.Pattern(`you may need to restart the daemon`), "the shim is newer than the running daemon: if containerd was upgraded too, restart it; otherwise install the shim that belongs to it"},
	{text.Pattern(`container.Runtime.Name must be set`), `set runtime_type = "io.containerd.runc.v2" for the default runtime in containerd's config.toml and restart it`},
	{text.Pattern(`systemd not running on this host`), "if the node has no systemd, use cgroupfs on both sides, the kubelet and the runtime; for containerd that is SystemdCgroup = false"},
	{text.Pattern(`can't get final child's PID from pipe|failed to update /proc/self/oom_score_adj`), "if the node lacks CAP_SYS_RESOURCE, as in LXD, containerd needs restrict_oom_score_adj = true; otherwise {log}"},
	// runc logs its own errors, so there is none to retrieve only if it did not run.
	{text.Pattern(`unable to retrieve OCI runtime error.*(executable file not found|fork/exec)`), "install runc, or the program that the runtime's config names in its place, in the daemon's PATH"},
}

// hintFor returns "" if the words show no known cause.
func hintFor(words string) string {
	for _, known := range knownCauses {
		if known.pattern().MatchString(words) {
			return known.hint
		}
	}
	return ""
}

// explainStartFailure gives a permanent fault only for a runtime that refused the pod, and not for want of its image.
func explainStartFailure(daemon probe.Result, err error, lacksImage bool) *fault.Error {
	answer := criprobe.AsServerError(err)
	says := func(pattern func() *regexp.Regexp) bool {
		return answer != nil && pattern().MatchString(answer.Message)
	}
	isPull := says(pullFailed) || says(networkFailed)
	if isTimeout(err) && !isPull {
		return notStarted(daemon, lacksImage)
	}
	if answer == nil {
		return unanswered(daemon, err, "starting the test pod")
	}
	refused := func(kind *fault.Kind) *fault.Error {
		return fault.Newf(kind, "%s could not start a test pod: %s", daemon.Title(), trimRuntimeError(answer.Message))
	}
	hint := hintFor(answer.Message)
	switch {
	case says(policyForbids) && !says(networkFailed): // a signature that could not be fetched is no verdict
		return refused(fault.ImageForbidden)
	case (isPull || lacksImage) && hint != "": // loading the image would not help on a full disk
		return refused(fault.SandboxImage).WithHint(hint)
	case isPull || lacksImage:
		return withPullStep(refused(fault.SandboxImage).WithHint(loadHint(daemon)), answer.Message)
	case says(needsCNI):
		return refused(fault.PodNeedsCNI)
	case isTransient(answer) && hint == "":
		return refused(fault.HungUp)
	}
	return refused(fault.SandboxFailed).WithHint(hint)
}

func isTimeout(err error) bool {
	answer := criprobe.AsServerError(err)
	return errors.Is(err, errTimedOut) || answer != nil && answer.Code == codes.DeadlineExceeded
}

func notStarted(daemon probe.Result, lacksImage bool) *fault.Error {
	const late = "%s did not start the test pod in time"
	if lacksImage {
		return fault.Newf(fault.PodPulling, late+"; it does not have the sandbox image yet", daemon.Title())
	}
	return fault.Newf(fault.PodStarting, late, daemon.Title())
}

func sandboxExited(daemon probe.Result) *fault.Error {
	return fault.Newf(fault.SandboxExited, "%s started a test pod, but its sandbox exited at once", daemon.Title())
}

func explainContainerFailure(daemon probe.Result, err error) *fault.Error {
	if isTimeout(err) {
		return fault.Newf(fault.PodStarting, "%s started a test pod's sandbox, but not its container in time", daemon.Title())
	}
	answer := criprobe.AsServerError(err)
	if answer == nil || isTransient(answer) {
		return unanswered(daemon, err, "starting the test pod's container")
	}
	// The known causes stop a sandbox too, so their fixes are not for this.
	return fault.Newf(fault.ContainerFailed, "%s started a test pod's sandbox, but could not start a container in it: %s", daemon.Title(), trimRuntimeError(answer.Message))
}

func explainWatchFailure(daemon probe.Result, err error) *fault.Error {
	if answer := criprobe.AsServerError(err); answer != nil {
		return fault.Newf(fault.ServerError, "%s started a test pod, but could not say whether it runs: %s", daemon.Title(), trimRuntimeError(answer.Message))
	}
	return unanswered(daemon, err, "checking on the test pod")
}

func explainRemovalFailure(daemon probe.Result, err error) *fault.Error {
	const pod = "the test pod, which has the label " + criprobe.TestPodLabel
	answer := criprobe.AsServerError(err)
	if answer == nil || isTransient(answer) {
		return unanswered(daemon, err, "removing "+pod)
	}
	refusal := fault.Newf(fault.SandboxFailed, "%s could not remove %s: %s", daemon.Title(), pod, trimRuntimeError(answer.Message))
	crictl := "crictl" + socketFlag(daemon, "-r", daemon.Socket.String())
	return refusal.WithHint("remove it ({run}" + crictl + " pods -q --label " + criprobe.TestPodLabel + "=true | xargs -r " + crictl + " rmp --force), and {log}")
}

// socketFlag points a tool at the daemon's socket, if that is a file.
func socketFlag(daemon probe.Result, flag, value string) string {
	if daemon.Socket.Path == "" || daemon.Socket.IsTCP() {
		return ""
	}
	return " " + text.ShellLine(flag, value)
}

// isTransient reports whether the answer is that of a runtime which is busy or restarting, or of a proxy in front of one.
func isTransient(answer *criprobe.ServerError) bool {
	return answer.Code == codes.DeadlineExceeded || answer.Code == codes.Canceled || isUnanswered(answer)
}

func unanswered(daemon probe.Result, err error, doing string) *fault.Error {
	var known *fault.Error
	if errors.As(err, &known) {
		return fault.Wrapf(known.Kind, known.Cause, "while %s: %s", doing, trimRuntimeError(known.Message))
	}
	return fault.Newf(fault.HungUp, "%s stopped answering while %s", daemon.Title(), doing)
}
