package tools

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

func TestThePodsIDIsFoundAmongOtherLines(t *testing.T) {
	if got := printedID("a warning\r\n8a8a\r\nConnection to node closed.\r\n"); got != "8a8a" {
		t.Errorf("got %q, want 8a8a", got)
	}
}

func TestPodStatusThroughCrictl(t *testing.T) {
	for stdout, want := range map[string]criprobe.PodStatus{
		`{"status": {"state": "SANDBOX_READY"}, "info": {"processStatus": "stopped"}}`: {Ready: true, ProcessStatus: "stopped"},
		`{"status": {"state": "SANDBOX_NOTREADY"}}`:                                    {},
	} {
		if got, err := toolsThatGive(node.Output{Stdout: stdout}).PodStatus(t.Context(), "id"); !reflect.DeepEqual(got, want) || err != nil {
			t.Errorf("%s: got %+v and %v, want %+v", stdout, got, err, want)
		}
	}
	for _, fake := range []node.Output{{}, {Stdout: "RuntimeName: containerd"}, {Code: 1, Stderr: "unexpected command"}} {
		onlyProbes := node.Remote(func(_ context.Context, argv ...string) (node.Output, error) {
			if slices.Contains(argv, "info") {
				return node.Output{}, nil
			}
			return fake, nil
		})
		if _, err := (&session{tools: &Tools{Node: onlyProbes}}).PodStatus(t.Context(), "id"); !criprobe.IsUnimplemented(err) {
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

func TestALostConnectionIsNotTakenForAnUnknownCommand(t *testing.T) {
	for stderr, want := range map[string]*fault.Kind{
		"ssh: connect to host node port 22: No route to host":                 fault.Unreachable,
		"rpc error: code = Unavailable desc = error reading from server: EOF": fault.HungUp,
		"context deadline exceeded":                                           fault.Silent,
	} {
		if _, err := toolsThatGive(node.Output{Code: 1, Stderr: stderr}).PodStatus(t.Context(), "id"); !fault.Is(err, want) {
			t.Errorf("%s: got %v, want %s", stderr, err, want.Reason)
		}
	}
}

func TestALineAfterCrictlsErrorDoesNotHideIt(t *testing.T) {
	const stderr = `E0101 "RunPodSandbox failed" err="rpc error: code = Unknown desc = no runc"` + "\r\n" +
		`time="now" level=fatal msg="run pod sandbox: rpc error: code = Unknown desc = no runc"` + "\r\nConnection to node closed.\r\n"
	_, err := toolsThatGive(node.Output{Code: 1, Stderr: stderr}).RunPod(t.Context(), nil)
	if answer := criprobe.AsServerError(err); answer == nil || answer.Message != "no runc" {
		t.Errorf("got %v, want the runtime's answer", err)
	}
}

func TestAContainerIsUntriedOnlyIfItsCommandIsRefusedTwice(t *testing.T) {
	for refusals, untried := range map[int]bool{1: false, 2: true} {
		run := node.Remote(func(_ context.Context, argv ...string) (node.Output, error) {
			if slices.Contains(argv, "info") || refusals == 0 {
				return node.Output{Stdout: "8a8a\n"}, nil
			}
			refusals--
			return node.Output{Code: 1, Stderr: "unexpected command"}, nil
		})
		id, err := (&session{tools: &Tools{Node: run}}).CreateContainer(t.Context(), "pod", nil, nil)
		if criprobe.IsUnimplemented(err) != untried || (id == "") != untried {
			t.Errorf("got %q and %v, want it untried: %t", id, err, untried)
		}
	}
}
