package fault

// Reason returns the public reason, as package readiness spells it.
func (k Kind) Reason() string { return advice[k].reason }

// Hint returns the usual fix. {start} and {log} stand for how to start the runtime and how to read its log.
func (k Kind) Hint() string { return advice[k].hint }

// Permanent reports whether waiting alone cannot fix the fault.
func (k Kind) Permanent() bool {
	switch k.Reason() {
	case "NotASocket", "PermissionDenied", "CRIDisabled", "CRIPluginFailed", "WrongProtocol", "TLSRejected", "ContainerExited",
		"Unsupported", "InvalidEndpoint", "InvalidOption", "PreflightFailed", "SandboxFailed", "ServiceFailed":
		return true
	}
	return false
}

// advice is the one place that maps a cause to its reason and hint.
var advice = [kindCount]struct{ reason, hint string }{
	BadEndpoint: {"InvalidEndpoint", "correct the endpoint"},
	BadSetting:  {"InvalidEndpoint", "correct that setting, or name the endpoint"},
	BadOption:   {"InvalidOption", "correct the options"},

	Unreachable:       {"Unreachable", "check the name, and that the machine is up and can be reached"},
	SlowLink:          {"Unreachable", "allow more time, or check the network between here and the machine"},
	ProxyFailed:       {"Unreachable", "check the proxy, or add the host to NO_PROXY"},
	ProxyForbidden:    {"PermissionDenied", "give the proxy's credentials in its URL, or add the host to NO_PROXY"},
	EngineUnreachable: {"Unreachable", "check that the engine is running (docker info), and that DOCKER_HOST or the Docker context names the right one"},
	NoSSH:             {"Unsupported", "install the OpenSSH client, or use WithDialer"},
	SSHConfig:         {"Unsupported", "correct ssh's configuration until a plain ssh to the host works"},
	SSHAlgorithms:     {"Unsupported", "allow one of the host's algorithms in ssh's config, or upgrade its sshd"},
	SSHUnreachable:    {"Unreachable", "check that the host is up and that its sshd listens on that port"},
	SSHDropped:        {"Unreachable", "check that the host's sshd has started, and that its MaxStartups and PerSourcePenalties let this client in"},
	SSHKey:            {"PermissionDenied", "check the user's name, and add a key that the host accepts to ssh-agent or to ssh's config"},
	HostKeyUnknown:    {"PermissionDenied", "verify the key and add it to known_hosts, or set StrictHostKeyChecking accept-new in ssh's config"},
	HostKeyChanged:    {"PermissionDenied", "only if the host was rebuilt, remove its old key with ssh-keygen -R and add the new one"},
	LoginShell:        {"Unsupported", "log in as a user whose login shell is a POSIX one, such as sh, bash or zsh"},
	SudoForbidden:     {"PermissionDenied", "give the user NOPASSWD in sudoers, or log in as one who may open the socket"},
	SudoNeedsTerminal: {"PermissionDenied", "add \"Defaults:USER !requiretty\" to sudoers, or log in as a user who may open the socket"},
	NoSudo:            {"Unsupported", "install sudo on the host, or log in as root without ?sudo"},
	NoBridge:          {"Unsupported", "install perl or socat on the node"},
	NoTool:            {"Unsupported", "put that tool in the node's PATH; for container:// and ssh://, perl or socat will do too"},

	ContainerAbsent:   {"ContainerNotReady", "check the name with docker ps -a, and that this is the right engine"},
	ContainerStopped:  {"ContainerNotReady", "start or unpause it (docker start, docker unpause)"},
	ContainerStarting: {"ContainerNotReady", "allow more time, or see where it is stuck with docker logs"},
	ContainerExited:   {"ContainerExited", "read the rest with docker logs, fix the cause and start it again"},

	SocketMissing:     {"SocketMissing", "{start}"},
	NoWellKnownSocket: {"SocketMissing", "{start}"},
	NotASocket:        {"NotASocket", "a bind mount made before the socket existed leaves a directory: remove it, restart the runtime, and mount the socket's directory instead"},
	SocketForbidden:   {"PermissionDenied", "run as root (over ssh, add ?sudo), or join the socket's group and log in again"},
	SocketRefused:     {"ConnectionRefused", "the runtime has stopped or crashed: {log}, then {start}"},
	PortRefused:       {"ConnectionRefused", "check that the runtime is running and listens on that port"},

	TLSFiles:          {"TLSNotReady", "check DOCKER_CERT_PATH or the TLS options, and that docker:dind's /certs/client is shared with this job"},
	TLSFileForbidden:  {"PermissionDenied", "make the TLS files readable to this user"},
	TLSUntrusted:      {"TLSRejected", "use the ca.pem of the CA that signed the server's certificate, and check the clock"},
	TLSWrongName:      {"TLSRejected", "connect by one of those names, or add this one to the certificate (for docker:dind, DOCKER_TLS_SAN=DNS:name)"},
	TLSClientRejected: {"TLSRejected", "use a client certificate and key from the CA that the server trusts"},
	TLSExpected:       {"WrongProtocol", "turn TLS on with DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH, or with --tlscacert, --tlscert and --tlskey"},
	TLSUnexpected:     {"WrongProtocol", "use the TLS port (usually 2376), or turn TLS off by unsetting DOCKER_TLS_VERIFY and the TLS options"},

	Unfinished:            {"NoAnswer", "allow more time"},
	Silent:                {"NoAnswer", "a daemon can be silent while it starts: allow more time, or {log}"},
	HungUp:                {"NoAnswer", "it may be restarting, or be a forwarder with nothing behind it: {log}"},
	FoundDocker:           {"WrongProtocol", "use --api docker; for Kubernetes, use a CRI socket such as /run/containerd/containerd.sock or /run/cri-dockerd.sock"},
	FoundCRI:              {"WrongProtocol", "use --api cri, or the other runtime's own socket (Docker's is /var/run/docker.sock)"},
	FoundTTRPC:            {"WrongProtocol", `use containerd's main socket, which has the same path without ".ttrpc"`},
	UnknownServer:         {"WrongProtocol", "check the path or port: use the runtime's own, such as /run/containerd/containerd.sock or /var/run/docker.sock"},
	UnknownGRPCServer:     {"WrongProtocol", "check the path or port; over TCP, containerd serves CRI only with disable_tcp_service = false"},
	OtherCRIVersion:       {"WrongProtocol", "upgrade containerd to 1.6 or later and crictl to 1.24 or later, which both have CRI v1"},
	RequestForbidden:      {"PermissionDenied", "allow the request in the daemon's authorization plugin, or in the proxy in front of it"},
	ServerError:           {"ServerError", "{log}"},
	Initializing:          {"Initializing", "it is recovering its pods: allow more time, or {log}"},
	CRIDisabled:           {"CRIDisabled", `remove "cri" from disabled_plugins in containerd's config.toml and restart it`},
	CRIPluginFailed:       {"CRIPluginFailed", "correct that in containerd's config.toml and restart it"},
	InotifyLimit:          {"CRIPluginFailed", "the node has run out of inotify instances: raise the limit (sysctl -w fs.inotify.max_user_instances=512; for a node in a container, on its host) and restart containerd"},
	RuntimeNotReady:       {"RuntimeNotReady", "if this is cri-dockerd, start dockerd; otherwise {log}"},
	NetworkNotReady:       {"NetworkNotReady", "install a CNI plugin, or restart the runtime if its config is there already; before kubeadm init there is normally none, so do not wait for the network then"},
	NetworkConfigRejected: {"NetworkNotReady", "correct that CNI config, and restart the runtime if it does not load it again"},
	Unstable:              {"Unstable", "allow more time; if it keeps restarting, {log}"},
	ServiceFailed:         {"ServiceFailed", "{log}"},

	PodStarting:   {"SandboxImageUnavailable", "allow more time, or load the sandbox image beforehand"},
	SandboxImage:  {"SandboxImageUnavailable", "load that image (for containerd: ctr -n k8s.io images import), or set the runtime's sandbox image to one that is present"},
	NoOCIRuntime:  {"SandboxFailed", "install runc, or the program that the runtime's config names in its place, in the daemon's PATH"},
	NoShim:        {"SandboxFailed", "install that shim in containerd's PATH, or correct runtime_type in its config.toml"},
	ShimMismatch:  {"SandboxFailed", "the shim is newer than the running daemon: restart containerd after the upgrade"},
	NoRuntimeType: {"SandboxFailed", `set runtime_type = "io.containerd.runc.v2" for the default runtime in containerd's config.toml and restart it`},
	RootOnOverlay: {"SandboxFailed", "overlayfs cannot be stacked on itself: put containerd's root directory on a volume, or change the snapshotter"},
	DiskFull:      {"SandboxFailed", "free space or inodes on the filesystem that holds that path"},
	ReadOnly:      {"SandboxFailed", "mount the filesystem that holds that path read-write"},
	NoSystemd:     {"SandboxFailed", "the node has no systemd: use cgroupfs on both sides (SystemdCgroup = false for the runtime, cgroupDriver: cgroupfs for the kubelet)"},
	NoOOMScore:    {"SandboxFailed", "if the node lacks CAP_SYS_RESOURCE, as in LXD, set restrict_oom_score_adj = true in containerd's config.toml and restart it; otherwise {log}"},
	SandboxFailed: {"SandboxFailed", "{log}"},
	PodNotRemoved: {"SandboxFailed", "remove it (crictl rmp --force), and {log}"},

	PreflightFailed: {"PreflightFailed", "fix what the failed checks name"},
}
