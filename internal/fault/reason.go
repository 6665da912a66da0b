package fault

// Reason is a public word for a state. Package readiness documents each.
type Reason string

// ReasonReady is the reason of success.
const ReasonReady Reason = "Ready"

// Waiting may help with these.
const (
	ReasonSocketMissing           Reason = "SocketMissing"
	ReasonConnectionRefused       Reason = "ConnectionRefused"
	ReasonUnreachable             Reason = "Unreachable"
	ReasonNoAnswer                Reason = "NoAnswer"
	ReasonInitializing            Reason = "Initializing"
	ReasonServerError             Reason = "ServerError"
	ReasonRuntimeNotReady         Reason = "RuntimeNotReady"
	ReasonNetworkNotReady         Reason = "NetworkNotReady"
	ReasonUnstable                Reason = "Unstable"
	ReasonTLSNotReady             Reason = "TLSNotReady"
	ReasonContainerNotReady       Reason = "ContainerNotReady"
	ReasonSandboxImageUnavailable Reason = "SandboxImageUnavailable"
)

// These are permanent.
const (
	ReasonNotASocket       Reason = "NotASocket"
	ReasonPermissionDenied Reason = "PermissionDenied"
	ReasonCRIDisabled      Reason = "CRIDisabled"
	ReasonCRIPluginFailed  Reason = "CRIPluginFailed"
	ReasonWrongProtocol    Reason = "WrongProtocol"
	ReasonTLSRejected      Reason = "TLSRejected"
	ReasonContainerExited  Reason = "ContainerExited"
	ReasonUnsupported      Reason = "Unsupported"
	ReasonSandboxFailed    Reason = "SandboxFailed"
	ReasonServiceFailed    Reason = "ServiceFailed"
	ReasonSeveralRuntimes  Reason = "SeveralRuntimes"
	ReasonInvalidEndpoint  Reason = "InvalidEndpoint"
	ReasonInvalidOption    Reason = "InvalidOption"
	ReasonPreflightFailed  Reason = "PreflightFailed"
)

// Permanent reports whether waiting alone cannot fix the state.
func (r Reason) Permanent() bool {
	switch r {
	case ReasonNotASocket, ReasonPermissionDenied, ReasonCRIDisabled, ReasonCRIPluginFailed, ReasonWrongProtocol, ReasonTLSRejected, ReasonContainerExited,
		ReasonUnsupported, ReasonSandboxFailed, ReasonServiceFailed, ReasonSeveralRuntimes,
		ReasonInvalidEndpoint, ReasonInvalidOption, ReasonPreflightFailed:
		return true
	}
	return false
}
