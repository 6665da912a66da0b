package diagnose

import (
	"bytes"
	"cmp"
	_ "embed"
	"os"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/node"
)

//go:embed gather.sh
var script string

// Command returns the command that gathers the evidence on sockets: one named socket, or the well-known ones in order.
// It only reads, ends within about 4 seconds even if systemd hangs, and prints at most 1 MiB.
// Its output can hold secrets, and is only for [Diagnose].
func Command(sockets []string) []string {
	// Any daemon may be configured for any socket. The usual owners go first, in case time runs out.
	var likely, others []string
	for _, d := range daemons {
		rows := &others
		if slices.ContainsFunc(sockets, d.usuallyOwns) {
			rows = &likely
		}
		for _, name := range d.services {
			*rows = append(*rows, strings.Join([]string{name, cmp.Or(d.socketUnit, "-"), cmp.Or(d.logFile, "-"), d.configs}, " "))
		}
	}
	table := "table='" + strings.Join(append(likely, others...), "\n") + "'\n"
	return node.Script(node.ServiceScript, table+script, sockets...)
}

// MayTellHere reports whether [Command] could learn anything on this machine: that takes systemd or a stale bind mount.
// Elsewhere, as in most containers, no shell need be started.
func MayTellHere() bool {
	if _, err := os.Stat("/run/systemd/system"); err == nil {
		return true
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // the command could not read it either
	return bytes.Contains(mounts, []byte("//deleted"))
}
