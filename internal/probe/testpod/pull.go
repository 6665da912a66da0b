package testpod

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/text"
)

const (
	othersFail = ", so other pulls from that registry will fail too"
	// ifOffline goes before the fix that makes the pull needless. The test pod then passes, though no other image can be pulled.
	ifOffline = "; if the node is meant to be offline, {load}"

	atConnecting    = "at connecting to the registry" + othersFail
	checkConnection = "check that the registry is up and that the node can reach it; if the node needs a proxy, check " + fault.ProxyVariables + ifOffline
)

// pullSteps are the steps at which a pull can fail. The first that matches counts, since an error also names the later
// steps that it was for: "failed to authorize: ... proxyconnect tcp: dial tcp: lookup ...".
// In a hint, {load} stands for the runtime's way to do without the pull.
var pullSteps = []struct {
	pattern       func() *regexp.Regexp
	failure, hint string
}{
	{
		// When a proxy refuses CONNECT, Go's whole error is the text of its status.
		text.Pattern(`proxyconnect|socks connect|Proxy Authentication Required|"https://[^"]*": (Forbidden|Bad Gateway|Service Unavailable|Gateway Time-?out)`),
		"at the daemon's proxy, so other pulls will fail too",
		"check that the proxy is up and admits this node, and that " + fault.ProxyVariables + " are right, with no quotes in their values; a change needs a restart of the daemon",
	},
	{
		text.Pattern(`\blookup \S+( on \S+)?: `),
		"at looking up the registry's name" + othersFail,
		"check that name and the node's DNS; if the node needs a proxy, check " + fault.ProxyVariables + ifOffline,
	},
	{
		text.Pattern(`x509: |\btls: |TLS handshake|HTTP response to HTTPS client`),
		"at TLS with the registry" + othersFail,
		"check the node's clock, and that the registry serves TLS with a certificate that the node trusts; if a proxy is in between, check its certificate, and " + fault.ProxyVariables + ifOffline,
	},
	{
		text.Pattern(`\b(dial|read|write) tcp\b|"https?://[^"]*": (unexpected )?EOF`),
		atConnecting, checkConnection,
	},
	{
		text.Pattern(`(?i)unauthorized|403 Forbidden|access denied|\bdenied: |authorization failed|authentication required|no basic auth credentials`),
		"at the login to the registry",
		"check the image's name, and put the registry's credentials in the runtime's own config, since a sandbox's pull has no pull secret; or {load}",
	},
	{
		text.Pattern(`: not found$|404 Not Found|(manifest|name) unknown`),
		"because the registry has no such image",
		"correct the image's name or push it to that registry; or {load}",
	},
	{
		// Any other error of Go's HTTP client, such as a timeout. Docker wraps a registry's refusal in the same way, so this is last.
		text.Pattern(`\b(Get|Head) "https?://[^"]*": `),
		atConnecting, checkConnection,
	},
}

// withPullStep adds the step that the runtime's words show, if they show one.
func withPullStep(failure *fault.Error, words string) *fault.Error {
	for _, step := range pullSteps {
		if step.pattern().MatchString(words) {
			hint := strings.ReplaceAll(step.hint, "{load}", failure.Hint)
			return failure.WithMessage(failure.Message + "; the pull failed " + step.failure).WithHint(hint)
		}
	}
	return failure
}

// loadHint says how to do without the pull.
func loadHint(daemon probe.Result) string {
	const hint = "load that image from an archive on the node ({run}%s), or set %s to one that is present"
	switch daemon.Runtime {
	case criprobe.Containerd:
		ctr := "ctr -n k8s.io" + socketFlag(daemon, "--address", daemon.Socket.Path)
		return fmt.Sprintf(hint, ctr+" images import pause.tar", "the sandbox image in containerd's config.toml")
	case criprobe.CRIO:
		return fmt.Sprintf(hint, "podman load -i pause.tar", "pause_image in /etc/crio/crio.conf.d")
	case criprobe.CRIDockerd:
		return fmt.Sprintf(hint, "docker load -i pause.tar", "cri-dockerd's --pod-infra-container-image")
	}
	return fault.SandboxImage.Hint
}
