// Package testenv keeps tests away from the machine's own runtimes and settings.
package testenv

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/discover"
)

// Enter is for the start of a package's TestMain.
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
	discover.Root = nowhere
}

// Root gives the test an empty directory as both the system's root and the home. It cannot run in parallel.
func Root(t *testing.T) string {
	root, before := Dir(t), discover.Root
	t.Setenv("HOME", root)
	discover.Root = root
	t.Cleanup(func() { discover.Root = before })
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
