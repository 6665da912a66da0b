package cri

import (
	"context"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/probe"

	"google.golang.org/grpc/codes"
)

func TestAProxyThatWithholdsThePodsDoesNotFailCRIDockerd(t *testing.T) {
	status := Status{Runtime: "docker", Conditions: []probe.Condition{{Type: runtimeReady, Status: true}}}
	for code, fails := range map[codes.Code]bool{codes.PermissionDenied: false, codes.Unimplemented: false, codes.Unknown: true} {
		result, err := JudgeStatus(t.Context(), listFails{err: &ServerError{Code: code}}, status, false)
		if err != nil || (result.Fault != nil) != fails {
			t.Errorf("%s: got %v and %v, want a fault: %t", code, result.Fault, err, fails)
		}
	}
}

// listFails is a runtime whose list of pods gives an error.
type listFails struct {
	Runtime
	err error
}

func (r listFails) ListPods(context.Context) ([]*runtimeapi.PodSandbox, error) { return nil, r.err }
