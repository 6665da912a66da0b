package preflight

import (
	"errors"
	"fmt"
	"strings"
)

// Runtime is what the running daemon has reported about itself.
type Runtime struct {
	Name, Version string
	// CRIVersion is "v1" or "v1alpha2". It is "" if the runtime was not probed over CRI,
	// or was probed through a crictl too old to tell.
	CRIVersion string
	// CgroupDriver is from CRI RuntimeConfig or Docker's info, or "" if the runtime has neither.
	CgroupDriver string
	// Info is from verbose CRI Status. It can hold passwords, which no finding quotes.
	Info map[string]string
	// NetworkReady and NetworkMessage are the status and message of that CRI condition.
	NetworkReady   bool
	NetworkMessage string
	// PID is the process that answers on the socket, in the node's /proc, or 0 if that is not known.
	PID int
	// Err, if set, is why CgroupDriver, Info and the network's state are missing. It matches
	// context.DeadlineExceeded if Docker's info or CRI's verbose Status got no answer within 10 s,
	// and [errors.ErrUnsupported] if the API that was probed has neither request.
	Err error
	// LostContainerd is true if dockerd cannot reach its containerd.
	LostContainerd bool
	// APIVersion and MinAPIVersion are the newest and oldest Docker API that the daemon serves, or "" if not known.
	APIVersion, MinAPIVersion string
	// ClientAPIVersion is the value of DOCKER_API_VERSION, or "" if that is not set.
	ClientAPIVersion string
}

func (r Runtime) title() string {
	if r.Name == "" {
		return "the runtime"
	}
	return strings.TrimSpace(r.Name + " " + r.Version)
}

// isCRI reports whether the facts came over CRI.
func (r Runtime) isCRI() bool {
	return r.CRIVersion != "" || len(r.Info) > 0 || r.NetworkReady || r.NetworkMessage != ""
}

// firstWithRuntimeConfig has the releases that added CRI RuntimeConfig.
// cri-dockerd is not here, because it reports dockerd's version as its own.
var firstWithRuntimeConfig = map[string]version{"containerd": {2, 0}, "cri-o": {1, 28}}

// servesRuntimeConfig also goes by the release, because an old crictl cannot make that request.
func (r Runtime) servesRuntimeConfig() bool {
	first, known := firstWithRuntimeConfig[r.Name]
	release, _ := parseVersion(r.Version)
	return r.isCRI() && (r.CgroupDriver != "" || known && !release.before(first))
}

// notReported is the error for a fact that r.Err has kept from a check.
func (r Runtime) notReported(fact string) error {
	if errors.Is(r.Err, errors.ErrUnsupported) {
		return fmt.Errorf("%s does not report %s over this API", r.title(), fact)
	}
	return fmt.Errorf("%s did not report %s: %w", r.title(), fact, r.Err)
}

func notProbedOverCRI(r Runtime, fact string) Finding {
	return Finding{
		Result: Unknown, Message: fmt.Sprintf("%s was not probed over CRI, so %s is not known", r.title(), fact),
		Hint: "check the CRI socket that the kubelet will use",
	}
}

// hidesHandlerOptions is true up to containerd 1.4, which prints them as {} or null whatever they hold.
func (r Runtime) hidesHandlerOptions() bool {
	release, ok := parseVersion(r.Version)
	return ok && release.before(version{1, 5})
}
