package bench

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
	"github.com/runtimewait/runtimewait/test/lab"
)

const (
	// serverVariable makes this program serve the sockets in its arguments.
	serverVariable = "BENCH_SERVER"
	// socketsPerServer keeps a server's listeners and connections within the usual limit on open files.
	socketsPerServer = 2000
)

// fleet is a directory of simulated containerds, all ready. Other processes serve them, so they add nothing to a waiter's processor time.
type fleet struct {
	dir     string
	sockets []string
}

func socketsIn(dir string, count int) []string {
	sockets := make([]string, count)
	for i := range sockets {
		sockets[i] = fmt.Sprintf("%s/%d.sock", dir, i)
	}
	return sockets
}

func startFleet(b *testing.B, count int) fleet {
	dir := lab.Dir(b) + "/fleet"
	f := fleet{dir: dir, sockets: socketsIn(dir, count)}
	for sockets := range slices.Chunk(f.sockets, socketsPerServer) {
		server := exec.Command("/proc/self/exe", sockets...)
		server.Env = append(os.Environ(), serverVariable+"=1")
		server.Stderr = os.Stderr
		stop, err := server.StdinPipe()
		lab.Must(b, err)
		output, err := server.StdoutPipe()
		lab.Must(b, err)
		lab.Must(b, server.Start())
		b.Cleanup(func() {
			stop.Close()
			lab.Must(b, server.Wait())
		})
		var listening string
		_, err = fmt.Fscan(output, &listening)
		lab.Must(b, err)
	}
	return f
}

// serve prints a line once every socket is listening, and returns when its stdin ends.
func serve(sockets []string) {
	for _, socket := range sockets {
		if _, err := readinesstest.New(readiness.Containerd, readinesstest.Behavior{Path: socket}); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("listening")
	_, _ = io.Copy(io.Discard, os.Stdin) // an error ends it too
}

// hide makes every socket missing. The returned function brings them all back at one instant.
func (f fleet) hide(b *testing.B) (reveal func()) {
	hidden := f.dir + ".hidden"
	lab.Must(b, os.Rename(f.dir, hidden))
	return func() { lab.Must(b, os.Rename(hidden, f.dir)) }
}
