package crigrpc

import (
	"context"
	"encoding/json"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

func (c *connection) call(ctx context.Context, method string, request, response proto.Message) error {
	return c.client.callCRI(ctx, c.criVersion, method, request, response)
}

func (c *connection) callImageService(ctx context.Context, method string, request, response proto.Message) error {
	return c.client.call(ctx, "/runtime."+c.criVersion+".ImageService/"+method, request, response)
}

func (c *connection) Ping(ctx context.Context) {
	_ = c.call(ctx, "Version", &runtimeapi.VersionRequest{}, &runtimeapi.VersionResponse{}) // an error is an answer too
}

func (c *connection) ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error) {
	var response runtimeapi.ListPodSandboxResponse
	filter := &runtimeapi.PodSandboxFilter{LabelSelector: map[string]string{criprobe.TestPodLabel: "true"}}
	err := c.call(ctx, "ListPodSandbox", &runtimeapi.ListPodSandboxRequest{Filter: filter}, &response)
	return response.GetItems(), err
}

func (c *connection) RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (string, error) {
	var response runtimeapi.RunPodSandboxResponse
	err := c.call(ctx, "RunPodSandbox", &runtimeapi.RunPodSandboxRequest{Config: config}, &response)
	return response.GetPodSandboxId(), err
}

func (c *connection) PodStatus(ctx context.Context, id string) (criprobe.PodStatus, error) {
	var response runtimeapi.PodSandboxStatusResponse
	err := c.call(ctx, "PodSandboxStatus", &runtimeapi.PodSandboxStatusRequest{PodSandboxId: id, Verbose: true}, &response)
	if err != nil {
		return criprobe.PodStatus{}, err
	}
	if response.GetStatus() == nil { // its state would read as the zero value, which is ready
		return criprobe.PodStatus{}, &criprobe.ServerError{Code: codes.Unimplemented, Message: "the answer has no status"}
	}
	var status criprobe.PodStatus
	_ = json.Unmarshal([]byte(response.GetInfo()["info"]), &status) // its shape is each runtime's own
	status.Ready = response.GetStatus().GetState() == runtimeapi.PodSandboxState_SANDBOX_READY
	return status, nil
}

func (c *connection) StopPod(ctx context.Context, id string, deadline time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	return c.call(ctx, "StopPodSandbox", &runtimeapi.StopPodSandboxRequest{PodSandboxId: id}, &runtimeapi.StopPodSandboxResponse{})
}

func (c *connection) RemovePod(ctx context.Context, id string) error {
	return c.call(ctx, "RemovePodSandbox", &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id}, &runtimeapi.RemovePodSandboxResponse{})
}

func (c *connection) CreateContainer(ctx context.Context, podID string, pod *runtimeapi.PodSandboxConfig, config *runtimeapi.ContainerConfig) (string, error) {
	var response runtimeapi.CreateContainerResponse
	err := c.call(ctx, "CreateContainer", &runtimeapi.CreateContainerRequest{PodSandboxId: podID, SandboxConfig: pod, Config: config}, &response)
	return response.GetContainerId(), err
}

func (c *connection) StartContainer(ctx context.Context, id string) error {
	return c.call(ctx, "StartContainer", &runtimeapi.StartContainerRequest{ContainerId: id}, &runtimeapi.StartContainerResponse{})
}

func (c *connection) ContainerStatus(ctx context.Context, id string) (criprobe.ContainerStatus, error) {
	var response runtimeapi.ContainerStatusResponse
	err := c.call(ctx, "ContainerStatus", &runtimeapi.ContainerStatusRequest{ContainerId: id}, &response)
	status := response.GetStatus()
	return criprobe.ContainerStatus{
		State:      status.GetState().String(),
		ExitCode:   status.GetExitCode(),
		StartedAt:  time.Unix(0, status.GetStartedAt()),
		FinishedAt: time.Unix(0, status.GetFinishedAt()),
		Reason:     status.GetReason(),
		Message:    status.GetMessage(),
	}, err
}

func (c *connection) HasImage(ctx context.Context, name string) (bool, error) {
	var response runtimeapi.ImageStatusResponse
	err := c.callImageService(ctx, "ImageStatus", &runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: name}}, &response)
	return response.GetImage() != nil, err
}

func (c *connection) ListImages(ctx context.Context) ([]*runtimeapi.Image, error) {
	var response runtimeapi.ListImagesResponse
	err := c.callImageService(ctx, "ListImages", &runtimeapi.ListImagesRequest{}, &response)
	return response.GetImages(), err
}
