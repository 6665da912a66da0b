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
)

// knownCauses have a fix that the runtime's words do not give. The first that matches counts.
var knownCauses = []struct {
	kind    *fault.Kind
	pattern func() *regexp.Regexp
}{
	{fault.NoCgroupsLeft, text.Pattern(`mkdir /sys/fs/cgroup/\S+: no space left on device`)},
	{fault.DiskFull, text.Pattern(`no space left on device`)},
	{fault.ReadOnly, text.Pattern(`read-only file system`)},
	{fault.RootOnOverlay, text.Pattern(`(failed to mount|mount to).*overlay.*invalid argument`)},
	{fault.NoShim, text.Pattern(`failed to resolve runtime path|binary not installed|fork/exec \S*containerd-shim`)},
	{fault.ShimMismatch, text.Pattern(`you may need to restart the daemon`)},
	{fault.NoRuntimeType, text.Pattern(`container.Runtime.Name must be set`)},
	{fault.NoSystemd, text.Pattern(`systemd not running on this host`)},
	{fault.NoOOMScore, text.Pattern(`can't get final child's PID from pipe|failed to update /proc/self/oom_score_adj`)},
	// runc logs its own errors, so there is none to retrieve only if it did not run.
	{fault.NoOCIRuntime, text.Pattern(`unable to retrieve OCI runtime error.*(executable file not found|fork/exec)`)},
	{fault.PodNeedsCNI, text.Pattern(`failed to setup network for sandbox|failed to set up sandbox container \S+ network`)},
}

// explainStartFailure gives a permanent fault only for a runtime that refused the pod, and not for want of its image.
func explainStartFailure(daemon probe.Result, err error, image imageState) *fault.Error {
	if errors.Is(err, errTimedOut) {
		return notStarted(daemon, image)
	}
	answer := criprobe.AsServerError(err)
	if answer == nil {
		return unanswered(daemon, err, "starting the test pod")
	}
	refused := func(kind *fault.Kind) *fault.Error {
		refusal := fault.Newf(kind, "%s could not start a test pod: %s", daemon.Title(), trimRuntimeError(answer.Message))
		return withRuntimesHint(refusal, daemon)
	}
	says := func(pattern func() *regexp.Regexp) bool { return pattern().MatchString(answer.Message) }
	cause := knownCause(answer.Message)
	isPull := says(pullFailed) || says(networkFailed)
	switch {
	case says(policyForbids) && !says(networkFailed): // a signature that could not be fetched is no verdict
		return refused(fault.ImageForbidden)
	case answer.Code == codes.DeadlineExceeded && !isPull:
		return notStarted(daemon, image)
	case cause != nil && (isPull || image == imageAbsent):
		// Loading the image would not help on a full disk, so a known cause keeps its own fix.
		return refused(fault.SandboxImage).WithHint(hintFor(cause, daemon))
	case isPull || image == imageAbsent:
		return withPullStep(refused(fault.SandboxImage), answer.Message)
	case cause != nil:
		return refused(cause)
	case isTransient(answer):
		return refused(fault.HungUp)
	}
	return refused(fault.SandboxFailed)
}

// knownCause returns nil if there is none.
func knownCause(message string) *fault.Kind {
	for _, known := range knownCauses {
		if known.pattern().MatchString(message) {
			return known.kind
		}
	}
	return nil
}

func notStarted(daemon probe.Result, image imageState) *fault.Error {
	const late = "%s did not start the test pod in time"
	switch image {
	case imageAbsent, imageLikelyAbsent:
		return fault.Newf(fault.PodPulling, late+"; it does not have the sandbox image yet", daemon.Title())
	case imagePresent:
		return fault.Newf(fault.PodStarting, late+", although it has the sandbox image", daemon.Title())
	default:
		return fault.Newf(fault.PodStarting, late, daemon.Title())
	}
}

func sandboxExited(daemon probe.Result) *fault.Error {
	return fault.Newf(fault.SandboxExited, "%s started a test pod, but its sandbox exited at once", daemon.Title())
}

func explainContainerFailure(daemon probe.Result, err error) *fault.Error {
	answer := criprobe.AsServerError(err)
	if errors.Is(err, errTimedOut) || answer != nil && answer.Code == codes.DeadlineExceeded {
		return fault.Newf(fault.PodStarting, "%s started a test pod's sandbox, but not its container in time", daemon.Title())
	}
	if answer == nil || isTransient(answer) {
		return unanswered(daemon, err, "starting the test pod's container")
	}
	refusal := fault.Newf(fault.ContainerFailed, "%s started a test pod's sandbox, but could not start a container in it: %s", daemon.Title(), trimRuntimeError(answer.Message))
	// The other known causes would have stopped the sandbox too.
	cause := knownCause(answer.Message)
	if cause == fault.NoCgroupsLeft || cause == fault.DiskFull {
		return refusal.WithHint(cause.Hint)
	}
	return refusal
}

func containerExited(daemon probe.Result, status criprobe.ContainerStatus) *fault.Error {
	words := trimRuntimeError(status.Reason + text.Suffix(status.Message))
	return fault.Newf(fault.ContainerFailed, "%s started a test pod, but its container exited at once with code %d%s", daemon.Title(), status.ExitCode, text.Suffix(words))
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
	refusal := fault.Newf(fault.PodNotRemoved, "%s could not remove %s: %s", daemon.Title(), pod, trimRuntimeError(answer.Message))
	return withRuntimesHint(refusal, daemon)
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

func interrupted(daemon probe.Result) *fault.Error {
	return fault.Newf(fault.HungUp, "%s restarted during the test pod, or the connection to it was lost", daemon.Title())
}
