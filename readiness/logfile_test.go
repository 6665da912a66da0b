package readiness_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

func TestABadLogFileIsAnInvalidOption(t *testing.T) {
	for _, path := range []string{"", " ", "a\nb", "a\x00", strings.Repeat("x", 5000)} {
		status, _ := checkOnce(t.Context(), filepath.Join(t.TempDir(), "x"), readiness.WithLogFile(path))
		if status.Reason != readiness.ReasonInvalidOption || !strings.Contains(status.Message, "log file") {
			t.Errorf("%.20q: got %+v", path, status)
		}
	}
}

func TestTheNamedLogIsQuoted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is diagnosed")
	}
	dir := t.TempDir()
	log := filepath.Join(dir, "$(it's) a log")
	content := "level=info msg=starting\r\n@runtimewait-service systemd\r\nfailed to start daemon: bad proxy http://me:hunter2@proxy\r\n"
	if err := os.WriteFile(log, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	status, _ := readiness.Check(t.Context(), filepath.Join(dir, "x"), readiness.WithLogFile(log))
	if !strings.Contains(status.Message, "failed to start daemon: bad proxy") || strings.Contains(status.Message, "hunter2") {
		t.Errorf("want the line without its password, got %q", status.Message)
	}
	if !strings.Contains(status.Hint, `$(it'\''s) a log')`) {
		t.Errorf("want the path quoted for a shell, got %q", status.Hint)
	}
}

func TestWithoutDiagnosisNoProcessIsStarted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is diagnosed")
	}
	dir := t.TempDir()
	testenv.WriteFile(t, dir+"/sh", "#!/bin/sh\n: >\"$0.ran\"\n")
	t.Setenv("PATH", dir)
	startsShell := func(opts ...readiness.Option) bool {
		_, err := readiness.Check(t.Context(), dir+"/x", opts...)
		fails(t, err, readiness.ReasonSocketMissing)
		return os.Remove(dir+"/sh.ran") == nil
	}
	if without, byDefault := startsShell(readiness.WithoutDiagnosis()), startsShell(); without || !byDefault {
		t.Errorf("a shell was started without a diagnosis: %t, and by default: %t", without, byDefault)
	}
}
