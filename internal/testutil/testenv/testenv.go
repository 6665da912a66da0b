// Package testenv keeps tests away from the machine's own runtimes and settings.
package testenv

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Enter is for the start of a package's TestMain. It hides the variables and the home that could name a runtime.
func Enter() {
	nowhere := "/nonexistent-" + rand.Text()[:8]
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		upper := strings.ToUpper(name)
		for _, part := range []string{"DOCKER_", "CONTAINER", "CRI_", "COLIMA_", "XDG_", "_PROXY"} {
			if strings.Contains(upper, part) {
				os.Unsetenv(name)
			}
		}
	}
	os.Setenv("HOME", nowhere)
}

// Root gives the test an empty directory as the home, and so as the root. It cannot run in parallel.
func Root(t *testing.T) string {
	root := Dir(t)
	t.Setenv("HOME", root)
	return root
}

// NeedUnix skips a test that needs unix sockets, their paths or sh.
func NeedUnix(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("this test needs a Unix system")
	}
}

// Dir is t.TempDir with a name short enough for sockets.
func Dir(t *testing.T) string {
	t.Helper()
	NeedUnix(t)
	dir, err := os.MkdirTemp("/tmp", "t")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// WriteFile makes the file's directory too. The file may be run.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}
