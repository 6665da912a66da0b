//go:build unix

package verdict

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// standIns pass a command on as the real programs do, and note in $WHERE that they have. ssh gives it to a shell.
var standIns = map[string]string{
	"docker": `shift; [ "$1" != -d ] || shift; shift; WHERE=${WHERE}container exec "$@"`,
	"ssh":    `shift; WHERE=${WHERE}ssh exec sh -c "$*"`,
	"sudo":   `[ "$1" != -b ] || shift; WHERE=${WHERE}sudo exec "$@"`,
	"show":   `printf '%s:%s:%s\n' "$WHERE" "$NAME" "$*" >&3`,
}

func TestAPastedCommandRunsWholeOnTheRuntimesMachine(t *testing.T) {
	dir := t.TempDir()
	for name, script := range standIns {
		if err := os.WriteFile(dir+"/"+name, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	paste := func(where, command string) string {
		shell := exec.Command("sh", "-c", "exec 3>&1; "+command)
		shell.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "WHERE=" + where, "HOME=/home/me"}
		printed, err := shell.CombinedOutput()
		if err != nil || len(printed) == 0 {
			t.Errorf("%s: %v, and it printed %q", command, err, printed)
		}
		return string(printed)
	}
	for where, subject := range map[string]Subject{
		"sudo":      {Local: true, NeedsSudo: true},
		"container": {Name: "container://n1"},
		"sshsudo":   {Name: "ssh://n1"},
		"ssh":       {Name: "ssh://root@n1"},
	} {
		for _, command := range []string{
			`show plain`, `show one && show two`, `show daemon &`, `show 'a  b' &`, `show 'a  b)' '(c'`, `show 'it'\''s' "x)"`,
			`show "$WHERE"`, "show `echo $WHERE`", `show $(($(echo 1) + 2))`, `NAME=x show`, `show 'a\b!'`,
		} {
			placed := subject.placeCommands("do (" + Run + command + "), and (then)")
			pasted, isWhole := strings.CutSuffix(strings.TrimPrefix(placed, "do ("), "), and (then)")
			if got, want := paste("", pasted), paste(where, command); got != want || !isWhole {
				t.Errorf("%s printed %q, want %q", placed, got, want)
			}
		}
	}
}
