package tools

import (
	"context"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

// toolsThatGive is a node on which every command has the same output.
func toolsThatGive(output node.Output) *session {
	every := node.Remote(func(context.Context, ...string) (node.Output, error) { return output, nil })
	return &session{tools: &Tools{Node: every}, path: "/x.sock"}
}

func TestAFailedVerboseStatusIsNotQuoted(t *testing.T) {
	runtime := toolsThatGive(node.Output{Code: 1, Stderr: `rpc error: cannot encode {"password": "hunter2"}`})
	if err := criprobe.Describe(t.Context(), runtime, new(probe.Facts)); err == nil || strings.Contains(err.Error(), "hunter2") {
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
