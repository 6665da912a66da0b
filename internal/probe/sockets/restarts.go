package sockets

import (
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// restartCounter counts the times that a daemon has answered in place of an earlier one.
// A daemon that was only silent, or behind a link that dropped, has not restarted.
type restartCounter struct {
	count   int
	daemons map[string]daemon // by address, once one has answered there
}

type daemon struct {
	instance string
	gone     bool
}

// observe reports whether the result is the first answer after a restart.
func (c *restartCounter) observe(r *probe.Result) (restarted bool) {
	address := r.Socket.Address()
	previous, known := c.daemons[address]
	if !r.Answered() {
		if known && showsAStop(r) {
			c.daemons[address] = daemon{gone: true}
		}
		return false
	}
	restarted = known && (previous.gone || r.AfterHangUp || isAnotherInstance(previous, r))
	if restarted {
		c.count++
	}
	if c.daemons == nil {
		c.daemons = map[string]daemon{}
	}
	c.daemons[address] = daemon{instance: r.Instance}
	return restarted
}

func showsAStop(r *probe.Result) bool {
	return r.AfterHangUp || fault.Has(r.Fault, fault.SocketMissing, fault.SocketRefused, fault.PortRefused)
}

// isAnotherInstance is false on a connection that has lasted, whatever has happened to the socket's file.
func isAnotherInstance(previous daemon, r *probe.Result) bool {
	return !r.Unbroken && r.Instance != "" && previous.instance != "" && r.Instance != previous.instance
}
