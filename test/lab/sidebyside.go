package lab

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Most tests mostly wait, so there are more labs than cores.
var labsAtOnce = flag.Int("labs", min(2*runtime.NumCPU(), 8), "how many tests of real runtimes run at once")

// testFlag returns the value of one of go test's flags.
func testFlag(name string) string { return flag.Lookup("test." + name).Value.String() }

// separateTests lists the top-level tests that -run and -skip select. It lists none if the flags ask for
// something that only a single process can give, such as a profile or a choice of subtests.
func separateTests(shared string) ([]string, error) {
	for _, name := range []string{"bench", "fuzz", "list", "coverprofile", "cpuprofile", "memprofile", "blockprofile", "mutexprofile", "trace"} {
		if testFlag(name) != "" {
			return nil, nil
		}
	}
	if strings.Contains(testFlag("run")+testFlag("skip"), "/") {
		return nil, nil
	}
	run, err := regexp.Compile(testFlag("run"))
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	skip, err := regexp.Compile(testFlag("skip"))
	if err != nil {
		return nil, fmt.Errorf("-skip: %w", err)
	}
	list := exec.Command(os.Args[0], "-test.list=^(Test|Example|Fuzz)")
	list.Env = environment(shared)
	names, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing the tests: %w", err)
	}
	return slices.DeleteFunc(strings.Fields(string(names)), func(name string) bool {
		skipped := skip.String() != "" && skip.MatchString(name)
		return skipped || !run.MatchString(name)
	}), nil
}

// inOrder puts the slowest tests first, and those that run alone last.
func (s Suite) inOrder(tests []string) []string {
	rank := func(test string) int {
		if i := slices.Index(s.Slowest, test); i >= 0 {
			return i
		}
		if slices.Contains(s.Alone, test) {
			return len(s.Slowest) + 1
		}
		return len(s.Slowest)
	}
	return slices.SortedStableFunc(slices.Values(tests), func(a, b string) int { return rank(a) - rank(b) })
}

// runSideBySide runs each test in a lab of its own, and prints its output whole when it ends.
func (s Suite) runSideBySide(ctx context.Context, shared string, tests []string) error {
	var (
		mu     sync.Mutex // guards stdout and failed
		failed []string
		group  sync.WaitGroup
	)
	slots := make(chan struct{}, max(*labsAtOnce, 1))
	for _, test := range s.inOrder(tests) {
		if slices.Contains(s.Alone, test) {
			group.Wait()
		}
		slots <- struct{}{}
		mu.Lock()
		failFast := len(failed) > 0 && testFlag("failfast") == "true"
		mu.Unlock()
		if failFast || ctx.Err() != nil {
			break
		}
		group.Go(func() {
			defer func() { <-slots }()
			output, err := runOne(ctx, shared, test)
			mu.Lock()
			defer mu.Unlock()
			fmt.Print(output)
			if err != nil {
				fmt.Printf("lab: %s: %v\n", test, err)
				failed = append(failed, test)
			}
		})
	}
	group.Wait()
	if len(failed) > 0 || ctx.Err() != nil {
		printVerdict("FAIL")
		return errors.Join(ctx.Err(), fmt.Errorf("failed tests: %v", failed))
	}
	printVerdict("PASS")
	return nil
}

// jsonMarker begins each line that go test -json has to parse.
const jsonMarker = "\x16"

// verdictLine closes a test program's output.
var verdictLine = regexp.MustCompile(`(?m)^` + jsonMarker + `?(PASS|FAIL)\n`)

func printVerdict(verdict string) {
	if testFlag("v") == "test2json" {
		fmt.Print(jsonMarker)
	}
	fmt.Println(verdict)
}

// runOne returns a test's output without the closing verdict. With -v, it adds what the test cost.
func runOne(ctx context.Context, shared, test string) (string, error) {
	var output bytes.Buffer
	began := time.Now()
	// The labs would overwrite each other's log of opened files. Without that log, go test caches no result.
	used, err := runInLab(ctx, shared, &output, "-test.run=^"+test+"$", "-test.testlogfile=")
	if testing.Verbose() {
		fmt.Fprintf(&output, "lab: %s took %.1f s, and %.1f s of processor time\n", test, time.Since(began).Seconds(), used.Seconds())
	}
	return verdictLine.ReplaceAllString(output.String(), ""), err
}
