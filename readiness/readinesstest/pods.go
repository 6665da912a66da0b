package readinesstest

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// pods is a runtime's list of sandboxes, which outlasts its restarts. A sandbox's container has the sandbox's ID, and runs until that is stopped.
type pods struct {
	mu   sync.Mutex
	list []*runtimeapi.PodSandbox
}

// answer returns nothing for a method that is not about pods.
func (p *pods) answer(b Behavior, isContainerd bool, method string, request []byte) (proto.Message, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch method {
	case "RunPodSandbox":
		return p.run(b, request)
	case "ListPodSandbox":
		return proto.Clone(&runtimeapi.ListPodSandboxResponse{Items: p.list}), nil
	case "PodSandboxStatus":
		return p.status(isContainerd, request)
	case "CreateContainer":
		var create runtimeapi.CreateContainerRequest
		err := proto.Unmarshal(request, &create)
		return &runtimeapi.CreateContainerResponse{ContainerId: create.GetPodSandboxId()}, err
	case "StartContainer":
		return &runtimeapi.StartContainerResponse{}, nil
	case "ContainerStatus":
		var ask runtimeapi.ContainerStatusRequest
		err := proto.Unmarshal(request, &ask)
		container := &runtimeapi.ContainerStatus{Id: ask.GetContainerId(), State: runtimeapi.ContainerState_CONTAINER_EXITED}
		if pod := p.find(container.GetId()); pod != nil && pod.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY {
			container.State = runtimeapi.ContainerState_CONTAINER_RUNNING
		}
		return &runtimeapi.ContainerStatusResponse{Status: container}, err
	case "StopPodSandbox":
		var stop runtimeapi.StopPodSandboxRequest
		err := proto.Unmarshal(request, &stop)
		if pod := p.find(stop.GetPodSandboxId()); pod != nil {
			pod.State = runtimeapi.PodSandboxState_SANDBOX_NOTREADY
		}
		return &runtimeapi.StopPodSandboxResponse{}, err
	case "RemovePodSandbox":
		var remove runtimeapi.RemovePodSandboxRequest
		err := proto.Unmarshal(request, &remove)
		p.list = slices.DeleteFunc(p.list, func(pod *runtimeapi.PodSandbox) bool { return pod.GetId() == remove.GetPodSandboxId() })
		return &runtimeapi.RemovePodSandboxResponse{}, err
	}
	return nil, nil
}

func (p *pods) run(b Behavior, encoded []byte) (proto.Message, error) {
	if b.SandboxError != "" {
		return nil, status.Error(codes.Unknown, b.SandboxError)
	}
	var request runtimeapi.RunPodSandboxRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	config := request.GetConfig()
	pod := &runtimeapi.PodSandbox{Id: rand.Text(), CreatedAt: time.Now().UnixNano(), Labels: config.GetLabels(), Annotations: config.GetAnnotations()}
	p.list = append(p.list, pod)
	return &runtimeapi.RunPodSandboxResponse{PodSandboxId: pod.GetId()}, nil
}

func (p *pods) status(isContainerd bool, encoded []byte) (proto.Message, error) {
	var request runtimeapi.PodSandboxStatusRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	pod := p.find(request.GetPodSandboxId())
	if pod == nil {
		return nil, status.Error(codes.NotFound, "no such sandbox")
	}
	response := &runtimeapi.PodSandboxStatusResponse{Status: &runtimeapi.PodSandboxStatus{Id: pod.GetId(), State: pod.GetState()}}
	response.Info = map[string]string{"info": `{"image": "pause"}`}
	if isContainerd && pod.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY {
		response.Info = map[string]string{"info": `{"image": "pause", "processStatus": "running"}`}
	}
	return response, nil
}

func (p *pods) find(id string) *runtimeapi.PodSandbox {
	for _, pod := range p.list {
		if pod.GetId() == id {
			return pod
		}
	}
	return nil
}
