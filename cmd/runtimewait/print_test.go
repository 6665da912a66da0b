package main

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

func TestThePreflightTableBreaksNoWordAt80Columns(t *testing.T) {
	const path = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml.d/10-a.toml"
	outcomes := []wait.Outcome{{Status: wait.Status{Endpoint: "ssh://someone@a-long-name.example/run/containerd/containerd.sock"}, Report: preflight.Report{Findings: []preflight.Finding{
		{Check: "mount-propagation", Result: preflight.Fail, Message: strings.Repeat("several words über all ", 9), Hint: "edit " + path + " and restart it"},
		{Check: "cni", Result: preflight.Pass, Message: path + " is loaded"},
	}}}}
	var wrapped, whole strings.Builder
	printFindings(&wrapped, outcomes, false, func() (int, int) { return 80, 24 })
	printFindings(&whole, outcomes, false, nil)
	for line := range strings.Lines(wrapped.String()) {
		if utf8.RuneCountInString(line) > 80+len("\n") {
			t.Errorf("the terminal would break this line: %s", line)
		}
	}
	if !slices.Equal(strings.Fields(wrapped.String()), strings.Fields(whole.String())) {
		t.Errorf("wrapping changed the words:\n%s\nwant those of:\n%s", &wrapped, &whole)
	}
}
