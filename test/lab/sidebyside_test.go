package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestLabsReportAsOneProgram(t *testing.T) {
	if err := canRun(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	suite := filepath.Join(t.TempDir(), "suite")
	if output, err := exec.Command("go", "test", "-c", "-o", suite, "./testdata/suite").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	results := regexp.MustCompile(`(?m)^(--- \w+: \w+|PASS$|FAIL$)`)
	for _, c := range []struct {
		flags, want string
		code        int
	}{
		{"-test.run=First|Second", "--- PASS: TestSecond, --- PASS: TestFirst, PASS", 0},
		{"-test.skip=Second", "--- PASS: TestFirst, --- FAIL: TestFailing, --- FAIL: TestCrashing, FAIL", 1},
		{"-test.run=Failing|Crashing -test.failfast", "--- FAIL: TestFailing, FAIL", 1},
		{"-test.run=Failing/good", "--- PASS: TestFailing, PASS", 0},
	} {
		output, code := Try(append([]string{suite, "-test.v", "-labs=1"}, strings.Fields(c.flags)...)...)
		got := strings.Join(results.FindAllString(output, -1), ", ")
		if got != c.want || code != c.code {
			t.Errorf("%s: want %q and exit code %d, got %q and %d:\n%s", c.flags, c.want, c.code, got, code, output)
		}
	}
}
