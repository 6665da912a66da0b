package probe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

const (
	runtimeReady   = "RuntimeReady"
	networkReady   = "NetworkReady"
	maxConditions  = 32
	notInitialized = "server is not initialized yet"
)

// criRuntime is a CRI runtime, over gRPC or through crictl. An error that it answered with is a [cri.ServerError].
type criRuntime interface {
	verboseStatus(ctx context.Context) (cri.Status, error)
	cgroupDriver(ctx context.Context) (string, error)
	// listPods returns the sandboxes that have the test pod's label.
	listPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error)
	runPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (id string, err error)
	removePod(ctx context.Context, id string) error
}

// judgeStatus needs only RuntimeReady, and NetworkReady if wanted: other conditions are false on healthy daemons.
// It returns an error if the runtime stopped answering.
func judgeStatus(ctx context.Context, runtime criRuntime, status cri.Status, needNetwork bool) (Result, error) {
	result := Result{API: runtimes.CRI, Runtime: status.Runtime, Version: status.Version, APIVersion: status.APIVersion, cri: runtime}
	for _, c := range status.Conditions[:min(len(status.Conditions), maxConditions)] {
		result.Conditions = append(result.Conditions, cri.Condition{Type: text.Sanitize(c.Type), Status: c.Status, Reason: text.Sanitize(c.Reason), Message: text.Sanitize(c.Message)})
	}
	if problem := unmet(status, runtimeReady); problem != "" {
		return result.Failed(fault.RuntimeNotReady, "%s %s", result.Title(), problem), nil
	}
	// cri-dockerd answers Status from a cache for a minute after dockerd has died. It does not cache the list of pods.
	// A proxy that withholds the list says nothing about dockerd.
	if status.Runtime == "docker" {
		_, err := runtime.listPods(ctx)
		if answer := serverError(err); answer == nil && err != nil {
			return Result{}, err
		} else if answer != nil && answer.Code != codes.Unimplemented && answer.Code != codes.PermissionDenied {
			return result.Failed(fault.RuntimeNotReady, "cri-dockerd reports RuntimeReady, but cannot list pods: %s", text.Sanitize(answer.Message)), nil
		}
	}
	if problem := unmet(status, networkReady); problem != "" && needNetwork {
		return judgeNetwork(ctx, runtime, result, problem), nil
	}
	return result, nil
}

// judgeNetwork adds why containerd has loaded no CNI config, which its condition does not say.
func judgeNetwork(ctx context.Context, runtime criRuntime, result Result, problem string) Result {
	if result.Runtime == "containerd" {
		status, _ := runtime.verboseStatus(ctx) // the condition stands without it
		if load := status.Info["lastCNILoadStatus"]; load != "" && load != "OK" {
			kind := fault.NetworkConfigRejected
			if strings.Contains(load, "no network config found") {
				kind = fault.NetworkNotReady
			}
			return result.Failed(kind, "%s %s (its last CNI load status: %s)", result.Title(), problem, text.Sanitize(load))
		}
	}
	return result.Failed(fault.NetworkNotReady, "%s %s", result.Title(), problem)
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
			return "reports " + condition + "=false" + text.Suffix(text.Sanitize(strings.Trim(c.Reason+": "+c.Message, ": ")))
		}
	}
	return problem
}

// judgeCRIError matches a text, since containerd gives its start-up no code of its own: Unknown on 1.x, Unavailable on 2.x.
func judgeCRIError(message string) Result {
	result := Result{API: runtimes.CRI}
	if strings.Contains(message, notInitialized) {
		result.Runtime = "containerd"
		return result.Failed(fault.Initializing, "containerd is up, but its CRI plugin says: %s", text.Sanitize(message))
	}
	return result.Failed(fault.ServerError, "the runtime answered with an error: %s", text.Sanitize(message))
}

// judgePlugins says why a containerd serves no CRI.
func judgePlugins(version string, plugins []cri.Plugin) Result {
	result := Result{API: runtimes.CRI, Runtime: "containerd", Version: version}
	// On 2.x the two io.containerd.cri.v1 plugins load even when this one is disabled.
	service := slices.IndexFunc(plugins, func(p cri.Plugin) bool { return p.Type == "io.containerd.grpc.v1" && p.ID == "cri" })
	switch {
	case service < 0:
		return result.Failed(fault.CRIDisabled, "%s is running without its CRI plugin", result.Title())
	case plugins[service].InitError == "":
		return result.Failed(fault.OtherCRIVersion, "%s has its CRI plugin, but does not serve the CRI version that was requested", result.Title())
	}
	kind, cause := fault.CRIPluginFailed, plugins[service].InitError
	if strings.Contains(cause, "fsnotify watcher") && strings.Contains(cause, "too many open files") {
		kind = fault.InotifyLimit
	}
	// The CRI plugin says only that it misses a snapshotter. That one's own error says why.
	for _, p := range plugins {
		if p.Type == "io.containerd.snapshotter.v1" && p.InitError != "" && strings.Contains(cause, "snapshotter "+strconv.Quote(p.ID)) {
			cause += "; that snapshotter did not load: " + p.InitError
		}
	}
	return result.Failed(kind, "%s could not load its CRI plugin: %s", result.Title(), text.Sanitize(cause))
}

// judgeAPI refuses an answer in an API other than the wanted one.
func judgeAPI(result Result, wanted string) Result {
	switch {
	case wanted == "" || result.API == "" || result.API == wanted:
		return result
	case result.API == runtimes.Docker:
		return result.Failed(fault.FoundDocker, "%s answers here with the Docker API, not the %s API", result.Title(), wanted)
	}
	result.Conditions = nil
	return result.Failed(fault.FoundCRI, "%s answers here with gRPC, but not with the %s API", result.Title(), wanted)
}

func describeCRI(ctx context.Context, runtime criRuntime, facts *preflight.Runtime) error {
	status, err := runtime.verboseStatus(ctx)
	if fault.Is(err, fault.Silent) {
		return context.DeadlineExceeded
	}
	if err != nil {
		return cmp.Or(ctx.Err(), errors.New("verbose Status failed")) // its own words might quote the config
	}
	facts.Info, facts.NetworkReady = status.Info, unmet(status, networkReady) == ""
	if i := slices.IndexFunc(status.Conditions, func(c cri.Condition) bool { return c.Type == networkReady }); i >= 0 {
		facts.NetworkMessage = text.Sanitize(cmp.Or(status.Conditions[i].Message, status.Conditions[i].Reason))
	}
	facts.CgroupDriver, err = runtime.cgroupDriver(ctx)
	return err
}
