package readiness

import "github.com/runtimewait/runtimewait/internal/fault"

// Reason is a stable CamelCase word for a state, usable as a Kubernetes condition's reason.
// Later releases may add more.
type Reason string

// Permanent reports whether waiting alone will not help, as [Error.Permanent] does for an error.
func (r Reason) Permanent() bool { return fault.Reason(r).Permanent() }

// ReasonReady is the reason of success.
const ReasonReady Reason = "Ready"

// Waiting may help with these.
const (
	ReasonSocketMissing     Reason = "SocketMissing"     // there is no file at the socket's path
	ReasonConnectionRefused Reason = "ConnectionRefused" // nothing listens on the socket or port
	ReasonUnreachable       Reason = "Unreachable"       // the name, route, proxy, ssh or engine on the way failed
	ReasonNoAnswer          Reason = "NoAnswer"          // the server was silent or hung up
	ReasonInitializing      Reason = "Initializing"      // containerd's CRI is still starting
	ReasonServerError       Reason = "ServerError"       // the server answered with an error, or unreadably
	ReasonRuntimeNotReady   Reason = "RuntimeNotReady"   // CRI's RuntimeReady is false or absent
	ReasonNetworkNotReady   Reason = "NetworkNotReady"   // CRI's NetworkReady is false or absent, and WithNetworkReady needs it
	ReasonUnstable          Reason = "Unstable"          // ready, but not yet for as long as WithStableFor needs
	ReasonTLSNotReady       Reason = "TLSNotReady"       // TLS files are missing, half written or not yet matching
	ReasonContainerNotReady Reason = "ContainerNotReady" // the node is absent, created, booting, paused or restarting

	ReasonSandboxImageUnavailable Reason = "SandboxImageUnavailable" // the test pod's image is absent and cannot be pulled
)

// These are permanent. A wait gives up when one has held for the grace period of [WithFailFast].
const (
	ReasonNotASocket       Reason = "NotASocket"       // a directory or file is at the socket's path
	ReasonPermissionDenied Reason = "PermissionDenied" // by a file's mode, ssh, sudo, or an HTTP 401 or 403
	ReasonCRIDisabled      Reason = "CRIDisabled"      // containerd runs without its CRI plugin
	ReasonCRIPluginFailed  Reason = "CRIPluginFailed"  // containerd's CRI plugin failed to load
	ReasonWrongProtocol    Reason = "WrongProtocol"    // something else answers there
	ReasonTLSRejected      Reason = "TLSRejected"      // one side refused the other's certificate
	ReasonContainerExited  Reason = "ContainerExited"  // the node has exited or could not start
	ReasonUnsupported      Reason = "Unsupported"      // there is no usable ssh here, or no usable tool on the node
	ReasonSandboxFailed    Reason = "SandboxFailed"    // the test pod could not be started or removed
	ReasonServiceFailed    Reason = "ServiceFailed"    // the unit has failed, is masked or is crash-looping: see WithFailOnDeadService
)

// These are permanent, and end a wait at once.
const (
	ReasonInvalidEndpoint Reason = "InvalidEndpoint"
	ReasonInvalidOption   Reason = "InvalidOption"
	ReasonPreflightFailed Reason = "PreflightFailed"
)
