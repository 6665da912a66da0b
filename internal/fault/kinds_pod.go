package fault

// ProxyVariables names the settings that send a runtime's pulls through a proxy.
const ProxyVariables = "HTTP_PROXY, HTTPS_PROXY and NO_PROXY in the daemon's own environment"

// The test pod's kinds. Package testpod has better hints for the causes that it knows.
var (
	PodStarting     = newKind(ReasonNoAnswer, "allow more time, or {log}")
	PodPulling      = newKind(ReasonSandboxImageUnavailable, "allow more time for the pull; if it never ends, check that the node can reach the registry, and "+ProxyVariables+"; if the node is meant to be offline, load the sandbox image")
	SandboxImage    = newKind(ReasonSandboxImageUnavailable, "load that image, or set the runtime's sandbox image to one that is present")
	ImageForbidden  = newKind(ReasonSandboxFailed, "allow that image in the signature policy, which is usually /etc/containers/policy.json, or use a sandbox image that it allows")
	SandboxExited   = newKind(ReasonSandboxFailed, "check that the sandbox image is a pause image for this node's architecture, and {log}")
	PodNeedsCNI     = newKind(ReasonUnsupported, "this runtime sends even a host-network pod through CNI, as on Windows: do without the test pod until a CNI plugin is installed")
	SandboxFailed   = newKind(ReasonSandboxFailed, "{log}")
	ContainerFailed = newKind(ReasonSandboxFailed, "{log}")
)
