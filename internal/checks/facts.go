package checks

import (
	"errors"
	"fmt"
	"strings"

	"github.com/runtimewait/runtimewait/internal/probe"
)

// facts is what the runtime has reported, with what the checks conclude from it.
type facts probe.Facts

func (r facts) title() string {
	if r.Name == "" {
		return "the runtime"
	}
	return strings.TrimSpace(r.Name + " " + r.Version)
}

// isCRI reports whether the facts came over CRI.
func (r facts) isCRI() bool {
	return r.CRIVersion != "" || len(r.Info) > 0 || r.NetworkReady || r.NetworkMessage != ""
}

// firstWithRuntimeConfig has the releases that added CRI RuntimeConfig.
// cri-dockerd is not here, because it reports dockerd's version as its own.
var firstWithRuntimeConfig = map[string]version{"containerd": {2, 0}, "cri-o": {1, 28}}

// servesRuntimeConfig also goes by the release, because an old crictl cannot make that request.
func (r facts) servesRuntimeConfig() bool {
	first, known := firstWithRuntimeConfig[r.Name]
	release, _ := parseVersion(r.Version)
	return r.isCRI() && (r.CgroupDriver != "" || known && !release.before(first))
}

// notReported is the error for a fact that r.Err has kept from a check.
func (r facts) notReported(fact string) error {
	if errors.Is(r.Err, errors.ErrUnsupported) {
		return fmt.Errorf("%s does not report %s over this API", r.title(), fact)
	}
	return fmt.Errorf("%s did not report %s: %w", r.title(), fact, r.Err)
}

func notProbedOverCRI(r facts, fact string) Finding {
	return Finding{
		Result: Unknown, Message: fmt.Sprintf("%s was not probed over CRI, so %s is not known", r.title(), fact),
		Hint: "check the CRI socket that the kubelet will use",
	}
}

// hidesHandlerOptions is true up to containerd 1.4, which prints them as {} or null whatever they hold.
func (r facts) hidesHandlerOptions() bool {
	release, ok := parseVersion(r.Version)
	return ok && release.before(version{1, 5})
}
