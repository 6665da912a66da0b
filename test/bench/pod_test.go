package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

// These have the test pod's settings.
const (
	podJSON = `{"metadata": {"name": "baseline", "namespace": "default", "uid": "baseline"},
	"linux": {"security_context": {"namespace_options": {"network": 2}, "seccomp": {"profile_type": 0}}}}`
	containerJSON = `{"metadata": {"name": "baseline"}, "image": {"image": "` + lab.SandboxImage + `"},
	"linux": {"security_context": {"namespace_options": {"network": 2, "pid": 1}, "seccomp": {"profile_type": 1},
	"masked_paths": ["/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug",
		"/proc/scsi", "/proc/timer_list", "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware"],
	"readonly_paths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]}}}`
)

func BenchmarkTestPod(b *testing.B) {
	const rounds = 15
	heading("A test pod, median", "`runtimewait --test-pod`", "`crictl runp`, `inspectp`, `create`, `start`, `inspect` and `rmp`", "Ratio")
	for _, release := range []string{lab.Containerd1, lab.Containerd2} {
		d := lab.StartPodContainerd(b, release)
		podFile, containerFile := d.Dir+"/pod.json", d.Dir+"/container.json"
		lab.WriteFile(b, podFile, podJSON)
		lab.WriteFile(b, containerFile, containerJSON)
		// crictl returns the last word that it prints, since an ID follows any warnings.
		crictl := func(args ...string) string {
			words := strings.Fields(lab.Run(b, d.Crictl(append([]string{"--timeout", "1m"}, args...)...)...))
			return words[len(words)-1]
		}
		testPod := []string{"runtimewait", "--test-pod", d.Endpoint()}
		lab.Run(b, testPod...) // the first pod unpacks the image
		var ours, baseline samples
		for range rounds {
			began := time.Now()
			lab.Run(b, testPod...)
			ours = append(ours, time.Since(began))

			began = time.Now()
			pod := crictl("runp", podFile)
			crictl("inspectp", pod)
			container := crictl("create", pod, containerFile, podFile)
			crictl("start", container)
			crictl("inspect", container)
			crictl("rmp", "--force", pod)
			baseline = append(baseline, time.Since(began))
		}
		fmt.Printf("| containerd %s | %.0f ms | %.0f ms | %.2f |\n", release, ours.percentile(50), baseline.percentile(50), ours.percentile(50)/baseline.percentile(50))
	}
}
