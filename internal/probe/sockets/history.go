package sockets

import (
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// bindToListen is the longest that a new socket refuses connections before its daemon listens on it.
// That takes microseconds, but the attempt that sees its end may come later.
const bindToListen = 250 * time.Millisecond

// history follows the daemons on one socket. It tells a restart or a death from a clean first start.
// A daemon that was only silent, or behind a link that dropped, has not restarted.
type history struct {
	restarts int
	died     bool
	// answered says that a daemon has answered, and instance is the latest to do so. stopped says that it has gone since.
	answered, stopped bool
	instance          string
	// wasMissing says that the latest probe found no socket.
	wasMissing bool
	// deadSince is when the socket was first seen with no daemon behind it. It is zero once one has answered.
	deadSince time.Time
	// deadInstance is that socket's, where the route can tell. isNew says that it had only just been made.
	deadInstance string
	isNew        bool
}

func (h *history) observe(r *probe.Result) {
	if r.Answered() {
		h.observeAnswer(r)
		return
	}
	if r.AfterHangUp || fault.Has(r.Fault, fault.SocketMissing, fault.SocketRefused, fault.PortRefused) {
		h.stopped = true
	}
	// A refused TCP port, and a forwarder that hangs up, are what any daemon looks like before it starts.
	seemsDead := fault.Has(r.Fault, fault.SocketRefused) || fault.Has(r.Fault, fault.HungUp) && r.Instance != ""
	if seemsDead && h.deadSince.IsZero() {
		h.deadSince = time.Now()
		h.deadInstance = r.Instance
		h.isNew = h.wasMissing
	}
	h.wasMissing = fault.Has(r.Fault, fault.SocketMissing)
}

func (h *history) observeAnswer(r *probe.Result) {
	// On a connection that has lasted it is the same daemon, whatever has happened to the socket's file.
	isAnother := !r.Unbroken && r.Instance != "" && h.instance != "" && r.Instance != h.instance
	if h.answered && (h.stopped || r.AfterHangUp || isAnother) {
		h.restarts++
	}
	died := h.died || h.restarts > 0 || h.wasLeftBehind(r.Instance)
	*h = history{restarts: h.restarts, died: died, answered: true, instance: r.Instance}
}

// wasLeftBehind reports whether the socket that seemed dead was another daemon's than the one that has now answered.
func (h *history) wasLeftBehind(instance string) bool {
	switch {
	case h.deadSince.IsZero():
		return false
	case h.deadInstance != "" && instance != "":
		return h.deadInstance != instance // a daemon cannot listen on another's socket, and makes a new one
	}
	return !h.isNew || time.Since(h.deadSince) > bindToListen
}
