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

func TestAStackTraceDoesNotCrowdOutItsPanic(t *testing.T) {
	trace := []string{"goroutine 7 [running]:", "example.com/daemon/plugin.Init(0xc0, {0x1, 0x2})", "\t/src/file.go:12 +0x1d", ""}
	lines := append([]string{"panic: nil map", ""}, slices.Repeat(trace, 3000)...)
	if inFile, inJournal := pickFromFile(t, lines), pickFromJournal(t, lines); inFile != lines[0] || inJournal != lines[0] {
		t.Errorf("got %q from a file, and %q from a journal", inFile, inJournal)
	}
}
