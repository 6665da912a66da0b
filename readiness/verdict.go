package readiness

import (
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// The verdicts on a CRI runtime's answers, whether they came over gRPC or from its tools.

const (
	runtimeReady   = "RuntimeReady"
	networkReady   = "NetworkReady"
	maxConditions  = 32
	notInitialized = "server is not initialized yet"
)

// judgeStatus needs RuntimeReady only, and NetworkReady if asked: others are false on healthy daemons.
func judgeStatus(status cri.Status, s session, needNetwork bool) observation {
	seen := observation{api: CRI, runtime: status.Runtime, version: status.Version, apiVersion: status.APIVersion, session: s}
	for _, c := range status.Conditions[:min(len(status.Conditions), maxConditions)] {
		seen.conditions = append(seen.conditions, Condition{text.Quote(c.Type), c.Status, text.Quote(c.Reason), text.Quote(c.Message)})
	}
	if problem := unmet(status, runtimeReady); problem != "" {
		return seen.failed(fault.RuntimeNotReady, "%s %s", seen.title(), problem)
	}
	if problem := unmet(status, networkReady); problem != "" && needNetwork {
		return seen.failed(fault.NetworkNotReady, "%s %s", seen.title(), problem)
	}
	return seen
}

// unmet says why a condition does not hold, or returns "".
func unmet(status cri.Status, condition string) string {
	problem := "does not report " + condition
	for _, c := range status.Conditions {
		switch {
		case c.Type != condition:
		case c.Status:
			problem = ""
		default:
			return strings.TrimRight("reports "+condition+"=false: "+text.Quote(strings.Trim(c.Reason+": "+c.Message, ": ")), ": ")
		}
	}
	return problem
}

// judgeCRIError matches a text, since containerd gives its start-up no code of its own: Unknown on 1.x, Unavailable on 2.x.
func judgeCRIError(message string) observation {
	seen := observation{api: CRI}
	if strings.Contains(message, notInitialized) {
		seen.runtime = "containerd"
		return seen.failed(fault.Initializing, "containerd is up, but its CRI plugin says: %s", text.Quote(message))
	}
	return seen.failed(fault.ServerError, "the runtime answered with an error: %s", text.Quote(message))
}

// judgePlugins says why a containerd serves no CRI.
func judgePlugins(version string, plugins []cri.Plugin) observation {
	seen := observation{api: CRI, runtime: "containerd", version: version}
	// On 2.x the two io.containerd.cri.v1 plugins load even when this one is disabled.
	service := slices.IndexFunc(plugins, func(p cri.Plugin) bool { return p.Type == "io.containerd.grpc.v1" && p.ID == "cri" })
	if service >= 0 && plugins[service].InitError != "" {
		return seen.failed(fault.CRIPluginFailed, "%s could not load its CRI plugin: %s", seen.title(), text.Quote(plugins[service].InitError))
	}
	if service >= 0 {
		seen.hint = "use a crictl and a kubelet of the runtime's own age"
		return seen.failed(fault.FoundStranger, "%s has its CRI plugin, but not the CRI version that was asked for", seen.title())
	}
	return seen.failed(fault.CRIDisabled, "%s is running without its CRI plugin", seen.title())
}

// judgeAPI refuses an answer in an API other than the wanted one.
func judgeAPI(seen observation, wanted API) observation {
	switch {
	case wanted == "" || seen.api == "" || seen.api == wanted:
		return seen
	case seen.api == Docker:
		return seen.failed(fault.FoundDocker, "%s answers here with the Docker API, not the %s API", seen.title(), wanted)
	}
	seen.conditions = nil
	return seen.failed(fault.FoundCRI, "%s answers here with gRPC, but not with the %s API", seen.title(), wanted)
}
