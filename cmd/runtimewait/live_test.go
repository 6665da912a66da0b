package main

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

func TestLiveRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		rows := newLiveRows(&screen, []call.Status{
			{Verdict: verdict.Verdict{Endpoint: "auto", Source: "well-known sockets", Reason: "NoAnswer"}},
			{Verdict: verdict.Verdict{Endpoint: "ssh://b", Reason: "NoAnswer"}},
		}, func() (int, int) { return 50, 10 })
		shows := func(want string) {
			t.Helper()
			time.Sleep(frameInterval)
			synctest.Wait()
			rows.mu.Lock()
			defer rows.mu.Unlock()
			if got := strings.NewReplacer("\x1b[?7l", "", "\x1b[?7h", "").Replace(screen.String()); got != want {
				t.Errorf("got %q", got)
			}
			screen.Reset()
		}
		rows.update(1, call.Status{Verdict: verdict.Verdict{Endpoint: "ssh://b", Reason: "Unreachable", Message: strings.Repeat("long ", 19) + "long"}})
		shows("[100ms] auto: probing\n[100ms] ssh://b Unreachable: long long long long\n  long long long long long long long long long\n  long long long long long long long")

		rows.size = func() (int, int) { return 50, 2 }
		rows.update(0, call.Status{Verdict: verdict.Verdict{Endpoint: "unix:///a", Source: "well-known sockets", Reason: "Ready"}, Ready: true, Runtime: "cri-o", API: "cri"})
		shows("\r\x1b[K\x1b[A\x1b[K\x1b[A\x1b[K\x1b[A\x1b[K[200ms] 1 of 2 ready, 1 Unreachable")

		rows.finish()
		shows("\r\x1b[Kruntimewait: [0s] unix:///a Ready: cri-o (cri),\n  from well-known sockets\n")
	})
}

func TestLiveRowsDrawOneLineAFrameHoweverManyEndpointsChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 20000
		var screen strings.Builder
		rows := newLiveRows(&screen, make([]call.Status, count), func() (int, int) { return 80, 24 })
		for i := range count {
			rows.update(i, call.Status{Verdict: verdict.Verdict{Reason: "NoAnswer"}})
		}
		// A frame that visited the rows would miss them.
		rows.mu.Lock()
		clear(rows.rows)
		rows.mu.Unlock()
		time.Sleep(frameInterval)
		synctest.Wait()
		rows.finish()
		if got := screen.String(); len(got) > 80 || !strings.Contains(got, "0 of 20000 ready, 20000 NoAnswer") {
			t.Errorf("want one summary from the counts, got %.200q", got)
		}
	})
}

func TestARowIsCutOnlyIfTheScreenIsFull(t *testing.T) {
	got := fit([]string{"ready", "a cause " + strings.Repeat("x", 25), "another cause that is too long"}, 10, 7)
	want := []string{"ready", "a cause", "xxxxxxxxxx", "xxxxxxx...", "another", "  cause", "  that ..."}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
