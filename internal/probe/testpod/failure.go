package testpod

import (
	"errors"
	"regexp"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/cri"
	"github.com/runtimewait/runtimewait/internal/text"
)

// podFailures are the known causes, by the runtime's words. The first that matches counts:
// a full disk also makes a pull fail, but waiting does not help then.
var podFailures = []struct {
	kind    *fault.Kind
	pattern func() *regexp.Regexp
}{
	{fault.DiskFull, text.Pattern(`no space left on device`)},
	{fault.ReadOnly, text.Pattern(`read-only file system`)},
	{fault.RootOnOverlay, text.Pattern(`failed to mount.*overlay.*invalid argument`)},
	{fault.SandboxImage, text.Pattern(`failed to (get sandbox|pull|pull and unpack) image`)}, // containerd
	{fault.SandboxImage, text.Pattern(`failed pulling image|pulling sandbox image`)},         // cri-dockerd
	{fault.SandboxImage, text.Pattern(`initializing source docker://|image not known`)},      // CRI-O
	{fault.NoShim, text.Pattern(`failed to resolve runtime path|binary not installed|fork/exec \S*containerd-shim`)},
	{fault.ShimMismatch, text.Pattern(`you may need to restart the daemon`)},
	{fault.NoRuntimeType, text.Pattern(`container.Runtime.Name must be set`)},
	{fault.NoSystemd, text.Pattern(`systemd not running on this host`)},
	{fault.NoOOMScore, text.Pattern(`can't get final child's PID from pipe|failed to update /proc/self/oom_score_adj`)},
	// runc logs its own errors, so there is none to retrieve only if it did not run.
	{fault.NoOCIRuntime, text.Pattern(`unable to retrieve OCI runtime error.*(executable file not found|fork/exec)`)},
}

// explainStartFailure gives a permanent fault only for a runtime that refused the pod.
func explainStartFailure(ready probe.Result, err error) *fault.Error {
	answer := cri.AsServerError(err)
	if answer == nil {
		return interrupted(ready, err, "starting the test pod")
	}
	refused := func(kind *fault.Kind) *fault.Error {
		return fault.Newf(kind, "%s could not start a test pod: %s", ready.Title(), trimRuntimeError(answer.Message))
	}
	for _, known := range podFailures {
		if known.pattern().MatchString(answer.Message) {
			return refused(known.kind)
		}
	}
	switch {
	case answer.Code == codes.DeadlineExceeded:
		return notStarted(ready)
	case isTransient(answer.Code):
		return refused(fault.HungUp)
	}
	return refused(fault.SandboxFailed)
}

func explainRemovalFailure(ready probe.Result, err error) *fault.Error {
	const pod = "the test pod, which has the label " + cri.TestPodLabel
	if answer := cri.AsServerError(err); answer != nil && !isTransient(answer.Code) {
		return fault.Newf(fault.PodNotRemoved, "%s could not remove %s: %s", ready.Title(), pod, trimRuntimeError(answer.Message))
	}
	return interrupted(ready, err, "removing "+pod)
}

// isTransient reports whether code is that of a runtime which is busy or restarting, or of a proxy in front of one.
func isTransient(code codes.Code) bool {
	return code == codes.DeadlineExceeded || code == codes.Canceled || code == codes.Unavailable
}

func notStarted(ready probe.Result) *fault.Error {
	return fault.Newf(fault.PodStarting, "%s did not start the test pod in time; it may be pulling the sandbox image", ready.Title())
}

func interrupted(ready probe.Result, err error, doing string) *fault.Error {
	if known := new(fault.Error); errors.As(err, &known) {
		return fault.Wrapf(known.Kind, known.Cause, "while %s: %s", doing, trimRuntimeError(known.Message))
	}
	return fault.Newf(fault.HungUp, "%s stopped answering while %s", ready.Title(), doing)
}

// trimmings are applied in order.
var trimmings = []struct {
	pattern     func() *regexp.Regexp
	replacement string
}{
	// The layers that a runtime wraps around a cause.
	{text.Pattern(`rpc error: code = \w+ desc = |failed to (start|create) sandbox "\w+": |failed to create (containerd|shim) (task|container): |: unknown$`), ""},
	{text.Pattern(`failed to start shim: (start failed: |failed to resolve runtime path: )?|failed to do request: `), ""},
	{text.Pattern(`(OCI runtime|runc) create failed: |unable to start container process: |unable to retrieve OCI runtime error \([^)]*\): `), ""},
	{text.Pattern(`failed to (?:get sandbox|pull) image ("[^"]*"): (failed to (pull|pull and unpack|resolve) (image|reference)( "[^"]*")?: )*`), "failed to get sandbox image $1: "},

	// What differs from one pod to the next. Which of containerd's files fails first does too, so only its directory is kept.
	{text.Pattern(`^.* (/\S*?)/io\.containerd\.\S+: (no space left on device|read-only file system).*`), "$1: $2"},
	{text.Pattern(`(failed to mount rootfs component).*upperdir=(\S*?)/io\.containerd\..*: `), "$1 (an overlay in $2): "},
	{text.Pattern(`\b[0-9a-f]{64}\b`), "ID"},
	{text.Pattern(`extract-\d+-[\w-]+`), "extract-N"},
	{text.Pattern(`(snapshots/(new-)?|containerd-mount|\.tmp-?\w*?)\d+`), "${1}N"},
	{text.Pattern(`(udp|tcp) \S+:\d+->`), "$1 "},
}

func trimRuntimeError(message string) string {
	message = text.Printable(message) // first, since a trimming could cut a secret in half
	for _, trimming := range trimmings {
		message = trimming.pattern().ReplaceAllString(message, trimming.replacement)
	}
	return text.Sanitize(message)
}
