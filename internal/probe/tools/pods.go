package tools

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/text"
)

func (s *session) Ping(ctx context.Context) {
	if s.tools.Concurrent {
		_, _ = s.run(ctx, s.crictlCommand(time.Second, "version")...) // a failure has reached the node too
	}
}

func (s *session) ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error) {
	var response runtimeapi.ListPodSandboxResponse
	err := s.crictlJSON(ctx, &response, "pods", "--label", criprobe.TestPodLabel+"=true", "--output", "json")
	return response.GetItems(), err
}

// RunPod pipes the config in, since crictl takes it only as a file and no file is to be left on the node.
func (s *session) RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (string, error) {
	encoded, err := json.Marshal(config) // crictl reads the Go field tags, not protobuf's JSON
	if err != nil {
		return "", err
	}
	argv := node.Script(node.PodScript, `config=$1; shift; printf %s "$config" | "$@"`, string(encoded))
	timeout := toolTimeout(ctx) / 2 // crictl doubles it for this request
	output, err := s.run(ctx, append(argv, s.crictlCommand(timeout, "runp", "/dev/stdin")...)...)
	if err == nil && output.NotFound("sh") && !strings.Contains(output.Stderr+output.Stdout, "rpc error") {
		return "", fault.Newf(fault.NoTool, "the node has no sh, which is needed to start a test pod through crictl")
	}
	if err := s.crictlError(output, err); err != nil {
		return "", err
	}
	return printedID(output.Stdout), nil
}

// printedID returns the last line that is one word. A caller's function may add lines, such as ssh's "Connection to node closed."
func printedID(stdout string) string {
	var id string
	for line := range strings.Lines(stdout) {
		if words := strings.Fields(line); len(words) == 1 {
			id = words[0]
		}
	}
	return id
}

func (s *session) PodStatus(ctx context.Context, id string) (criprobe.PodStatus, error) {
	output, err := s.runOptional(ctx, "inspectp", s.crictlCommand(toolTimeout(ctx), "inspectp", "--output", "json", id))
	if err != nil {
		return criprobe.PodStatus{}, err
	}
	pod := jsonIn[struct {
		Status struct{ State string }
		Info   criprobe.PodStatus
	}](output)
	if pod.Status.State == "" {
		return criprobe.PodStatus{}, notServed("crictl inspectp printed no status")
	}
	pod.Info.Ready = pod.Status.State == runtimeapi.PodSandboxState_SANDBOX_READY.String()
	return pod.Info, nil
}

// CreateContainer pipes the pod's config to descriptor 3, and the container's to stdin.
func (s *session) CreateContainer(ctx context.Context, podID string, pod *runtimeapi.PodSandboxConfig, config *runtimeapi.ContainerConfig) (string, error) {
	const script = `config=$1; pod=$2; shift 2; printf %s "$pod" | { printf %s "$config" | "$@"; } 3<&0`
	encoded, configErr := json.Marshal(config)
	encodedPod, podErr := json.Marshal(pod)
	if err := errors.Join(configErr, podErr); err != nil {
		return "", err
	}
	// crictl.yaml can turn on a pull for each container.
	create := s.crictlCommand(toolTimeout(ctx), "create", "--no-pull", podID, "/dev/stdin", "/dev/fd/3")
	output, err := s.runOptional(ctx, "create", append(node.Script(node.PodScript, script, string(encoded), string(encodedPod)), create...))
	if err != nil {
		return "", err
	}
	id := printedID(output.Stdout)
	if id == "" {
		return "", notServed("crictl create printed no ID")
	}
	return id, nil
}

func (s *session) StartContainer(ctx context.Context, id string) error {
	_, err := s.runOptional(ctx, "start", s.crictlCommand(toolTimeout(ctx), "start", id))
	return err
}

func (s *session) ContainerStatus(ctx context.Context, id string) (criprobe.ContainerStatus, error) {
	output, err := s.runOptional(ctx, "inspect", s.crictlCommand(toolTimeout(ctx), "inspect", "--output", "json", id))
	if err != nil {
		return criprobe.ContainerStatus{}, err
	}
	container := jsonIn[struct{ Status *criprobe.ContainerStatus }](output)
	if container.Status == nil {
		return criprobe.ContainerStatus{}, notServed("crictl inspect printed no status")
	}
	return *container.Status, nil
}

// runOptional runs a crictl command that a caller's function may not know, and then returns Unimplemented.
// It takes two refusals, since one may be a dropped connection to the node.
func (s *session) runOptional(ctx context.Context, name string, argv []string) (output node.Output, err error) {
	for range 2 {
		output, err = s.run(ctx, argv...)
		if err != nil {
			return output, err
		}
		err = s.crictlError(output, nil)
		refused := fault.Is(err, fault.Unreachable) || fault.Is(err, fault.NoTool)
		if !refused || !s.isReachable(ctx) {
			return output, err
		}
	}
	return output, notServed("crictl " + name + " could not be run" + text.Suffix(toolError(output)))
}

func notServed(why string) error {
	return &criprobe.ServerError{Code: codes.Unimplemented, Message: why}
}

// isReachable reports whether the node still runs the probe's own command.
func (s *session) isReachable(ctx context.Context) bool {
	output, err := s.crictl(ctx, "info", "--quiet")
	return err == nil && output.Code == 0
}

func (s *session) StopPod(ctx context.Context, id string, deadline time.Duration) error {
	err := s.crictlError(s.run(ctx, s.crictlCommand(deadline, "stopp", id)...))
	answer := criprobe.AsServerError(err)
	if answer != nil && answer.Code == codes.DeadlineExceeded {
		// cri-dockerd ignores the deadline, and crictl removes no pod that is running. But there a sandbox is also
		// a container, which can be killed. A runtime that knows no such container says so, and nothing changes.
		_, _ = s.crictl(ctx, "stop", "--timeout", "0", id)
	}
	return err
}

func (s *session) RemovePod(ctx context.Context, id string) error {
	return s.crictlError(s.crictl(ctx, "rmp", "--force", id))
}

func (s *session) HasImage(ctx context.Context, name string) (bool, error) {
	output, err := s.crictl(ctx, "inspecti", "--quiet", "--", name)
	if err == nil && output.Code != 0 && strings.Contains(output.Stderr+output.Stdout, "no such image") {
		return false, nil
	}
	err = s.crictlError(output, err)
	return err == nil, err
}

func (s *session) ListImages(ctx context.Context) ([]*runtimeapi.Image, error) {
	var response runtimeapi.ListImagesResponse
	err := s.crictlJSON(ctx, &response, "images", "--output", "json")
	return response.GetImages(), err
}

// crictlJSON runs a command that prints one of CRI's responses.
func (s *session) crictlJSON(ctx context.Context, response proto.Message, args ...string) error {
	output, err := s.crictl(ctx, args...)
	if err := s.crictlError(output, err); err != nil {
		return err
	}
	decoder := protojson.UnmarshalOptions{DiscardUnknown: true}
	if err := decoder.Unmarshal(jsonIn[json.RawMessage](output), response); err != nil {
		return s.explainFailure("crictl", output).Fault
	}
	return nil
}

// crictlCodes are the codes that callers tell apart. Any other reads as Unknown.
var crictlCodes = []codes.Code{codes.DeadlineExceeded, codes.Canceled, codes.Unimplemented, codes.PermissionDenied}

// crictlError returns nil if a command succeeded, and a [criprobe.ServerError] if the runtime refused it.
func (s *session) crictlError(output node.Output, err error) error {
	if err != nil || output.Code == 0 {
		return err
	}
	// A function that joins the two streams leaves the error on stdout. A command that fails prints no config there.
	message := toolError(node.Output{Stderr: output.Stdout + "\n" + output.Stderr})
	_, status, isStatus := strings.Cut(message, "rpc error: code = ")
	name, description, _ := strings.Cut(status, " desc = ")
	// Unavailable is also crictl's code for a connection that failed.
	lostConnection := name == codes.Unavailable.String()
	if !isStatus || lostConnection {
		return s.explainFailure("crictl", output).Fault
	}
	for _, code := range crictlCodes {
		if name == code.String() {
			return &criprobe.ServerError{Code: code, Message: description}
		}
	}
	return &criprobe.ServerError{Code: codes.Unknown, Message: description}
}
