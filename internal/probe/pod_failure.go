package probe

import (
	"errors"
	"regexp"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// podFailures are the known causes, by the runtime's words. The first that matches counts:
// a full disk also makes a pull fail, but waiting does not help then.
// The patterns in this file are compiled at each use, which is rare, so that they cost nothing at start-up.
var podFailures = []struct {
	kind    fault.Kind
	pattern string
}{
	{fault.DiskFull, `no space left on device`},
	{fault.ReadOnly, `read-only file system`},
	{fault.RootOnOverlay, `failed to mount.*overlay.*invalid argument`},
	{fault.SandboxImage, `failed to (get sandbox|pull|pull and unpack) image`}, // containerd
	{fault.SandboxImage, `failed pulling image|pulling sandbox image`},         // cri-dockerd
	{fault.SandboxImage, `initializing source docker://|image not known`},      // CRI-O
	{fault.NoShim, `failed to resolve runtime path|binary not installed|fork/exec \S*containerd-shim`},
	{fault.ShimMismatch, `you may need to restart the daemon`},
	{fault.NoRuntimeType, `container.Runtime.Name must be set`},
	{fault.NoSystemd, `systemd not running on this host`},
	{fault.NoOOMScore, `can't get final child's PID from pipe|failed to update /proc/self/oom_score_adj`},
	// runc logs its own errors, so there is none to retrieve only if it did not run.
	{fault.NoOCIRuntime, `unable to retrieve OCI runtime error.*(executable file not found|fork/exec)`},
}

// explainStartFailure gives a permanent fault only for a runtime that refused the pod.
func explainStartFailure(ready Result, err error) *fault.Error {
	answer := serverError(err)
	if answer == nil {
		return interrupted(ready, err, "starting the test pod")
	}
	refused := func(kind fault.Kind) *fault.Error {
		return fault.Newf(kind, "%s could not start a test pod: %s", ready.Title(), trimRuntimeError(answer.Message))
	}
	for _, known := range podFailures {
		if regexp.MustCompile(known.pattern).MatchString(answer.Message) {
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

func explainRemovalFailure(ready Result, err error) *fault.Error {
	const pod = "the test pod, which has the label " + podLabel
	if answer := serverError(err); answer != nil && !isTransient(answer.Code) {
		return fault.Newf(fault.PodNotRemoved, "%s could not remove %s: %s", ready.Title(), pod, trimRuntimeError(answer.Message))
	}
	return interrupted(ready, err, "removing "+pod)
}

// isTransient reports whether code is that of a runtime which is busy or restarting, or of a proxy in front of one.
func isTransient(code codes.Code) bool {
	return code == codes.DeadlineExceeded || code == codes.Canceled || code == codes.Unavailable
}

func notStarted(ready Result) *fault.Error {
	return fault.Newf(fault.PodStarting, "%s did not start the test pod in time; it may be pulling the sandbox image", ready.Title())
}

func interrupted(ready Result, err error, doing string) *fault.Error {
	if known := new(fault.Error); errors.As(err, &known) {
		return fault.Wrapf(known.Kind, known.Cause, "while %s: %s", doing, trimRuntimeError(known.Message))
	}
	return fault.Newf(fault.HungUp, "%s stopped answering while %s", ready.Title(), doing)
}

// trimmings are applied in order.
var trimmings = []struct{ pattern, replacement string }{
	// The layers that a runtime wraps around a cause.
	{`rpc error: code = \w+ desc = |failed to (start|create) sandbox "\w+": |failed to create (containerd|shim) (task|container): |: unknown$`, ""},
	{`failed to start shim: (start failed: |failed to resolve runtime path: )?|failed to do request: `, ""},
	{`(OCI runtime|runc) create failed: |unable to start container process: |unable to retrieve OCI runtime error \([^)]*\): `, ""},
	{`failed to (?:get sandbox|pull) image ("[^"]*"): (failed to (pull|pull and unpack|resolve) (image|reference)( "[^"]*")?: )*`, "failed to get sandbox image $1: "},

	// What differs from one pod to the next. Which of containerd's files fails first does too, so only its directory is kept.
	{`^.* (/\S*?)/io\.containerd\.\S+: (no space left on device|read-only file system).*`, "$1: $2"},
	{`(failed to mount rootfs component).*upperdir=(\S*?)/io\.containerd\..*: `, "$1 (an overlay in $2): "},
	{`\b[0-9a-f]{64}\b`, "ID"},
	{`extract-\d+-[\w-]+`, "extract-N"},
	{`(snapshots/(new-)?|containerd-mount|\.tmp-?\w*?)\d+`, "${1}N"},
	{`(udp|tcp) \S+:\d+->`, "$1 "},

	// Credentials: a URL's query, and the user and password in a URL or an image's name.
	{`(://[^?\s"]+)\?[^\s"]+`, "$1"},
	{`://[^/\s"]+@`, "://xxxxx@"},
	{`[^/\s"]+@([^/@\s"]+/)`, "xxxxx@$1"},
}

func trimRuntimeError(message string) string {
	for _, trimming := range trimmings {
		message = regexp.MustCompile(trimming.pattern).ReplaceAllString(message, trimming.replacement)
	}
	return text.Sanitize(message)
}
