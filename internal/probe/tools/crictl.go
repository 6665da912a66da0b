package tools

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/cri"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

func (s *session) crictlCommand(timeout time.Duration, args ...string) []string {
	address := (&url.URL{Scheme: "unix", Path: s.path}).String()
	argv := []string{"crictl", "--runtime-endpoint", address, "--image-endpoint", address, "--timeout", timeout.String()}
	if !s.tools.oldCrictl {
		argv = append(argv, "--max-retries=0") // its own retries would outlast the attempt, and so lose the cause
	}
	return slices.Concat(argv, args)
}

func (s *session) crictl(ctx context.Context, args ...string) (node.Output, error) {
	output, err := s.run(ctx, s.crictlCommand(toolTimeout(ctx), args...)...)
	if !s.tools.oldCrictl && strings.Contains(output.Stderr+output.Stdout, "not defined: -max-retries") {
		s.tools.oldCrictl = true
		return s.crictl(ctx, args...)
	}
	return output, err
}

func (s *session) ctr(ctx context.Context, args ...string) (node.Output, error) {
	limit := toolTimeout(ctx).String()
	return s.run(ctx, append([]string{"ctr", "--address", s.path, "--connect-timeout", limit, "--timeout", limit}, args...)...)
}

// crictlInfo is the output of crictl info, which exits 0 whatever the conditions say.
type crictlInfo struct {
	Status            *struct{ Conditions []probe.Condition }
	Config, CNIConfig json.RawMessage
	LastCNILoadStatus string
}

func (s *session) probeCrictl(ctx context.Context) probe.Result {
	output, err := s.crictl(ctx, "info", "--quiet")
	if err != nil {
		return probe.Failure(err)
	}
	if info := jsonIn[crictlInfo](output); info.Status != nil {
		status := s.crictlVersion(ctx)
		status.Conditions = info.Status.Conditions
		result, err := cri.JudgeStatus(ctx, s, status, s.tools.NetworkReady)
		if err != nil {
			return probe.Failure(err)
		}
		return result
	}
	result := s.explainFailure("crictl", output)
	switch kind := result.Fault.Kind; {
	case strings.Contains(output.Stderr+output.Stdout, cri.NotInitialized):
		return cri.JudgeError(cri.NotInitialized)
	case kind == fault.ServerError && output.Code != 0:
		return cri.JudgeError(toolError(output))
	case kind == fault.UnknownServer, kind == fault.NoTool:
		// ctr cannot say that CRI is ready, but it can say why it is absent.
		if why := s.probePlugins(ctx); why.Answered() && (kind != fault.NoTool || why.Fault.Kind != fault.OtherCRIVersion) {
			return why
		}
	}
	return result
}

func (s *session) crictlVersion(ctx context.Context) cri.Status {
	output, err := s.crictl(ctx, "version")
	if err != nil || output.Code != 0 {
		return cri.Status{}
	}
	status := cri.Status{Runtime: valueOf(output.Stdout, "RuntimeName:"), Version: valueOf(output.Stdout, "RuntimeVersion:")}
	// crictl 1.23 and older use v1alpha2 even where v1 is served, so only v1 says anything about the runtime.
	if valueOf(output.Stdout, "RuntimeApiVersion:") == "v1" {
		status.APIVersion = "v1"
	}
	return status
}

func (s *session) probeCtr(ctx context.Context) probe.Result {
	output, err := s.ctr(ctx, "version")
	if err != nil {
		return probe.Failure(err)
	}
	_, server, _ := strings.Cut(output.Stdout, "Server:")
	if version := valueOf(server, "Version:"); version != "" && output.Code == 0 {
		return probe.Result{API: runtimes.Containerd, Runtime: "containerd", Version: version}
	}
	return s.explainFailure("ctr", output)
}

// probePlugins returns a result with no API if ctr does not know.
func (s *session) probePlugins(ctx context.Context) probe.Result {
	containerd := s.probeCtr(ctx)
	if !containerd.Answered() {
		return containerd
	}
	output, err := s.ctr(ctx, "plugins", "ls", "--detailed")
	if err != nil || output.Code != 0 {
		return probe.Result{}
	}
	var plugins []cri.Plugin
	for _, entry := range strings.Split("\n"+output.Stdout, "\nType:")[1:] {
		plugins = append(plugins, cri.Plugin{Type: valueOf("Type:"+entry, "Type:"), ID: valueOf(entry, "ID:"), InitError: valueOf(entry, "Message:")})
	}
	return cri.JudgePlugins(containerd.Version, plugins)
}

func (s *session) VerboseStatus(ctx context.Context) (cri.Status, error) {
	output, err := s.crictl(ctx, "info")
	if err != nil {
		return cri.Status{}, err
	}
	info := jsonIn[crictlInfo](output)
	if info.Status == nil {
		return cri.Status{}, s.explainFailure("crictl", output).Fault
	}
	return cri.Status{
		Conditions: info.Status.Conditions,
		Info:       map[string]string{"config": string(info.Config), "cniconfig": string(info.CNIConfig), "lastCNILoadStatus": info.LastCNILoadStatus},
	}, nil
}

func (s *session) CgroupDriver(ctx context.Context) (string, error) {
	output, err := s.crictl(ctx, "runtime-config")
	switch {
	case err != nil:
		return "", err
	case output.Code == 0:
		return strings.ToLower(valueOf(output.Stdout, "cgroup driver:")), nil
	case text.ContainsAny(output.Stderr+output.Stdout, "Unimplemented", "No help topic"):
		return "", nil
	}
	return "", errors.New("crictl runtime-config failed" + text.Suffix(toolError(output)))
}

// crictlError returns nil if a command succeeded, and a [cri.ServerError] if the runtime refused it.
func (s *session) crictlError(output node.Output, err error) error {
	if err != nil || output.Code == 0 {
		return err
	}
	// A function that joins the two streams leaves the error on stdout. These commands print no config there.
	message := toolError(node.Output{Stderr: output.Stdout + "\n" + output.Stderr})
	_, status, isStatus := strings.Cut(message, "rpc error: code = ")
	switch code, description, _ := strings.Cut(status, " desc = "); {
	case !isStatus, code == "Unavailable":
		return s.explainFailure("crictl", output).Fault
	case code == "DeadlineExceeded":
		return &cri.ServerError{Code: codes.DeadlineExceeded, Message: description}
	case code == "Unimplemented":
		return &cri.ServerError{Code: codes.Unimplemented, Message: description}
	default:
		return &cri.ServerError{Code: codes.Unknown, Message: description}
	}
}

func (s *session) ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error) {
	output, err := s.crictl(ctx, "pods", "--label", cri.TestPodLabel+"=true", "--output", "json")
	if err := s.crictlError(output, err); err != nil {
		return nil, err
	}
	var response runtimeapi.ListPodSandboxResponse
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(jsonIn[json.RawMessage](output), &response) != nil {
		return nil, s.explainFailure("crictl", output).Fault
	}
	return response.GetItems(), nil
}

// runPod pipes the config in, since crictl takes it only as a file and the node is to be left without one.
func (s *session) RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (string, error) {
	encoded, err := json.Marshal(config) // crictl reads the Go field tags, not protobuf's JSON
	if err != nil {
		return "", err
	}
	argv := node.Script(node.PodScript, `config=$1; shift; printf %s "$config" | "$@"`, string(encoded))
	timeout := (probe.TimeLimit(ctx) - time.Second) / 2 // crictl doubles it for this request, and has to end before ctx does
	output, err := s.run(ctx, append(argv, s.crictlCommand(timeout, "runp", "/dev/stdin")...)...)
	if err == nil && output.NotFound("sh") && !strings.Contains(output.Stderr+output.Stdout, "rpc error") {
		return "", fault.Newf(fault.NoTool, "the node has no sh, which is needed to start a test pod through crictl")
	}
	if err := s.crictlError(output, err); err != nil {
		return "", err
	}
	return text.LastLines(output.Stdout, 1), nil
}

func (s *session) RemovePod(ctx context.Context, id string) error {
	return s.crictlError(s.crictl(ctx, "rmp", "--force", id))
}
