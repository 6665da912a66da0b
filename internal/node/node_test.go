package node

import (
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
