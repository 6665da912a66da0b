package fault

// ProxyVariables names the settings that send a runtime's pulls through a proxy.
const ProxyVariables = "HTTP_PROXY, HTTPS_PROXY and NO_PROXY in the daemon's own environment"

// The test pod's kinds. These hints fit any runtime, and package testpod has better ones for those that it knows.
var (
	PodStarting     = newKind(ReasonNoAnswer, "allow more time, or {log}")
	PodPulling      = newKind(ReasonSandboxImageUnavailable, "allow more time for the pull; if it never ends, check that the node can reach the registry, and "+ProxyVariables+"; if the node is meant to be offline, load the sandbox image")
	SandboxImage    = newKind(ReasonSandboxImageUnavailable, "load that image, or set the runtime's sandbox image to one that is present")
	ImageForbidden  = newKind(ReasonSandboxFailed, "allow that image in the signature policy, which is usually /etc/containers/policy.json, or use a sandbox image that it allows")
	SandboxExited   = newKind(ReasonSandboxFailed, "check that the sandbox image is a pause image for this node's architecture, and {log}")
	NoOCIRuntime    = newKind(ReasonSandboxFailed, "install runc, or the program that the runtime's config names in its place, in the daemon's PATH")
	NoShim          = newKind(ReasonSandboxFailed, "install that shim in the daemon's PATH, or correct the runtime's type in its config")
	ShimMismatch    = newKind(ReasonSandboxFailed, "the shim is newer than the running daemon: if containerd was upgraded too, restart it; otherwise install the shim that belongs to it")
	NoRuntimeType   = newKind(ReasonSandboxFailed, `set runtime_type = "io.containerd.runc.v2" for the default runtime in containerd's config.toml and restart it`)
	RootOnOverlay   = newKind(ReasonSandboxFailed, "if the runtime's data directory is itself on overlayfs, put it on a volume, or change its storage driver; otherwise {log}")
	NoCgroupsLeft   = newKind(ReasonSandboxFailed, "the kernel has run out of cgroups, not of disk space: find what keeps starting short-lived containers or units; a reboot of the host frees those that have leaked")
	DiskFull        = newKind(ReasonSandboxFailed, "free space or inodes on the filesystem that holds that path")
	ReadOnly        = newKind(ReasonSandboxFailed, "the filesystem that holds that path has to be read-write; before you remount it, see that the kernel did not make it read-only after a disk error ({run}dmesg)")
	NoSystemd       = newKind(ReasonSandboxFailed, "if the node has no systemd, use cgroupfs on both sides, the runtime and the kubelet")
	NoOOMScore      = newKind(ReasonSandboxFailed, "the node may lack CAP_SYS_RESOURCE, as in LXD: {log}")
	PodNeedsCNI     = newKind(ReasonUnsupported, "this runtime sends even a host-network pod through CNI, as on Windows: do without the test pod until a CNI plugin is installed")
	SandboxFailed   = newKind(ReasonSandboxFailed, "{log}")
	ContainerFailed = newKind(ReasonSandboxFailed, "{log}")
	PodNotRemoved   = newKind(ReasonSandboxFailed, "remove the pods that have that label, and {log}")
)
