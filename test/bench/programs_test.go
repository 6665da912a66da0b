package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/runtimewait/runtimewait/test/lab"
)

var commits = flag.String("commits", "", "the commits to run beside the working tree, with spaces between them")

// build is one build of a program that takes sockets as its arguments.
type build struct {
	name string
	argv []string
}

var floor = build{"a bare dial and the three calls", []string{"floor"}}

// commandBuilds returns the working tree's command and then each commit's, with the flags.
func commandBuilds(flags ...string) []build {
	builds := []build{{"this command", append([]string{"runtimewait"}, flags...)}}
	for i, commit := range strings.Fields(*commits) {
		builds = append(builds, build{commit, append([]string{commitProgram(lab.Shared(), i)}, flags...)})
	}
	return builds
}

// commitProgram names the program by its commit's place in the list, since a revision's name may have a slash.
func commitProgram(shared string, i int) string {
	return filepath.Join(shared, "bin", fmt.Sprint("runtimewait-", i))
}

// buildPrograms builds floor, watchers and each commit's command.
func buildPrograms(shared string) error {
	for _, name := range []string{"floor", "watchers"} {
		// Given as a file from the top of the checkout, it gets the command's version of gRPC and not this module's.
		if err := lab.Build(lab.Checkout(), filepath.Join(shared, "bin", name), "test/bench/"+name+"/main.go"); err != nil {
			return err
		}
	}
	for i, commit := range strings.Fields(*commits) {
		source, err := os.MkdirTemp(shared, "commit")
		if err != nil {
			return err
		}
		const extract = `git -C "$0" archive --end-of-options "$1" | tar -x -C "$2"`
		if output, err := exec.Command("bash", "-o", "pipefail", "-c", extract, lab.Checkout(), commit, source).CombinedOutput(); err != nil {
			return fmt.Errorf("extracting the commit %s: %w\n%s", commit, err, output)
		}
		if err := lab.Build(source, commitProgram(shared, i), "./cmd/runtimewait"); err != nil {
			return fmt.Errorf("the commit %s: %w", commit, err)
		}
	}
	return nil
}
