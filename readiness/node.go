package readiness

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
)

// remoteNode is a machine on which commands can be started. It bridges to the sockets so that
// the ordinary probes run unchanged, and turns to the node's own tools if it has nothing to bridge with.
type remoteNode struct {
	*tools
	bridge   *prober
	noBridge bool
}

func (p planner) newNode(t *target, shell node.Shell) *remoteNode {
	bridge := &node.Bridge{Shell: shell, Idle: max(p.attemptTimeout, lastAttemptTimeout) + 5*time.Second, Wake: p.wake, Seats: p.bridgeSeats}
	return &remoteNode{tools: p.newTools(t, node.RunIn(shell)), bridge: p.newProber(t, bridge)}
}

func (n *remoteNode) askFirst(ctx context.Context, sockets []socket, timeout time.Duration) ([]observation, error) {
	if !n.noBridge {
		seen, err := n.bridge.askFirst(ctx, sockets, timeout)
		if n.noBridge = fault.Is(err, fault.NoBridge); !n.noBridge {
			return seen, err
		}
	}
	seen, err := n.tools.askFirst(ctx, sockets, timeout)
	// A node that is being provisioned may get either.
	n.noBridge = len(seen) == 0 || seen[len(seen)-1].ready() || seen[len(seen)-1].fault.Kind != fault.NoTool
	return seen, err
}

func (n *remoteNode) close() { n.bridge.close() }
