package tools

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

func (s *session) Ping(ctx context.Context) {
	if s.tools.Concurrent {
		_, _ = s.run(ctx, s.crictlCommand(time.Second, "version")...) // a failure has crossed the link too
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
	timeout := (probe.TimeLimit(ctx) - time.Second) / 2 // crictl doubles it for this request, and has to end before ctx does
	output, err := s.run(ctx, append(argv, s.crictlCommand(timeout, "runp", "/dev/stdin")...)...)
	if err == nil && output.NotFound("sh") && !strings.Contains(output.Stderr+output.Stdout, "rpc error") {
		return "", fault.Newf(fault.NoTool, "the node has no sh, which is needed to start a test pod through crictl")
	}
	if err := s.crictlError(output, err); err != nil {
		return "", err
	}
	return podID(output.Stdout), nil
}

// podID returns the last line that is one word. A caller's function may add lines, such as ssh's "Connection to node closed."
func podID(stdout string) string {
	var id string
	for line := range strings.Lines(stdout) {
		if words := strings.Fields(line); len(words) == 1 {
			id = words[0]
		}
	}
	return id
}

func (s *session) PodStatus(ctx context.Context, id string) (criprobe.PodStatus, error) {
	output, err := s.crictl(ctx, "inspectp", "--output", "json", id)
	if err != nil {
		return criprobe.PodStatus{}, err
	}
	pod := jsonIn[struct {
		Status struct{ State string }
		Info   criprobe.PodInfo
	}](output)
	if pod.Status.State != "" {
		return criprobe.PodStatus{Ready: pod.Status.State == runtimeapi.PodSandboxState_SANDBOX_READY.String(), Process: pod.Info.ProcessStatus}, nil
	}
	err = s.crictlError(output, nil)
	if criprobe.AsServerError(err) != nil || s.isLost(ctx, err) {
		return criprobe.PodStatus{}, err
	}
	// A caller's function may not know this command.
	return criprobe.PodStatus{}, &criprobe.ServerError{Code: codes.Unimplemented, Message: "crictl inspectp printed no status"}
}

// isLost reports whether a command failed for want of a connection to the runtime.
func (s *session) isLost(ctx context.Context, failure error) bool {
	if !fault.Is(failure, fault.Unreachable) {
		return fault.Is(failure, fault.HungUp) || fault.Is(failure, fault.Silent)
	}
	// A caller's function that refuses an unknown command looks the same, but it still runs the probe's.
	output, err := s.crictl(ctx, "info", "--quiet")
	return err != nil || output.Code != 0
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
