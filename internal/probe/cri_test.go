package probe

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/preflight"
)

func TestAProxyThatWithholdsThePodsDoesNotFailCRIDockerd(t *testing.T) {
	status := cri.Status{Runtime: "docker", Conditions: []cri.Condition{{Type: runtimeReady, Status: true}}}
	for code, fails := range map[codes.Code]bool{codes.PermissionDenied: false, codes.Unimplemented: false, codes.Unknown: true} {
		result, err := judgeStatus(t.Context(), &podRuntime{listErr: &cri.ServerError{Code: code}}, status, false)
		if err != nil || (result.Fault != nil) != fails {
			t.Errorf("%s: got %v and %v, want a fault: %t", code, result.Fault, err, fails)
		}
	}
}

// toolsThatGive is a node on which every command has the same output.
func toolsThatGive(output node.Output) *toolSession {
	every := node.Remote(func(context.Context, ...string) (node.Output, error) { return output, nil })
	return &toolSession{tools: newTools(Config{Tools: every}), path: "/x.sock"}
}

func TestAFailedVerboseStatusIsNotQuoted(t *testing.T) {
	runtime := toolsThatGive(node.Output{Code: 1, Stderr: `rpc error: cannot encode {"password": "hunter2"}`})
	if err := describeCRI(t.Context(), runtime, new(preflight.Runtime)); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error without the config", err)
	}
}

func TestACtrThatFailsAfterPrintingAVersionIsNotReady(t *testing.T) {
	for code, fails := range []bool{false, true} {
		if result := toolsThatGive(node.Output{Code: code, Stdout: "Server:\n  Version: v2.1.0\n"}).probeCtr(t.Context()); (result.Fault != nil) != fails {
			t.Errorf("exit code %d: got %v, want a fault: %t", code, result.Fault, fails)
		}
	}
}
