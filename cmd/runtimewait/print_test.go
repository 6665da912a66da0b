package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/preflight"
)

func columns80() (int, int) { return 80, 24 }

func printed(s settings, screen terminal, outcomes ...call.Outcome) string {
	var out strings.Builder
	p := &printer{w: &out, screen: screen, verbose: s.verbose}
	p.result(nil, &s, outcomes)
	return out.String()
}

func notReady(endpoint string, reason fault.Reason, message, hint string) call.Outcome {
	status := call.Status{Verdict: verdict.Verdict{Endpoint: endpoint, Reason: reason, Message: message, Hint: hint}, Elapsed: 1234 * time.Millisecond}
	return call.Outcome{Status: status, Failure: &call.Failure{Status: status}}
}

func checked(endpoint string, findings ...preflight.Finding) call.Outcome {
	return call.Outcome{Status: call.Status{Verdict: verdict.Verdict{Endpoint: endpoint}, Ready: true}, Report: preflight.Report{Findings: findings}}
}

func TestWrappingBreaksNoWordAt80Columns(t *testing.T) {
	const path = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml.d/10-a.toml"
	node := checked("ssh://someone@a-long-name.example/run/containerd/containerd.sock",
		preflight.Finding{Check: "mount-propagation", Result: preflight.Fail, Message: strings.Repeat("several words über all ", 9), Hint: "edit " + path + " and restart it"},
		preflight.Finding{Check: "cni", Result: preflight.Pass, Message: path + " is loaded"})
	wrapped := printed(settings{verbose: true}, columns80, node)
	for line := range strings.Lines(wrapped) {
		if utf8.RuneCountInString(line) > 80+len("\n") {
			t.Errorf("the terminal would break this line: %s", line)
		}
	}
	if whole := printed(settings{verbose: true}, nil, node); !slices.Equal(strings.Fields(wrapped), strings.Fields(whole)) {
		t.Errorf("wrapping changed the words:\n%s\nwant those of:\n%s", wrapped, whole)
	}
}

func TestACommandInAFixIsNeverWrapped(t *testing.T) {
	commands := []string{"(journalctl -u containerd)", "(systemctl reset-failed snap.microk8s.daemon-containerd && systemctl restart snap.microk8s.daemon-containerd)"}
	failed := notReady("ssh://a", "ServiceFailed", "it failed", "read its log "+commands[0]+", fix the cause and start it again "+commands[1])
	for width := 20; width < 120; width++ {
		got := printed(settings{}, func() (int, int) { return width, 24 }, failed)
		if !strings.Contains(got, commands[0]) || !strings.Contains(got, commands[1]) || !strings.Contains(got, "\nfix: read") {
			t.Fatalf("at %d columns:\n%s", width, got)
		}
	}
}

func TestBlocks(t *testing.T) {
	pass := preflight.Finding{Check: "cni", Result: preflight.Pass, Message: "fine"}
	unknown := preflight.Finding{Check: "cgroup-leak", Result: preflight.Unknown, Message: "unread"}
	warn := preflight.Finding{Check: "cri-version", Result: preflight.Warn, Message: "old", Hint: "upgrade"}
	driver := preflight.Finding{Check: "cgroup-driver", Result: preflight.Fail, Message: "they differ", Hint: "set it"}
	runc := preflight.Finding{Check: "oci-runtime", Result: preflight.Fail, Message: "no runc", Hint: "install it"}
	for name, c := range map[string]struct {
		settings settings
		outcomes []call.Outcome
		want     string
	}{
		"one cause is one block": {outcomes: []call.Outcome{
			notReady("ssh://a1", "Unreachable", "a1 refused", "log in (ssh a1)"),
			notReady("ssh://b2", "NoAnswer", "silent", "wait"),
			notReady("ssh://c3", "Unreachable", "c3 refused", "log in (ssh c3)"),
			checked("ssh://d4"),
		}, want: `runtimewait: 2 of 4 endpoints are not ready (Unreachable, after 1.2s): ssh://a1, ssh://c3
cause: a1 refused (on the first; the others are alike)
fix: log in (ssh a1)

runtimewait: ssh://b2 is not ready (NoAnswer, after 1.2s)
cause: silent
fix: wait
`},
		"the passes are one line": {outcomes: []call.Outcome{checked("./a", pass, unknown, warn, pass)},
			want: `runtimewait: preflight: 2 of 4 checks passed; unknown: cgroup-leak (-v says why); no pod was started
runtimewait: warning from the cri-version check on ./a
cause: old
fix: upgrade
`},
		"-q has a block for each failed check, and nothing else": {
			settings: settings{quiet: true}, outcomes: []call.Outcome{checked("./a", driver, warn, runc), checked("./b", driver, pass)},
			want: `runtimewait: 2 of 2 endpoints failed the cgroup-driver check (PreflightFailed): ./a, ./b
cause: they differ
fix: set it

runtimewait: ./a failed the oci-runtime check (PreflightFailed)
cause: no runc
fix: install it
`},
		"-v has every row": {settings: settings{verbose: true, testPod: true}, outcomes: []call.Outcome{checked("./a", pass, unknown, warn, runc)},
			want: `runtimewait: preflight of ./a
  cni          pass     fine
  cgroup-leak  unknown  unread
  cri-version  warn     old
                        fix: upgrade
  oci-runtime  fail     see below
runtimewait: ./a failed the oci-runtime check (PreflightFailed)
cause: no runc
fix: install it
`},
	} {
		if diff := cmp.Diff(c.want, printed(c.settings, nil, c.outcomes...)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestOnlyVerboseListsThousandsOfEndpoints(t *testing.T) {
	var outcomes []call.Outcome
	for i := range 10000 {
		path := fmt.Sprintf("/run/%d/x.sock", i)
		outcomes = append(outcomes, notReady("unix://"+path, "SocketMissing", path+" does not exist", "start it"))
	}
	if got := printed(settings{}, nil, outcomes...); strings.Count(got, "\n") != 3 || !strings.Contains(got, "/99/x.sock and 9900 more") {
		t.Errorf("want one block with 100 names, got %.500s", got)
	}
	if got := printed(settings{verbose: true}, nil, outcomes...); strings.Count(got, "unix://") != len(outcomes) {
		t.Errorf("-v lists %d endpoints", strings.Count(got, "unix://"))
	}
}
