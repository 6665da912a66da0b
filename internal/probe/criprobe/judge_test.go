package criprobe

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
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

func TestARuntimeWithNoNameHasToListItsPods(t *testing.T) {
	status := Status{Conditions: []probe.Condition{{Type: runtimeReady, Status: true}}}
	for listErr, fails := range map[error]bool{
		&ServerError{Code: codes.Unknown}:                   true,
		context.Canceled:                                    true,
		fault.Newf(fault.Silent, "no answer"):               true,
		&ServerError{Code: codes.Unimplemented}:             false,
		fault.Newf(fault.Unreachable, "an unknown command"): false,
	} {
		result, err := JudgeStatus(t.Context(), listFails{err: listErr}, status, false)
		if failed := err != nil || result.Fault != nil; failed != fails {
			t.Errorf("%v: got %v and %v, want a failure: %t", listErr, result.Fault, err, fails)
		}
	}
}

// listFails is a runtime whose list of pods gives an error.
type listFails struct {
	Client
	err error
}

func (r listFails) ListPods(context.Context) ([]*runtimeapi.PodSandbox, error) { return nil, r.err }
