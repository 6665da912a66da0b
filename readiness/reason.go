package readiness

import "github.com/runtimewait/runtimewait/internal/fault"

// Reason is a stable CamelCase word for a state, usable as a Kubernetes condition's reason.
// Later releases may add more.
type Reason string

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
	ReasonNetworkNotReady   Reason = "NetworkNotReady"   // CRI's NetworkReady is false or absent, and was asked for
	ReasonUnstable          Reason = "Unstable"          // ready, but not yet for as long as WithStableFor asks
	ReasonTLSNotReady       Reason = "TLSNotReady"       // TLS files are missing, half written or not yet matching
	ReasonContainerNotReady Reason = "ContainerNotReady" // the node is absent, created, booting, paused or restarting
)

// These need a person. A wait gives up when one has held for the grace period of [WithFailFast].
const (
	ReasonNotASocket       Reason = "NotASocket"       // a folder or file is at the socket's path
	ReasonPermissionDenied Reason = "PermissionDenied" // by a file's mode, ssh, sudo, or an HTTP 401 or 403
	ReasonCRIDisabled      Reason = "CRIDisabled"      // containerd runs without its CRI plugin
	ReasonCRIPluginFailed  Reason = "CRIPluginFailed"  // containerd's CRI plugin failed to load
	ReasonWrongProtocol    Reason = "WrongProtocol"    // something else answers there
	ReasonTLSRejected      Reason = "TLSRejected"      // one side refused the other's certificate
	ReasonContainerExited  Reason = "ContainerExited"  // the node has exited or could not start
	ReasonUnsupported      Reason = "Unsupported"      // there is no usable ssh here, or no usable tool on the node
)

// These need a person, and end a wait at once.
const (
	ReasonInvalidEndpoint Reason = "InvalidEndpoint"
	ReasonInvalidOption   Reason = "InvalidOption"
	ReasonPreflightFailed Reason = "PreflightFailed"
)

func (r Reason) needsPerson() bool {
	switch r {
	case ReasonNotASocket, ReasonPermissionDenied, ReasonCRIDisabled, ReasonCRIPluginFailed, ReasonWrongProtocol,
		ReasonTLSRejected, ReasonContainerExited, ReasonUnsupported,
		ReasonInvalidEndpoint, ReasonInvalidOption, ReasonPreflightFailed:
		return true
	}
	return false
}

const seeLog = "read the runtime's log (journalctl -u containerd, crio or docker)"

// diagnoses gives each kind of fault its reason and its fix.
var diagnoses = [fault.Count]struct {
	reason Reason
	hint   string
}{
	fault.BadEndpoint: {ReasonInvalidEndpoint, "correct the endpoint"},
	fault.BadSetting:  {ReasonInvalidEndpoint, "correct that setting, or name the endpoint"},
	fault.BadOption:   {ReasonInvalidOption, "correct the options"},

	fault.Unreachable:       {ReasonUnreachable, "check the name, and that the machine is up and can be reached"},
	fault.ProxyFailed:       {ReasonUnreachable, "check the proxy, or add the host to NO_PROXY"},
	fault.ProxyForbidden:    {ReasonPermissionDenied, "give the proxy's credentials in its URL, or add the host to NO_PROXY"},
	fault.EngineUnreachable: {ReasonUnreachable, "check that the engine is running (docker info), and that DOCKER_HOST or the Docker context names the right one"},
	fault.NoSSH:             {ReasonUnsupported, "install the OpenSSH client, or use WithDialer"},
	fault.SSHConfig:         {ReasonUnsupported, "correct ssh's configuration until a plain ssh to the host works"},
	fault.SSHUnreachable:    {ReasonUnreachable, "check that the host is up and that its sshd listens on that port"},
	fault.SSHKey:            {ReasonPermissionDenied, "check the user's name, and add a key that the host accepts to ssh-agent or to ssh's config"},
	fault.HostKeyUnknown:    {ReasonPermissionDenied, "verify the key and add it to known_hosts, or set StrictHostKeyChecking accept-new in ssh's config"},
	fault.HostKeyChanged:    {ReasonPermissionDenied, "only if the host was rebuilt, remove its old key with ssh-keygen -R and add the new one"},
	fault.SudoForbidden:     {ReasonPermissionDenied, "give the user NOPASSWD in sudoers, or log in as one who may open the socket"},
	fault.NoSudo:            {ReasonUnsupported, "install sudo on the host, or log in as root without ?sudo"},
	fault.NoBridge:          {ReasonUnsupported, "install perl or socat on the node"},
	fault.NoTool:            {ReasonUnsupported, "put that tool in the node's PATH; for container:// and ssh://, perl or socat will do too"},

	fault.ContainerAbsent:   {ReasonContainerNotReady, "check the name with docker ps -a, and that this is the right engine"},
	fault.ContainerStopped:  {ReasonContainerNotReady, "start or unpause it (docker start, docker unpause)"},
	fault.ContainerStarting: {ReasonContainerNotReady, "allow more time, or see where it is stuck with docker logs"},
	fault.ContainerExited:   {ReasonContainerExited, "read the rest with docker logs, fix the cause and start it again"},

	fault.SocketMissing:   {ReasonSocketMissing, "start the runtime (systemctl start containerd, crio or docker), or check the path"},
	fault.NotASocket:      {ReasonNotASocket, "a bind mount made before the socket existed leaves a folder: remove it, restart the runtime, and mount the socket's folder instead"},
	fault.SocketForbidden: {ReasonPermissionDenied, "run as root (over ssh, add ?sudo), or join the socket's group and log in again"},
	fault.SocketRefused:   {ReasonConnectionRefused, "the runtime has stopped or crashed: start it, and " + seeLog},
	fault.PortRefused:     {ReasonConnectionRefused, "check that the runtime is running and listens on that port"},

	fault.TLSFiles:          {ReasonTLSNotReady, "check DOCKER_CERT_PATH or the TLS options, and that docker:dind's /certs/client is shared with this job"},
	fault.TLSFileForbidden:  {ReasonPermissionDenied, "make the TLS files readable to this user"},
	fault.TLSUntrusted:      {ReasonTLSRejected, "use the ca.pem of the CA that signed the server's certificate, and check the clock"},
	fault.TLSWrongName:      {ReasonTLSRejected, "connect by one of those names, or add this one to the certificate (for docker:dind, DOCKER_TLS_SAN=DNS:name)"},
	fault.TLSClientRejected: {ReasonTLSRejected, "use a client certificate and key from the CA that the server trusts"},
	fault.TLSExpected:       {ReasonWrongProtocol, "turn TLS on with DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH, or with --tlscacert, --tlscert and --tlskey"},
	fault.TLSUnexpected:     {ReasonWrongProtocol, "use the TLS port (usually 2376), or turn TLS off by unsetting DOCKER_TLS_VERIFY and the TLS options"},

	fault.NotAsked:         {ReasonNoAnswer, "allow more time"},
	fault.Silent:           {ReasonNoAnswer, "a starting dockerd or CRI-O is silent too: allow more time, or " + seeLog},
	fault.HungUp:           {ReasonNoAnswer, "it may be restarting, or be a forwarder with nothing behind it: " + seeLog},
	fault.FoundDocker:      {ReasonWrongProtocol, "use --api docker; for Kubernetes, use a CRI socket such as /run/containerd/containerd.sock or /run/cri-dockerd.sock"},
	fault.FoundCRI:         {ReasonWrongProtocol, "use --api cri, or the other runtime's own socket (Docker's is /var/run/docker.sock)"},
	fault.FoundTTRPC:       {ReasonWrongProtocol, `use containerd's main socket, which has the same path without ".ttrpc"`},
	fault.FoundStranger:    {ReasonWrongProtocol, "check the path or port: use the runtime's own, such as /run/containerd/containerd.sock or /var/run/docker.sock"},
	fault.RequestForbidden: {ReasonPermissionDenied, "allow the request in the daemon's authorization plugin, or in the proxy before it"},
	fault.ServerError:      {ReasonServerError, seeLog},
	fault.Initializing:     {ReasonInitializing, "it is recovering its pods: allow more time, or " + seeLog},
	fault.CRIDisabled:      {ReasonCRIDisabled, `remove "cri" from disabled_plugins in containerd's config.toml and restart it`},
	fault.CRIPluginFailed:  {ReasonCRIPluginFailed, "correct that in containerd's config.toml and restart it"},
	fault.RuntimeNotReady:  {ReasonRuntimeNotReady, "if this is cri-dockerd, start dockerd; otherwise " + seeLog},
	fault.NetworkNotReady:  {ReasonNetworkNotReady, "install a CNI plugin; before kubeadm init there is normally none, so do not wait for the network then"},
	fault.Unstable:         {ReasonUnstable, "allow more time; if it keeps restarting, " + seeLog},
	fault.PreflightFailed:  {ReasonPreflightFailed, "fix what the failed checks name"},
}
