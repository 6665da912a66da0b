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

// pods is a runtime's list of sandboxes, which outlasts its restarts.
type pods struct {
	mu   sync.Mutex
	list []*runtimeapi.PodSandbox
}

// answer returns nothing for a method that is not about sandboxes.
func (p *pods) answer(b Behavior, method string, request []byte) (proto.Message, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch method {
	case "RunPodSandbox":
		if b.SandboxError != "" {
			return nil, status.Error(codes.Unknown, b.SandboxError)
		}
		var run runtimeapi.RunPodSandboxRequest
		err := proto.Unmarshal(request, &run)
		id, config := rand.Text(), run.GetConfig()
		p.list = append(p.list, &runtimeapi.PodSandbox{Id: id, CreatedAt: time.Now().UnixNano(), Labels: config.GetLabels(), Annotations: config.GetAnnotations()})
		return &runtimeapi.RunPodSandboxResponse{PodSandboxId: id}, err
	case "ListPodSandbox":
		return &runtimeapi.ListPodSandboxResponse{Items: slices.Clone(p.list)}, nil
	case "StopPodSandbox":
		return &runtimeapi.StopPodSandboxResponse{}, nil
	case "RemovePodSandbox":
		var remove runtimeapi.RemovePodSandboxRequest
		err := proto.Unmarshal(request, &remove)
		p.list = slices.DeleteFunc(p.list, func(pod *runtimeapi.PodSandbox) bool { return pod.GetId() == remove.GetPodSandboxId() })
		return &runtimeapi.RemovePodSandboxResponse{}, err
	}
	return nil, nil
}
