package testpod

import (
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/probe"
)

// routinePassLife is how long a pass lasts on a route whose connection is replaced before every probe.
const routinePassLife = 10 * time.Minute

// pass is a pod's success. It holds only for the daemon, on the unbroken connection, that gave it.
type pass struct {
	valid   bool
	daemon  probe.Result
	granted time.Time
	caveat  string
	// replacedBefore says that the previous probe found the same daemon on a new connection.
	replacedBefore bool
}

func (p *pass) grant(daemon probe.Result, caveat string) {
	p.valid = true
	p.daemon = daemon
	p.granted = time.Now()
	p.caveat = caveat
}

// observe ends the pass unless result shows that the daemon has been ready and in sight ever since.
//
// There is one exception. A node closes an idle connection, so a Watch with a long interval finds a new one at every
// probe. The second time in a row, it is enough that the node shows the same socket, or each probe would start a pod.
func (p *pass) observe(result probe.Result) {
	sameDaemon := p.valid && result.Ready() && isSameRun(p.daemon, result)
	replaced := sameDaemon && !result.Unbroken
	sameSocket := result.Instance != "" && result.Instance == p.daemon.Instance
	routine := replaced && p.replacedBefore && sameSocket && time.Since(p.granted) < routinePassLife
	p.valid = sameDaemon && (result.Unbroken || routine)
	p.replacedBefore = replaced
}

func (p *pass) withCaveat(result probe.Result) probe.Result {
	result.Caveat = strings.Trim(result.Caveat+"; "+p.caveat, "; ")
	return result
}

// isSameRun reports whether two results are from one socket, with no restart seen between them.
func isSameRun(a, b probe.Result) bool {
	return a.Socket.Address() == b.Socket.Address() && a.Restarts == b.Restarts
}
