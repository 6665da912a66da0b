package readinesstest

import (
	"fmt"
	"strings"

	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// reportUnit answers the diagnosis. A node whose unit has not failed has nothing to tell.
func (n *Node) reportUnit(sockets []string) string {
	if n.unitError == "" || !n.runtime.isStopped() {
		return ""
	}
	service := runtimes.UsualOwners(usualSockets[n.runtime.api])[0].Services[0]
	var report strings.Builder
	section := func(lines ...string) {
		fmt.Fprintf(&report, "\n@runtimewait-service %s\n", strings.Join(lines, "\n"))
	}
	for _, socket := range sockets {
		section("socket absent " + socket)
	}
	section("all-daemons machine")
	section("systemd /run/user/0 system")
	// The socket unit makes the service the owner of a socket at any path.
	section("units system",
		"Id="+service, "LoadState=loaded", "ActiveState=failed", "SubState=failed", "Result=exit-code", "NRestarts=0", "",
		"Id=runtime.socket", "LoadState=loaded", "ActiveState=inactive", "Listen="+n.socket, "Triggers="+service)
	section("answered system")
	section("uptime 10.00")
	section("journal system "+service,
		"[3.0] node systemd[1]: "+service+": Failed with result 'exit-code'.",
		fmt.Sprintf("[2.0] node daemon[100]: level=fatal msg=%q", n.unitError),
		"[1.0] node systemd[1]: Starting "+service)
	return report.String()
}

func (r *Runtime) isStopped() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stop == nil
}
