package node

import (
	"os/exec"
	"strings"
	"testing"
)

func FuzzParseReport(f *testing.F) {
	f.Add("Welcome" + marker + "missing\topen 12\r\n")
	f.Add(marker + "denied owner root\trefused\n")
	f.Fuzz(func(t *testing.T, line string) {
		paths := []string{"/a", "/b"}
		report, ok := parseReport(line, paths)
		if ok && report.Open == (len(report.Refusals) == len(paths)) || ok && !strings.Contains(line, marker) {
			t.Errorf("got %+v", report)
		}
	})
}

func FuzzShellQuote(f *testing.F) {
	for _, arg := range []string{"", "a b", "it's", `\'"`, "$(echo x)", "`echo x`", "-n", "a\nb", "*"} {
		f.Add(arg)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		if strings.Contains(arg, "\x00") || len(arg) > 4096 {
			t.Skip("no argument can hold this")
		}
		shell := exec.Command("sh", "-c", shellQuote([]string{"printf", "%s", arg}))
		shell.Dir = t.TempDir()
		if got, err := shell.Output(); string(got) != arg || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
