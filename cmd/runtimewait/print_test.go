package main

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
)

func TestThePreflightTableBreaksNoWordAt80Columns(t *testing.T) {
	const path = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml.d/10-a.toml"
	outcomes := []outcome{{status: readiness.Status{Endpoint: "ssh://someone@a-long-name.example/run/containerd/containerd.sock"}, report: preflight.Report{Findings: []preflight.Finding{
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

func TestOnlyTheCommandsTextHasTheTime(t *testing.T) {
	s := readiness.Status{Endpoint: "unix:///a", Reason: "NoAnswer", Message: "silent", Hint: "wait", Elapsed: 1234 * time.Millisecond}
	for got, want := range map[string]string{
		(&readiness.Error{Status: s}).Error(): "container runtime at unix:///a is not ready (NoAnswer): silent; wait",
		describe(s):                           "container runtime at unix:///a is not ready (NoAnswer, after 1.2s): silent; wait",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
