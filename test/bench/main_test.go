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
	starts    = flag.Int("starts", 50, "how often to start a daemon for this library; each peer gets a fifth as many")
	chartPath = flag.String("chart", "", "draw the lag behind containerd in this SVG file")
)

func TestMain(m *testing.M) {
	if endpoint := os.Getenv(bareLoopVariable); endpoint != "" {
		bareLoop(endpoint)
		return
	}
	if os.Getenv(serverVariable) != "" {
		serve(os.Args[1:])
		return
	}
	lab.Suite{Prepare: buildPrograms}.Main(m)
}

// samples are the times measured for one row.
type samples []time.Duration

// percentile is by nearest rank, in milliseconds.
func (s samples) percentile(p float64) float64 {
	rank := int(math.Ceil(p / 100 * float64(len(s))))
	return milliseconds(slices.Sorted(slices.Values(s))[rank-1])
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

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
