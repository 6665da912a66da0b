package checks

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAValueIsRedactedBeforeItIsCut(t *testing.T) {
	value := "http://me:" + strings.Repeat("hunter2", 20) + "@proxy"
	files := fstest.MapFS{
		"var/lib/kubelet/config.yaml":       {Data: []byte("cgroupDriver: " + value)},
		"var/lib/kubelet/kubeadm-flags.env": {Data: []byte("KUBELET_KUBEADM_ARGS=--cgroup-driver=" + value)},
	}
	for name, shown := range map[string]string{
		"a mount":            fmt.Sprint(Config{SharedMounts: []string{value}}.Validate()),
		"DOCKER_API_VERSION": checkClientAPIVersion(facts{ClientAPIVersion: value}).Message,
		"a cgroup driver":    fmt.Sprint(run(Config{}, facts{Name: "containerd", CgroupDriver: "systemd"}, Evidence{Files: files})),
	} {
		if strings.Contains(shown, "hunter2") || !strings.Contains(shown, "http://xxxxx@proxy") {
			t.Errorf("%s: want all but the password, got %s", name, shown)
		}
	}
}
