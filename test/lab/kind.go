package lab

import (
	_ "embed"
	"os"
	"testing"
)

//go:embed unprivileged-docker.sh
var unprivilegedDocker []byte

// StartKindEngine starts an engine on which the kind CLI, now in PATH, can create a cluster from Image.
// The test fails if it changes a sysctl that a kubelet sets.
func StartKindEngine(t testing.TB) *Engine {
	prepareForKubelet(t)
	e := startWithRootfs(t, networkedDockerd(t), "cluster_node")
	bin := Dir(t)
	Must(t, os.WriteFile(bin+"/docker", unprivilegedDocker, 0o755))
	t.Setenv("PATH", bin+":"+Cached("kind")+":"+os.Getenv("PATH"))
	t.Setenv("KUBECONFIG", e.Dir+"/kubeconfig")
	return e
}
