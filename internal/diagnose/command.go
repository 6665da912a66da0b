package diagnose

import (
	"bytes"
	"cmp"
	_ "embed"
	"os"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

//go:embed gather.sh
var script string

// Command returns the command that gathers the evidence on sockets: one named socket, or the well-known ones in order.
// It only reads, ends within about 4 seconds even if systemd hangs, and prints at most 1 MiB.
// Its output can hold secrets, and is only for [Diagnose].
func Command(sockets []string) []string {
	// Any daemon may be configured for any socket. The usual owners go first, in case time runs out.
	var likely, others, processes []string
	for _, d := range runtimes.All {
		if d.Process != "" {
			processes = append(processes, d.Process)
		}
		rows := &others
		if slices.ContainsFunc(sockets, d.UsuallyOwns) {
			rows = &likely
		}
		for _, name := range d.Services {
			*rows = append(*rows, strings.Join([]string{name, cmp.Or(d.SocketUnit, "-"), cmp.Or(strings.Join(d.LogFiles, ""), "-"), strings.Join(d.Configs, " ")}, " "))
		}
	}
	table := "table='" + strings.Join(append(likely, others...), "\n") + "'\n"
	names := "daemons='" + strings.Join(processes, "|") + "'\n"
	return node.Script(node.ServiceScript, table+names+script, sockets...)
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
