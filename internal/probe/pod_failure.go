package probe

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// podFailures are the known causes, by the runtime's words. The first that matches counts:
// a full disk or a wrong snapshotter also makes an image unavailable, but waiting does not help then.
var podFailures = []struct {
	kind    fault.Kind
	phrases []string
}{
	{fault.DiskFull, []string{"no space left on device"}},
	{fault.ReadOnly, []string{"read-only file system"}},
	{fault.SandboxImage, []string{
		"failed to get sandbox image", "failed to pull image", "failed to pull and unpack image", // containerd
		"failed pulling image", "pulling sandbox image", // cri-dockerd
		"initializing source docker://", "image not known", // CRI-O
	}},
	{fault.NoShim, []string{"binary not installed", "failed to resolve runtime path"}},
	{fault.ShimMismatch, []string{"you may need to restart the daemon"}},
	{fault.NoRuntimeType, []string{"container.Runtime.Name must be set"}},
	{fault.NoSystemd, []string{"systemd not running on this host"}},
	{fault.NoOOMScore, []string{"can't get final child's PID from pipe", "failed to update /proc/self/oom_score_adj"}},
	{fault.NoOCIRuntime, []string{`": executable file not found in $PATH: unknown`, `runc": executable file not found`, "exec format error"}},
}

// explainPodFailure tells a runtime that refused from one that stopped answering, which may be restarting.
func explainPodFailure(ready Result, err error) *fault.Error {
	answer := serverError(err)
	if known := new(fault.Error); answer == nil && errors.As(err, &known) {
		return known
	}
	if answer == nil {
		return fault.Newf(fault.HungUp, "%s stopped answering during the test pod", ready.Title())
	}
	kind := fault.SandboxFailed
	for _, known := range podFailures {
		if text.ContainsAny(answer.Message, known.phrases...) {
			kind = known.kind
			break
		}
	}
	if kind == fault.SandboxFailed && text.ContainsAny(answer.Message, "failed to mount rootfs component", "overlay") && strings.Contains(answer.Message, "invalid argument") {
		kind = fault.RootOnOverlay
	}
	return fault.Newf(kind, "%s could not start a test pod: %s", ready.Title(), trimRuntimeError(answer.Message))
}

// noise matches the layers that a runtime wraps around a cause, and what differs from one pod to the next.
var noise = sync.OnceValue(func() []struct {
	pattern     *regexp.Regexp
	replacement string
} {
	return []struct {
		pattern     *regexp.Regexp
		replacement string
	}{
		{regexp.MustCompile(`rpc error: code = \w+ desc = |failed to (start|create) sandbox "\w+": |failed to create (containerd|shim) (task|container): |` +
			`failed to start shim: |OCI runtime create failed: |runc create failed: |unable to start container process: |: unknown$|` +
			`unable to retrieve OCI runtime error \([^)]*\): |failed to (pull image|pull and unpack image|resolve (image|reference)) "[^"]*": |failed to do request: `), ""},
		{regexp.MustCompile(`\b[0-9a-f]{64}\b`), "ID"},
		{regexp.MustCompile(`(snapshots/(new-)?|containerd-mount|\.tmp-?\w*?)\d+`), "${1}N"},
		{regexp.MustCompile(`(udp|tcp) \S+:\d+->`), "$1 "},
		{regexp.MustCompile(`://[^/@\s"]+@`), "://xxxxx@"},
		{regexp.MustCompile(`(://[^?\s"]+)\?[^\s"]+`), "$1"},
	}
})

func trimRuntimeError(message string) string {
	for _, n := range noise() {
		message = n.pattern.ReplaceAllString(message, n.replacement)
	}
	return text.Sanitize(message)
}
