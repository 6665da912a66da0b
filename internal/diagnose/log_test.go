//go:build linux

package diagnose

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestATimeoutComesWithTheErrorBeforeIt(t *testing.T) {
	const cause, timedOut = `level=error msg="child died"`, "failed to start containerd: timeout waiting"
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"with no level":     {[]string{cause, "level=info msg=dialing", timedOut}, "child died | " + timedOut},
		"fatal":             {[]string{cause, `level=error msg="dial: timed out"`, `level=fatal msg="deadline exceeded"`}, "child died | deadline exceeded"},
		"an earlier run's":  {[]string{cause, `level=info msg="Starting up"`, timedOut}, timedOut},
		"a harmless error":  {[]string{`level=error msg="failed to load cni"`, timedOut}, timedOut},
		"another failure":   {[]string{cause, "level=fatal msg=broken"}, "broken"},
		"a request timeout": {[]string{cause, `level=error msg="pull: timeout"`}, "pull: timeout"},
	} {
		if got := pick(c.lines).text; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// runOn runs one of the script's functions on a file, which is "$1", and returns what follows the section's header.
func runOn(t *testing.T, call string, lines []string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "log")
	err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", commonScript+unitScript+call, "sh", file).Output()
	if err != nil {
		t.Fatal(err)
	}
	_, body, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	return body
}

func pickFromFile(t *testing.T, lines []string) string {
	return new(report).parseLog(namedLog, "/log", runOn(t, `print_log named log "$1"`, lines)).pick().text
}

func pickFromJournal(t *testing.T, lines []string) string {
	var newestFirst []string
	for _, line := range slices.Backward(lines) {
		if line != "" {
			newestFirst = append(newestFirst, "[   12.000000] node daemon[60]: "+line)
		}
	}
	journal := runOn(t, `file=$1; journalctl() { cat "$file"; }; journal system daemon`, newestFirst)
	return pick(parseJournal(journal, 0)[0].lines).text
}

func TestACrashNamesItsFunction(t *testing.T) {
	const running, source = "goroutine 7 [running]:", "\t/src/file.go:12 +0x1d"
	const bolt, plugin = "example.com/daemon/vendor/go.etcd.io/bbolt.(*Tx).page(0xc0, {0x1, 0x2})", "example.com/daemon/plugin.Init(...)"
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"in a database": {
			[]string{"fatal error: fault", "", running, "runtime.throw({0x1, 0x2})", source, bolt, source, plugin, source},
			"fatal error: fault, in bbolt.(*Tx).page: one of its database files (*.db) may be damaged",
		},
		"called by a database": {[]string{"panic: nil map", "", running, plugin, source, bolt, source}, "panic: nil map, in plugin.Init"},
		"another goroutine is in a database": {
			[]string{"panic: nil map", "", running, "main.main()", source, "", "goroutine 8 [select]:", bolt, source}, "panic: nil map",
		},
		"a dump of a live daemon": {[]string{"level=info msg=serving", running, bolt, source}, "serving"},
	} {
		if got := pickFromFile(t, c.lines); got != c.want {
			t.Errorf("%s, in a file: got %q, want %q", name, got, c.want)
		}
		if got := pickFromJournal(t, c.lines); got != c.want {
			t.Errorf("%s, in a journal: got %q, want %q", name, got, c.want)
		}
	}
}
