package readiness

import (
	"context"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// observation is what one attempt saw. It has either a fault or a session.
type observation struct {
	// api is the one that answered. It is set even if the answer was "not ready", and empty if none did.
	api                          API
	runtime, version, apiVersion string
	conditions                   []Condition

	fault   *fault.Error
	hint    string // replaces the fault's usual hint
	session session
	// pending is for a silence that may be a runtime's, which outweighs what another protocol's answer suggests.
	pending bool

	address  string // of the socket that was asked
	endpoint string // that socket, if discovery chose it
}

// session is a ready runtime that can be asked more.
type session interface {
	// hold is called once, before any call to continues.
	hold(ctx context.Context)
	// continues reports whether the daemon that now answers in next is still the one that answered here.
	continues(ctx context.Context, next session) bool
	// describe adds the runtime's configuration to facts.
	describe(ctx context.Context, facts *preflight.Runtime) error
	close()
}

func (o observation) ready() bool { return o.session != nil && o.fault == nil }

func (o observation) closeSession() {
	if o.session != nil {
		o.session.close()
	}
}

// failed returns o with a fault in place of its session.
func (o observation) failed(kind fault.Kind, format string, args ...any) observation {
	o.closeSession()
	o.session, o.fault = nil, fault.Newf(kind, format, args...)
	return o
}

func (o observation) title() string {
	if o.runtime == "" {
		return "the runtime"
	}
	return text.Quote(strings.TrimSpace(o.runtime + " " + o.version))
}

func faulty(err error) observation { return observation{fault: fault.From(err, fault.Unreachable)} }
