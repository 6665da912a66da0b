//go:build unix

package node

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func printedBy(t *testing.T, argv ...string) string {
	t.Helper()
	if _, err := exec.LookPath(argv[0]); err != nil {
		t.Skipf("it needs %s", argv[0])
	}
	printed, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", argv[0], err, printed)
	}
	return string(printed)
}

func TestAScriptIsOneLineWithNoCommentsInEveryShell(t *testing.T) {
	const source = `# a comment
newline='
'
for word; do
	# another comment
	printf '%s|%s\\047%%\n' "$0" "${word#x}$newline" # a third comment
done
echo "$#" \
	done
`
	argv := Script("name", source, "xone", "it's # $two")
	if line := strings.Join(argv, " "); strings.Contains(line, "\n") || strings.Contains(line, "comment") {
		t.Errorf("the command is %q", line)
	}
	for _, shell := range [][]string{{"sh"}, {"dash"}, {"bash"}, {"busybox", "sh"}} {
		t.Run(shell[0], func(t *testing.T) {
			want := printedBy(t, append(shell, append([]string{"-c", source}, argv[3:]...)...)...)
			if got := printedBy(t, append(shell, argv[1:]...)...); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

// bash and perl each print a script as they have parsed it.
func TestDroppingCommentsChangesNoneOfTheScripts(t *testing.T) {
	parsedShell := func(t *testing.T, source string) string {
		return printedBy(t, "bash", "-c", "script() {\n"+source+"\n}; declare -f script")
	}
	checked := 0
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".sh") && !strings.HasSuffix(path, ".pl") {
			return err
		}
		checked++
		data, err := os.ReadFile(path)
		source := string(data)
		t.Run(filepath.Base(path), func(t *testing.T) {
			var got, want string
			if strings.HasSuffix(path, ".sh") {
				got, want = parsedShell(t, strings.Join(codeLines(source), "\n")), parsedShell(t, source)
				// Before 5.2, bash prints a command substitution as it was written.
				got, want = strings.Join(strings.Fields(got), " "), strings.Join(strings.Fields(want), " ")
			} else {
				if exec.Command("perl", "-MB::Deparse", "-e", "").Run() != nil {
					t.Skip("it needs perl's B::Deparse")
				}
				got, want = printedBy(t, "perl", "-MO=Deparse", "-e", onePerlLine(source)), printedBy(t, "perl", "-MO=Deparse", "-e", source)
			}
			if got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
		return err
	})
	if err != nil || checked == 0 {
		t.Fatalf("found %d scripts: %v", checked, err)
	}
}
