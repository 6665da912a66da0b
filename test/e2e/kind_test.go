package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// kindConfig leaves out the CNI plugin and kube-proxy, whose images our node lacks.
const kindConfig = `kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes: [{role: control-plane}, {role: worker}]
networking: {disableDefaultCNI: true, kubeProxyMode: none}
kubeadmConfigPatches: %s
`

func TestKindCreatesAClusterDuringTheWait(t *testing.T) {
	engine := lab.StartKindEngine(t)
	patches, err := json.Marshal([]string{
		"kind: InitConfiguration\n" + oldEtcdPatches, "kind: ClusterConfiguration\n" + oldEtcdImage, kubeletInContainer,
	})
	lab.Must(t, err)
	lab.WriteFile(t, engine.Dir+"/kind.yaml", fmt.Sprintf(kindConfig, patches))
	t.Cleanup(func() { lab.Run(t, "kind", "delete", "cluster") })

	ctx, cancel := context.WithTimeout(t.Context(), clusterPatience)
	defer cancel()
	endpoints := []string{"container://kind-control-plane", "container://kind-worker"}
	var statuses []readiness.Status
	progress := make(chan readiness.Status, 1)
	ended := make(chan error, 1)
	go func() {
		var err error
		statuses, err = readiness.WaitForAll(ctx, endpoints, readiness.WithAPI(readiness.CRI), readiness.WithProgress(func(s readiness.Status) {
			select {
			case progress <- s:
			default:
			}
		}))
		ended <- err
	}()
	if first := <-progress; first.Reason != readiness.ReasonContainerNotReady {
		t.Fatalf("before kind has run, got %+v", first)
	}

	succeedsSlowly(t, "kind", "create", "cluster", "--retain", "--image", engine.Image(), "--config", engine.Dir+"/kind.yaml")
	lab.Must(t, <-ended)
	for i, s := range statuses {
		if !s.Ready || s.Runtime != "containerd" || s.Endpoint != endpoints[i] {
			t.Errorf("for %s, got %+v", endpoints[i], s)
		}
	}
	nodes := lab.Run(t, lab.Cached("control_plane/env/bin/kubectl"), "get", "nodes", "--output", "name")
	if got := strings.Fields(nodes); len(got) != len(endpoints) {
		t.Errorf("the cluster has the nodes %q", got)
	}
}
