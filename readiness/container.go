package readiness

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/engine"
	"github.com/runtimewait/runtimewait/internal/fault"
)

// containerNode is a remoteNode that is entered only while it runs and has booted.
type containerNode struct {
	*remoteNode
	container *engine.Container
	engine    machine
}

func (p planner) planContainer(t *target, e endpoint.Endpoint) error {
	host := &target{api: Docker}
	route, err := p.planHere(host, endpoint.Endpoint{Scheme: endpoint.Auto})
	if err != nil {
		return err
	}
	container := &engine.Container{Name: e.Host, Engine: engine.Engine{Base: route.httpBase}}
	if !p.once {
		container.Wake = p.wake
	}
	// The log's follower dials too, so the well-known socket that answered is shared with care.
	var answered atomic.Int32
	answered.Store(-1)
	container.Engine.Dial = func(ctx context.Context) (net.Conn, error) {
		conn, refusals, err := route.route.Connect(ctx, addresses(host.sockets), dial.Stream)
		if conn == nil {
			return nil, engineFault(host, refusals, err)
		}
		answered.Store(int32(len(refusals)))
		return conn, nil
	}
	t.setNodeSockets(e)
	t.machine = &containerNode{remoteNode: p.newNode(t, container), container: container, engine: host.machine}
	t.caveat = host.caveat
	t.where = func() string {
		name := host.name
		if i := answered.Load(); i >= 0 && host.wellKnown {
			name = host.sockets[i].String()
		}
		if name == "" {
			return ""
		}
		return " (engine " + name + ")" + host.location()
	}
	return nil
}

// engineFault keeps the engine's faults from passing for those of the runtime in the node.
func engineFault(host *target, refusals []*fault.Error, err error) *fault.Error {
	if err == nil {
		err = refusals[max(0, slices.IndexFunc(refusals, func(f *fault.Error) bool { return f.Kind != fault.SocketMissing }))]
	}
	failure := *fault.From(err, fault.Unreachable)
	if host.wellKnown && failure.Kind == fault.SocketMissing {
		failure.Message = "none of its well-known sockets exists: " + strings.Join(addresses(host.sockets), ", ")
	}
	if reason := diagnoses[failure.Kind].reason; !reason.needsPerson() && reason != ReasonTLSNotReady {
		failure.Kind = fault.EngineUnreachable
	}
	failure.Message = "cannot reach the engine: " + failure.Message
	return &failure
}

func (n *containerNode) askFirst(ctx context.Context, sockets []socket, timeout time.Duration) ([]observation, error) {
	if err := n.container.Enter(ctx); err != nil {
		return nil, err
	}
	return n.remoteNode.askFirst(ctx, sockets, timeout)
}

func (n *containerNode) watch() { n.engine.watch() }

func (n *containerNode) close() {
	n.remoteNode.close()
	n.container.Close()
	n.engine.close()
}
