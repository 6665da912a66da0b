package e2e

import (
	"os"
	"testing"

	"github.com/runtimewait/runtimewait/test/lab"
)

// The tests of broken runtimes mean something only if the lab's own can start a sandbox, with the programs in Bin alone.
func TestLabContainerdStartsASandbox(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.StartPodContainerd(t, release)
		lab.Must(t, os.Remove(d.Bin()+"/containerd-shim-runc-v2"))
		exits(t, 1, d.RunPod("no-shim", ""), "containerd-shim-runc-v2")
		d.InstallShim(release)
		lab.Must(t, os.Remove(d.Bin()+"/runc"))
		exits(t, 1, d.RunPod("no-runc", ""), "executable file not found")
		d.InstallRunc()
		exits(t, 0, d.RunPod("works", "/any/parent"))
	})
}

func testNodeStartsASandbox(t *testing.T, engine *lab.Engine) {
	node := engine.Create(t).Start()
	lab.Run(t, command(node.Endpoint())...)
	exits(t, 0, node.RunPod("works"))
}
