package readiness

import "github.com/runtimewait/runtimewait/internal/fault"

// Reason is a stable CamelCase word for a state, usable as a Kubernetes condition's reason.
// Later releases may add more.
type Reason string

// Permanent reports whether waiting alone will not help, as [Error.Permanent] does for an error.
func (r Reason) Permanent() bool { return fault.Reason(r).Permanent() }

// ReasonReady is the reason of success.
const ReasonReady = Reason(fault.ReasonReady)

// Waiting may help with these.
const (
	ReasonSocketMissing     = Reason(fault.ReasonSocketMissing)     // there is no socket yet, or no file or context that a setting names
	ReasonConnectionRefused = Reason(fault.ReasonConnectionRefused) // nothing listens on the socket or port
	ReasonUnreachable       = Reason(fault.ReasonUnreachable)       // the name, route, proxy, ssh or engine on the way failed
	ReasonNoAnswer          = Reason(fault.ReasonNoAnswer)          // the server was silent or hung up
	ReasonInitializing      = Reason(fault.ReasonInitializing)      // containerd's CRI is still starting
	ReasonServerError       = Reason(fault.ReasonServerError)       // the server answered with an error, or unreadably
	ReasonRuntimeNotReady   = Reason(fault.ReasonRuntimeNotReady)   // CRI's RuntimeReady is false or absent
	ReasonNetworkNotReady   = Reason(fault.ReasonNetworkNotReady)   // CRI's NetworkReady is false or absent, and WithNetworkReady needs it
	ReasonUnstable          = Reason(fault.ReasonUnstable)          // ready, but not yet for as long as WithStableFor or an earlier crash asks
	ReasonTLSNotReady       = Reason(fault.ReasonTLSNotReady)       // TLS files are missing, half written or not yet matching
	ReasonContainerNotReady = Reason(fault.ReasonContainerNotReady) // the node is absent, created, booting, paused or restarting

	ReasonSandboxImageUnavailable = Reason(fault.ReasonSandboxImageUnavailable) // the test pod's image is absent and cannot be pulled
)

// These are permanent. Someone has to repair them, and by default a wait leaves time for that until its deadline: see [WithFailFast].
const (
	ReasonNotASocket       = Reason(fault.ReasonNotASocket)       // a directory or file is at the socket's path
	ReasonPermissionDenied = Reason(fault.ReasonPermissionDenied) // by a file's mode, ssh, sudo, or an HTTP 401 or 403
	ReasonCRIDisabled      = Reason(fault.ReasonCRIDisabled)      // containerd runs without its CRI plugin
	ReasonCRIPluginFailed  = Reason(fault.ReasonCRIPluginFailed)  // containerd's CRI plugin failed to load
	ReasonWrongProtocol    = Reason(fault.ReasonWrongProtocol)    // something else answers there
	ReasonTLSRejected      = Reason(fault.ReasonTLSRejected)      // one side refused the other's certificate
	ReasonContainerExited  = Reason(fault.ReasonContainerExited)  // the node has exited or could not start
	ReasonUnsupported      = Reason(fault.ReasonUnsupported)      // there is no usable ssh here, or no usable tool on the node
	ReasonSandboxFailed    = Reason(fault.ReasonSandboxFailed)    // the test pod or its container could not be started or removed
	ReasonServiceFailed    = Reason(fault.ReasonServiceFailed)    // the unit has failed, is masked or is crash-looping: see WithFailOnDeadService
	ReasonSeveralRuntimes  = Reason(fault.ReasonSeveralRuntimes)  // kubeadm would find more than one socket, and refuse
)

// These are permanent, and end a wait at once.
const (
	ReasonInvalidEndpoint = Reason(fault.ReasonInvalidEndpoint)
	ReasonInvalidOption   = Reason(fault.ReasonInvalidOption)
	ReasonPreflightFailed = Reason(fault.ReasonPreflightFailed)
)
