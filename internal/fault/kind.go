package fault

// Kind is finer than a reason: faults of one kind have one fix.
type Kind int

// The kinds, from the caller outwards.
const (
	BadEndpoint Kind = iota + 1
	BadSetting
	BadOption

	Unreachable
	SlowLink
	ProxyFailed
	ProxyForbidden
	EngineUnreachable
	NoSSH
	SSHConfig
	SSHAlgorithms
	SSHUnreachable
	SSHDropped
	SSHKey
	HostKeyUnknown
	HostKeyChanged
	LoginShell
	SudoForbidden
	SudoNeedsTerminal
	NoSudo
	NoBridge
	NoTool

	ContainerAbsent
	ContainerStopped
	ContainerStarting
	ContainerExited

	SocketMissing
	NoWellKnownSocket
	NotASocket
	SocketForbidden
	SocketRefused
	PortRefused

	TLSFiles
	TLSFileForbidden
	TLSUntrusted
	TLSWrongName
	TLSClientRejected
	TLSExpected
	TLSUnexpected

	Unfinished
	Silent
	HungUp
	FoundDocker
	FoundCRI
	FoundTTRPC
	UnknownServer
	UnknownGRPCServer
	OtherCRIVersion
	RequestForbidden
	ServerError
	Initializing
	CRIDisabled
	CRIPluginFailed
	InotifyLimit
	RuntimeNotReady
	NetworkNotReady
	NetworkConfigRejected
	Unstable
	ServiceFailed

	PodStarting
	SandboxImage
	NoOCIRuntime
	NoShim
	ShimMismatch
	NoRuntimeType
	RootOnOverlay
	DiskFull
	ReadOnly
	NoSystemd
	NoOOMScore
	SandboxFailed
	PodNotRemoved

	PreflightFailed

	kindCount
)
