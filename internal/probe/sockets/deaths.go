package sockets

import (
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// bindToListen is the longest that a new socket refuses connections before its daemon listens on it.
// That takes microseconds, but the attempt that sees its end may come later.
const bindToListen = 250 * time.Millisecond

// deathRecord knows the sockets on which a daemon has died. It tells those from a clean first start.
type deathRecord map[endpoint.Endpoint]*socketHistory

type socketHistory struct {
	died bool
	// wasMissing says that the latest probe found no socket.
	wasMissing bool

	// deadSince is when the socket was first seen with no daemon behind it. It is zero once one has answered.
	deadSince time.Time
	// deadInstance is that socket's, where the route can tell. isNew says that it had only just been made.
	deadInstance string
	isNew        bool
}

func (d deathRecord) hasDied(socket endpoint.Endpoint) bool {
	return d[socket] != nil && d[socket].died
}

func (d deathRecord) observe(r *probe.Result, restarted bool) {
	h := d[r.Socket]
	if h == nil {
		h = new(socketHistory)
		d[r.Socket] = h
	}
	// A refused TCP port, and a forwarder that hangs up, are what any daemon looks like before it starts.
	seemsDead := fault.Has(r.Fault, fault.SocketRefused) || fault.Has(r.Fault, fault.HungUp) && r.Instance != ""
	switch {
	case r.Answered():
		h.died = h.died || restarted || h.wasLeftBehind(r.Instance)
		h.deadSince = time.Time{}
	case seemsDead && h.deadSince.IsZero():
		h.deadSince = time.Now()
		h.deadInstance = r.Instance
		h.isNew = h.wasMissing
	}
	h.wasMissing = fault.Has(r.Fault, fault.SocketMissing)
}

// wasLeftBehind reports whether the socket that seemed dead was another daemon's than the one that has now answered.
func (h *socketHistory) wasLeftBehind(instance string) bool {
	switch {
	case h.deadSince.IsZero():
		return false
	case h.deadInstance != "" && instance != "":
		return h.deadInstance != instance // a daemon cannot listen on another's socket, and makes a new one
	}
	return !h.isNew || time.Since(h.deadSince) > bindToListen
}
