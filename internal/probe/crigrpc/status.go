package crigrpc

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

// statusRequest says what is requested besides the conditions, name and version.
type statusRequest struct{ verbose, imageFsInfo bool }

// Status requests the runtime's conditions, name and version, and with verbose its configuration.
// The error is that of CRI Status. That of Version is in the answer.
func (c *Client) Status(ctx context.Context, verbose bool) (criprobe.Status, error) {
	return c.status(ctx, statusRequest{verbose: verbose})
}

// firstCalls is [Client.Status] with ImageFsInfo: the three calls on which kubeadm and the kubelet stop.
func (c *Client) firstCalls(ctx context.Context) (criprobe.Status, error) {
	return c.status(ctx, statusRequest{imageFsInfo: true})
}

func (c *Client) status(ctx context.Context, request statusRequest) (criprobe.Status, error) {
	answer, err := c.statusIn(ctx, "v1", request)
	// v1alpha2 is the last resort, because calling it makes containerd record a deprecation warning.
	if criprobe.IsUnimplemented(err) {
		oldAnswer, oldErr := c.statusIn(ctx, "v1alpha2", request)
		if !criprobe.IsUnimplemented(oldErr) {
			answer, err = oldAnswer, oldErr
		}
	}
	// containerd has finished initializing between two of its answers.
	if answer.Failed != nil && strings.Contains(answer.Failed.Error(), criprobe.NotInitialized) {
		return c.statusIn(ctx, answer.APIVersion, request)
	}
	return answer, err
}

// statusIn sends the calls together, so that a slow runtime or link costs its delay once. v1 and v1alpha2 have the same messages.
func (c *Client) statusIn(ctx context.Context, apiVersion string, request statusRequest) (criprobe.Status, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // if Status fails, the other answers are not awaited
	prefix := "/runtime." + apiVersion
	versionCall := c.send(ctx, prefix+".RuntimeService/Version", &runtimeapi.VersionRequest{})
	var imageFsCall pending
	if request.imageFsInfo {
		imageFsCall = c.send(ctx, prefix+".ImageService/ImageFsInfo", &runtimeapi.ImageFsInfoRequest{})
	}
	var response runtimeapi.StatusResponse
	if err := c.callCRI(ctx, apiVersion, "Status", &runtimeapi.StatusRequest{Verbose: request.verbose}, &response); err != nil {
		return criprobe.Status{}, err
	}

	var identity runtimeapi.VersionResponse
	failed := failureOf("Version", versionCall.receive(ctx, &identity))
	if request.imageFsInfo && failed == nil {
		failed = failureOf("ImageFsInfo", imageFsCall.receive(ctx, &runtimeapi.ImageFsInfoResponse{}))
	}
	answer := criprobe.Status{
		APIVersion: apiVersion, Runtime: identity.GetRuntimeName(), Version: identity.GetRuntimeVersion(), Info: response.GetInfo(), Failed: failed,
	}
	for _, c := range response.GetStatus().GetConditions() {
		answer.Conditions = append(answer.Conditions, probe.Condition{Type: c.GetType(), Status: c.GetStatus(), Reason: c.GetReason(), Message: c.GetMessage()})
	}
	return answer, nil
}

// failureOf is nil for a call that succeeded or is not served, since a fake or a proxy may have only Status.
func failureOf(method string, err error) *criprobe.CallError {
	isHTTP404 := status.Code(err) == codes.Unimplemented
	if err == nil || criprobe.IsUnimplemented(err) || isHTTP404 {
		return nil
	}
	return &criprobe.CallError{Method: method, Err: err}
}
