//go:build linux

package node

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"testing"
)

// onBothRoutes calls read for this machine, and for the same machine behind a shell. Only the last call counts.
func onBothRoutes(t *testing.T, read func(Files), check func(route string)) {
	read(Files(func(op operation, name string) (*file, error) { return askLocal(t.Context(), op, name) }))
	check("local")
	localShell(new(int)).ReadFiles(t.Context(), "/absent.sock", func(root Files, _ int) { read(root) })
	check("remote")
}

func TestAProgramIsAskedForItsVersion(t *testing.T) {
	dir := t.TempDir()
	const name = "it's a $(kubelet)"
	if err := os.WriteFile(dir+"/"+name, []byte("#!/bin/sh\necho \"given $*\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", os.Getenv("PATH")+":"+dir)
	for program, want := range map[string]string{name: "given --version\n", dir + "/" + name: "given --version\n", "absent-kubelet": "", dir + "/absent": ""} {
		var printed string
		var err error
		onBothRoutes(t, func(node Files) { printed, err = node.Version(program) }, func(route string) {
			if printed != want || errors.Is(err, fs.ErrNotExist) != (want == "") {
				t.Errorf("%s: %s gave %q and %v, want %q", route, program, printed, err, want)
			}
		})
	}
}

// test/e2e has a user that is short of instances.
func TestOnlyRootCountsInotifyInstances(t *testing.T) {
	if _, err := exec.LookPath("perl"); err != nil {
		t.Skip("it needs perl")
	}
	var free int
	var err error
	onBothRoutes(t, func(node Files) { free, err = node.CountInotifyInstances(5) }, func(route string) {
		if os.Geteuid() != 0 && !errors.Is(err, fs.ErrPermission) || os.Geteuid() == 0 && free != 5 {
			t.Errorf("%s: user %d got %d and %v", route, os.Geteuid(), free, err)
		}
	})
}
