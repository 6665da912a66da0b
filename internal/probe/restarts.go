package probe

import "github.com/runtimewait/runtimewait/internal/fault"

// restartCounter counts the times that a daemon has answered in place of an earlier one.
// A daemon that was only silent, or behind a link that dropped, has not restarted.
type restartCounter struct {
	count   int
	daemons map[string]*daemon // by address, once one has answered there
}

type daemon struct {
	instance string
	gone     bool
}

func (c *restartCounter) observe(r Result) {
	previous := c.daemons[r.Socket.Address()]
	switch {
	case r.API != "":
		// A different instance proves nothing where the connection has lasted, as after a touch of the socket.
		replaced := previous != nil && !r.unbroken && r.instance != "" && previous.instance != "" && r.instance != previous.instance
		if previous != nil && (previous.gone || r.afterHangUp) || replaced {
			c.count++
		}
		if c.daemons == nil {
			c.daemons = map[string]*daemon{}
		}
		c.daemons[r.Socket.Address()] = &daemon{instance: r.instance}
	case previous != nil:
		kind := r.Fault.Kind
		previous.gone = previous.gone || r.afterHangUp || kind == fault.SocketMissing || kind == fault.SocketRefused || kind == fault.PortRefused
	}
}
