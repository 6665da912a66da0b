package testpod

import (
	"regexp"

	"github.com/runtimewait/runtimewait/internal/text"
)

// trimmings are applied in order.
var trimmings = []struct {
	pattern     func() *regexp.Regexp
	replacement string
}{
	// The layers that a runtime wraps around a cause.
	{text.Pattern(`rpc error: code = \w+ desc = |failed to (start|create) sandbox "\w+": |failed to create (containerd|shim) (task|container): |: unknown$`), ""},
	{text.Pattern(`failed to start shim: (start failed: |failed to resolve runtime path: )?|failed to do request: `), ""},
	{text.Pattern(`(OCI runtime|runc) create failed: |unable to start container process: |unable to retrieve OCI runtime error \([^)]*\): `), ""},
	{text.Pattern(`(error )?creating pod sandbox with name "[^"]*": |failed to (start sandbox container|create a sandbox) for pod "[^"]*": `), ""},
	{text.Pattern(`Error response from daemon: |failed to create task for container: `), ""},
	{text.Pattern(`failed to (?:get sandbox|pull) image ("[^"]*"): (failed to (pull|pull and unpack|resolve) (image|reference)( "[^"]*")?: )*`), "failed to get sandbox image $1: "},

	// Go takes a part of a proxy's password for its host if the password has "/", "?" or "#". A name with a dot or a stray quote is kept.
	{text.Pattern(`(proxyconnect tcp: dial tcp: (?:lookup|address) )[^\s:."']+([\s:])`), "${1}xxxxx$2"},

	// What differs from one pod to the next. Which of containerd's files fails first does too, so only its directory is kept.
	{text.Pattern(`^.* (/\S*?)/io\.containerd\.\S+: (no space left on device|read-only file system).*`), "$1: $2"},
	{text.Pattern(`(failed to mount rootfs component).*upperdir=(\S*?)/io\.containerd\..*: `), "$1 (an overlay in $2): "},
	{text.Pattern(`\b[0-9a-f]{64}\b`), "ID"},
	{text.Pattern(`(_` + podNamespace + `_)[a-z2-7]{26}`), "${1}UID"},
	{text.Pattern(`time="[^"]*" `), ""},
	{text.Pattern(`extract-\d+-[\w-]+`), "extract-N"},
	{text.Pattern(`(snapshots/(new-)?|containerd-mount|apparmor\.d|\.tmp-?\w*?)\d+`), "${1}N"},
	{text.Pattern(`(udp|tcp) \S+:\d+->`), "$1 "},
}

// trimRuntimeError leaves the cause, in words that are the same for each pod that fails from it.
func trimRuntimeError(message string) string {
	message = text.Printable(message) // first, since a trimming could cut a secret in half
	for _, trimming := range trimmings {
		message = trimming.pattern().ReplaceAllString(message, trimming.replacement)
	}
	return text.Sanitize(message)
}
