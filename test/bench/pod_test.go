package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

func BenchmarkTestPod(b *testing.B) {
	const rounds = 15
	heading("A test pod, median", "`runtimewait --test-pod`", "`crictl runp` and `crictl rmp`", "Ratio")
	for _, release := range []string{lab.Containerd1, lab.Containerd2} {
		d := lab.StartPodContainerd(b, release)
		testPod := []string{"runtimewait", "--test-pod", d.Endpoint()}
		runPod := d.RunPod("baseline", "")
		lab.Run(b, testPod...) // the first pod unpacks the image
		var ours, baseline samples
		for range rounds {
			began := time.Now()
			lab.Run(b, testPod...)
			ours = append(ours, time.Since(began))

			began = time.Now()
			words := strings.Fields(lab.Run(b, runPod...)) // the ID follows any warnings
			lab.Run(b, d.Crictl("--timeout", "1m", "rmp", "--force", words[len(words)-1])...)
			baseline = append(baseline, time.Since(began))
		}
		fmt.Printf("| containerd %s | %.0f ms | %.0f ms | %.2f |\n", release, ours.percentile(50), baseline.percentile(50), ours.percentile(50)/baseline.percentile(50))
	}
}
