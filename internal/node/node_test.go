package node

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func FuzzParseReport(f *testing.F) {
	f.Add("Welcome" + Marker + "missing\topen 12\r\n")
	f.Add(Marker + "denied owner root\trefused\n")
	f.Add(Marker + "missing\n")
	f.Add(Marker + "missing\tmissing\tmissing\n")
	f.Fuzz(func(t *testing.T, line string) {
		paths := []string{"/a", "/b"}
		if got := parseReport(line, paths); got != nil && (!got.isOpen() && len(got) != len(paths) || !strings.Contains(line, Marker)) {
			t.Errorf("got %+v", got)
		}
	})
}

func FuzzShellQuote(f *testing.F) {
	if runtime.GOOS == "windows" {
		f.Skip("this test needs sh")
	}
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
