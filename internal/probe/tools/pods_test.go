package tools

import (
	"context"
	"testing"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe/cri"
)

func TestThePodsIDIsFoundAmongOtherLines(t *testing.T) {
	if got := podID("a warning\r\n8a8a\r\nConnection to node closed.\r\n"); got != "8a8a" {
		t.Errorf("got %q, want 8a8a", got)
	}
}

func TestPodStatusThroughCrictl(t *testing.T) {
	for stdout, want := range map[string]cri.PodStatus{
		`{"status": {"state": "SANDBOX_READY"}, "info": {"processStatus": "stopped"}}`: {Ready: true, Process: "stopped"},
		`{"status": {"state": "SANDBOX_NOTREADY"}}`:                                    {},
	} {
		if got, err := toolsThatGive(node.Output{Stdout: stdout}).PodStatus(t.Context(), "id"); got != want || err != nil {
			t.Errorf("%s: got %+v and %v, want %+v", stdout, got, err, want)
		}
	}
	for _, fake := range []node.Output{{}, {Stdout: "RuntimeName: containerd"}, {Code: 1, Stderr: "unexpected command"}} {
		if _, err := toolsThatGive(fake).PodStatus(t.Context(), "id"); !cri.IsUnimplemented(err) {
			t.Errorf("%+v: got %v, want Unimplemented", fake, err)
		}
	}
}

func TestAnImageIsAbsentOnlyIfCrictlSaysSo(t *testing.T) {
	for stderr, absent := range map[string]bool{`no such image "pause" present`: true, "rpc error: code = Unknown desc = busy": false} {
		present, err := toolsThatGive(node.Output{Code: 1, Stderr: stderr}).HasImage(t.Context(), "pause")
		if present || (err == nil) != absent {
			t.Errorf("%s: got %t and %v", stderr, present, err)
		}
	}
}

func TestOnlyANodeThatTakesTwoCommandsAtOnceIsPinged(t *testing.T) {
	for _, concurrent := range []bool{false, true} {
		pinged := false
		run := node.Remote(func(context.Context, ...string) (node.Output, error) {
			pinged = true
			return node.Output{}, nil
		})
		(&session{tools: &Tools{Node: run, Concurrent: concurrent}}).Ping(t.Context())
		if pinged != concurrent {
			t.Errorf("Concurrent is %t, and pinged is %t", concurrent, pinged)
		}
	}
}
