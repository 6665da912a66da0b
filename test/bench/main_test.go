// Package bench measures the library and the command beside their peers. Run it with -benchtime 1x:
// each benchmark chooses its own number of samples.
package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

var (
	starts    = flag.Int("starts", 100, "how often to start a daemon for this library; each peer gets a fifth as many")
	chartPath = flag.String("chart", "", "draw the lag behind containerd in this SVG file")
)

func TestMain(m *testing.M) {
	if endpoint := os.Getenv(bareLoopVariable); endpoint != "" {
		bareLoop(endpoint)
		return
	}
	lab.Main(m)
}

// samples are the times measured for one row.
type samples []time.Duration

// percentile is by nearest rank, in milliseconds.
func (s samples) percentile(p float64) float64 {
	return float64(slices.Sorted(slices.Values(s))[int(math.Ceil(p/100*float64(len(s))))-1]) / float64(time.Millisecond)
}

func heading(title string, columns ...string) {
	fmt.Printf("\n| %s |", title)
	rule := "|---|"
	for _, column := range columns {
		fmt.Printf(" %s |", column)
		rule += "--:|"
	}
	fmt.Printf("\n%s\n", rule)
}

func lagHeading(title string) { heading(title, "Starts", "Median", "p99") }

func lagRow(name string, s samples) {
	fmt.Printf("| %s | %d | %.1f ms | %.1f ms |\n", name, len(s), s.percentile(50), s.percentile(99))
}
