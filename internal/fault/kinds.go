package fault

// The kinds, from the caller outwards.
var (
	BadEndpoint = newKind(ReasonInvalidEndpoint, "correct the endpoint")
	BadSetting  = newKind(ReasonInvalidEndpoint, "correct that setting, or name the endpoint")
	BadOption   = newKind(ReasonInvalidOption, "correct the options")

	Unreachable       = newKind(ReasonUnreachable, "check the name, and that the machine is up and can be reached")
	SlowLink          = newKind(ReasonUnreachable, "allow more time, or check the network between here and the machine")
	ProxyFailed       = newKind(ReasonUnreachable, "check the proxy, or add the host to NO_PROXY")
	ProxyForbidden    = newKind(ReasonPermissionDenied, "give the proxy's credentials in its URL, or add the host to NO_PROXY")
	EngineUnreachable = newKind(ReasonUnreachable, "check that the engine is running ({docker} info), and that DOCKER_HOST or the Docker context names the right one")
	NoSSH             = newKind(ReasonUnsupported, "install the OpenSSH client{option |, or use readiness.WithDialer}")
	SSHConfig         = newKind(ReasonUnsupported, "correct ssh's configuration until a login by hand works (ssh {login})")
	SSHAlgorithms     = newKind(ReasonUnsupported, "allow one of the host's algorithms in ssh's config, or upgrade its sshd").paced(afterRefusedLogin)
	SSHUnreachable    = newKind(ReasonUnreachable, "check that the host is up and that its sshd listens on that port")
	SSHMasterSilent   = newKind(ReasonUnreachable, "make that master take no more sessions (ssh -O stop {login}), and log in again (ssh {login})").paced(afterRefusedLogin)
	NoDialStdio       = newKind(ReasonUnreachable, "make docker work on the host, with no other output (ssh {login} docker version)")
	SSHDropped        = newKind(ReasonUnreachable, "check that the host's sshd has started, and that its MaxStartups and PerSourcePenalties let this client in").paced(afterDroppedLogin)
	SSHKey            = newKind(ReasonPermissionDenied, "check the user's name, and add a key that the host accepts to ssh-agent or to ssh's config").paced(afterRefusedLogin)
	HostKeyUnknown    = newKind(ReasonPermissionDenied, "log in once by hand (ssh {login}), and verify the key before you accept it").paced(afterRefusedLogin)
	HostKeyChanged    = newKind(ReasonPermissionDenied, "only if the host was rebuilt, remove its old key from known_hosts and accept the new one; a login by hand names the line to remove (ssh {login})").paced(afterRefusedLogin)
	LoginShell        = newKind(ReasonUnsupported, "log in as a user whose login shell is a POSIX one, such as sh, bash or zsh").paced(afterRefusedLogin)
	SudoForbidden     = newKind(ReasonPermissionDenied, "give the user NOPASSWD in sudoers, or log in as one who may open the socket").paced(afterRefusedLogin)
	SudoNeedsTerminal = newKind(ReasonPermissionDenied, "turn requiretty off for this user in sudoers, or log in as a user who may open the socket").paced(afterRefusedLogin)
	NoSudo            = newKind(ReasonUnsupported, "install sudo on the host, or log in as root without ?sudo")
	NoBridge          = newKind(ReasonUnsupported, "install perl or socat on the node")
	NoTool            = newKind(ReasonUnsupported, "put that tool in the node's PATH; for container:// and ssh://, perl or socat will do too")

	ContainerAbsent   = newKind(ReasonContainerNotReady, "check the name ({docker} ps -a), and that this is the right engine")
	ContainerStopped  = newKind(ReasonContainerNotReady, "start it ({docker} start {container}), or unpause it ({docker} unpause {container})")
	ContainerStarting = newKind(ReasonContainerNotReady, "allow more time, or read its log ({docker} logs {container})")
	ContainerExited   = newKind(ReasonContainerExited, "read the rest of its log ({docker} logs {container}), fix the cause and start it again ({docker} start {container})")
	ContainerRemoved  = newKind(ReasonContainerExited, "create it again; a container that is run without --rm keeps its log when it exits")

	SocketMissing     = newKind(ReasonSocketMissing, "{start}")
	NoWellKnownSocket = newKind(ReasonSocketMissing, "{start}")
	NotASocket        = newKind(ReasonNotASocket, "check the path; a bind mount made before the socket existed leaves a directory, where no runtime can listen, so mount the socket's directory instead")
	SocketForbidden   = newKind(ReasonPermissionDenied, "{access}")
	SocketRefused     = newKind(ReasonConnectionRefused, "{log}; if it is not running, {start}")
	FileSystemSilent  = newKind(ReasonUnreachable, "check the mount that holds that path, and its server if it has one")
	PortRefused       = newKind(ReasonConnectionRefused, "check that the runtime is running and listens on that port")

	TLSFiles          = newKind(ReasonTLSNotReady, "check DOCKER_CERT_PATH or the TLS options, and that docker:dind's /certs/client is shared with this job")
	TLSFileForbidden  = newKind(ReasonPermissionDenied, "make the TLS files readable to this user")
	TLSUntrusted      = newKind(ReasonTLSRejected, "use the ca.pem of the CA that signed the server's certificate, and check the clock")
	TLSWrongName      = newKind(ReasonTLSRejected, "connect by one of those names, or add this one to the certificate (docker:dind takes it from DOCKER_TLS_SAN)")
	TLSClientRejected = newKind(ReasonTLSRejected, "use a client certificate and key from the CA that the server trusts")
	TLSExpected       = newKind(ReasonWrongProtocol, "turn TLS on with DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH, or with {option --tlscacert, --tlscert and --tlskey|readiness.WithTLSFiles}")
	TLSUnexpected     = newKind(ReasonWrongProtocol, "use the TLS port (usually 2376), or turn TLS off by unsetting DOCKER_TLS_VERIFY and the TLS options")

	Unfinished            = newKind(ReasonNoAnswer, "allow more time")
	Silent                = newKind(ReasonNoAnswer, "a daemon can be silent while it starts: allow more time, or {log}")
	HungUp                = newKind(ReasonNoAnswer, "allow more time, or {log}; if this is a forwarder, check what is behind it")
	FoundDocker           = newKind(ReasonWrongProtocol, "use {option --api docker|readiness.WithAPI(readiness.Docker)}; for Kubernetes, use a CRI socket such as /run/containerd/containerd.sock or /run/cri-dockerd.sock")
	FoundCRI              = newKind(ReasonWrongProtocol, "use {option --api cri|readiness.WithAPI(readiness.CRI)}, or the other runtime's own socket (Docker's is /var/run/docker.sock)")
	FoundTTRPC            = newKind(ReasonWrongProtocol, `use containerd's main socket, which has the same path without ".ttrpc"`)
	UnknownServer         = newKind(ReasonWrongProtocol, "check the path or port: use the runtime's own, such as /run/containerd/containerd.sock or /var/run/docker.sock")
	UnknownGRPCServer     = newKind(ReasonWrongProtocol, "check the path or port; over TCP, containerd serves CRI only with disable_tcp_service = false")
	OtherCRIVersion       = newKind(ReasonWrongProtocol, "upgrade containerd to 1.6 or later and crictl to 1.24 or later, which both have CRI v1")
	RequestForbidden      = newKind(ReasonPermissionDenied, "allow the request in the daemon's authorization plugin, or in the proxy in front of it")
	ServerError           = newKind(ReasonServerError, "{log}")
	Initializing          = newKind(ReasonInitializing, "allow more time, or {log}").paced(whileInitializing)
	CRIDisabled           = newKind(ReasonCRIDisabled, `remove "cri" from disabled_plugins in containerd's config.toml and restart it`)
	CRIPluginFailed       = newKind(ReasonCRIPluginFailed, "correct that in containerd's config.toml and restart it")
	InotifyLimit          = newKind(ReasonCRIPluginFailed, "allow more inotify instances ({run}sysctl -w fs.inotify.max_user_instances=$(($(sysctl -n fs.inotify.max_user_instances) + 512))), on its host if the node is an unprivileged container, and restart containerd")
	RuntimeNotReady       = newKind(ReasonRuntimeNotReady, "if this is cri-dockerd, start dockerd; otherwise {log}")
	NetworkNotReady       = newKind(ReasonNetworkNotReady, "install a CNI plugin, or {log} if its config is there already; before kubeadm init there is normally none, so do not wait for the network then")
	NetworkConfigRejected = newKind(ReasonNetworkNotReady, "correct that CNI config, and restart the runtime if it does not load it again")
	Unstable              = newKind(ReasonUnstable, "allow more time, or {log}")
	ServiceFailed         = newKind(ReasonServiceFailed, "{log}")

	SettingMissing    = newKind(ReasonSocketMissing, "create it, or correct the setting that names it")
	SettingForbidden  = newKind(ReasonPermissionDenied, "run as the user who owns that file, or name the endpoint")
	SeveralRuntimes   = newKind(ReasonSeveralRuntimes, "name the one to use with kubeadm's --cri-socket, or with criSocket in its config")
	TooSlowForKubeadm = newKind(ReasonNoAnswer, "allow more time, or {log}")
	PreflightFailed   = newKind(ReasonPreflightFailed, "fix what the failed checks name")
)

// Kinds has every kind, so that tests can check them all.
var Kinds []*Kind

func newKind(reason Reason, hint string) *Kind {
	kind := &Kind{Reason: reason, Hint: hint}
	Kinds = append(Kinds, kind)
	return kind
}
