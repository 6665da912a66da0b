package wait

import (
	"fmt"
	"net"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/poll"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/target"
)

// hint fits a fault's usual fix to the platform, the socket and what the node has said.
func hint(place *target.Place, r *poll.Result) string {
	kind, socket := r.Fault.Kind, &r.Socket
	fix := kind.Hint
	switch tlsPort := net.JoinHostPort(socket.Host, "2376"); {
	case r.Service.Hint != "":
		return r.Service.Hint
	case kind == fault.PortRefused && socket.Port == "2375" && place.DindCertPath != "":
		return fmt.Sprintf("with DOCKER_TLS_CERTDIR set, docker:dind listens only on 2376: set DOCKER_HOST=tcp://%s DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=%s", tlsPort, place.DindCertPath)
	case kind == fault.PortRefused && socket.Port == "2375":
		return fmt.Sprintf("%s; a Docker with TLS, as docker:dind is by default, listens on 2376 instead (tcp://%s, with DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH)", fix, tlsPort)
	case kind == fault.CRIDisabled && place.Discovers:
		return fix + "; if this node is to use cri-dockerd or CRI-O, name that socket instead, so that it is waited for"
	case !strings.Contains(fix, "{"):
		return fix
	}
	fix = strings.ReplaceAll(fix, "{start}", runtimes.StartHint(place.OS, socket.Path))
	return strings.ReplaceAll(fix, "{log}", runtimes.LogHint(place.OS, socket.Path))
}
