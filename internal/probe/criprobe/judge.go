package criprobe

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

const (
	runtimeReady  = "RuntimeReady"
	networkReady  = "NetworkReady"
	maxConditions = 32
)

// NotInitialized is what containerd answers while its CRI plugin starts.
const NotInitialized = "server is not initialized yet"

// JudgeStatus needs only RuntimeReady, and NetworkReady if wanted: other conditions are false on healthy daemons.
// The calls that were sent with Status have to succeed too, since kubeadm and the kubelet stop on them.
// It returns an error if the runtime stopped answering.
func JudgeStatus(ctx context.Context, runtime Client, status Status, needNetwork bool) (probe.Result, error) {
	result := probe.Result{API: runtimes.CRI, Runtime: status.Runtime, Version: status.Version, APIVersion: status.APIVersion}
	for _, c := range status.Conditions[:min(len(status.Conditions), maxConditions)] {
		safe := probe.Condition{Type: text.Sanitize(c.Type), Status: c.Status, Reason: text.Sanitize(c.Reason), Message: text.Sanitize(c.Message)}
		result.Conditions = append(result.Conditions, safe)
	}
	if problem := unmet(status, runtimeReady); problem != "" {
		return result.Failed(fault.RuntimeNotReady, "%s %s", result.Title(), problem), nil
	}
	if status.Failed != nil {
		answer := AsServerError(status.Failed)
		if answer == nil {
			return probe.Result{}, status.Failed
		}
		kind := fault.ServerError
		if status.Runtime == CRIDockerd {
			kind = fault.RuntimeNotReady // it passes the call on to dockerd, which that kind's hint names
		}
		return result.Failed(kind, "%s answered %s with an error: %s", result.Title(), status.Failed.Method, text.Sanitize(answer.Message)), nil
	}
	// A runtime that gives no name may be cri-dockerd too.
	if status.Runtime == CRIDockerd || status.Runtime == "" {
		refusal, err := checkPodList(ctx, runtime, status.Runtime)
		if err != nil {
			return probe.Result{}, err
		}
		if refusal != nil {
			result.Fault = refusal
			return result, nil
		}
	}
	if !needNetwork {
		return result, nil
	}
	if problem := unmet(status, networkReady); problem != "" {
		return judgeNetwork(ctx, runtime, result, problem), nil
	}
	return result, nil
}

// checkPodList finds a cri-dockerd whose dockerd has died. For a minute it answers Status from a cache, but never the list of pods.
// The error is that of a runtime which stopped answering.
func checkPodList(ctx context.Context, runtime Client, name string) (*fault.Error, error) {
	_, err := runtime.ListPods(ctx)
	if err == nil || IsWithheld(err) {
		return nil, nil
	}
	if answer := AsServerError(err); answer != nil {
		who := "the runtime"
		if name == CRIDockerd {
			who = "cri-dockerd"
		}
		return fault.Newf(fault.RuntimeNotReady, "%s reports RuntimeReady, but cannot list pods: %s", who, text.Sanitize(answer.Message)), nil
	}
	// A caller's exec function may allow only crictl info. Then both commands fail without reaching the runtime.
	commandFailed := fault.Is(err, fault.Unreachable) || fault.Is(err, fault.ServerError)
	if name == "" && commandFailed && ctx.Err() == nil {
		return nil, nil
	}
	return nil, err
}

// judgeNetwork adds why containerd has loaded no CNI config, which its condition does not say.
func judgeNetwork(ctx context.Context, runtime Client, result probe.Result, problem string) probe.Result {
	var load string
	if result.Runtime == Containerd {
		status, _ := runtime.VerboseStatus(ctx) // the condition stands without it
		load = status.Info["lastCNILoadStatus"]
	}
	if load == "" || load == "OK" {
		return result.Failed(fault.NetworkNotReady, "%s %s", result.Title(), problem)
	}
	kind := fault.NetworkConfigRejected
	if strings.Contains(load, "no network config found") {
		kind = fault.NetworkNotReady
	}
	return result.Failed(kind, "%s %s (its last CNI load status: %s)", result.Title(), problem, text.Sanitize(load))
}

// unmet says why a condition does not hold, or returns "".
func unmet(status Status, condition string) string {
	problem := "does not report " + condition
	for _, c := range status.Conditions {
		if c.Type != condition {
			continue
		}
		if !c.Status {
			return "reports " + condition + "=false" + text.Suffix(text.Sanitize(strings.Trim(c.Reason+": "+c.Message, ": ")))
		}
		problem = ""
	}
	return problem
}

// JudgeError matches a text, since containerd gives its start-up no code of its own: Unknown on 1.x, Unavailable on 2.x.
func JudgeError(message string) probe.Result {
	result := probe.Result{API: runtimes.CRI}
	if strings.Contains(message, NotInitialized) {
		result.Runtime = Containerd
		return result.Failed(fault.Initializing, "containerd is up, but its CRI plugin says: %s", text.Sanitize(message))
	}
	return result.Failed(fault.ServerError, "the runtime answered with an error: %s", text.Sanitize(message))
}

// JudgePlugins says why a containerd serves no CRI.
func JudgePlugins(version string, plugins []Plugin) probe.Result {
	result := probe.Result{API: runtimes.CRI, Runtime: Containerd, Version: version}
	// On 2.x the two io.containerd.cri.v1 plugins load even when this one is disabled.
	service := slices.IndexFunc(plugins, func(p Plugin) bool { return p.Type == "io.containerd.grpc.v1" && p.ID == "cri" })
	if service < 0 {
		return result.Failed(fault.CRIDisabled, "%s is running without its CRI plugin", result.Title())
	}
	cause := plugins[service].InitError
	if cause == "" {
		return result.Failed(fault.OtherCRIVersion, "%s has its CRI plugin, but does not serve the CRI version that was requested", result.Title())
	}
	kind := fault.CRIPluginFailed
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
