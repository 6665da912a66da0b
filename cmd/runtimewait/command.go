package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// runCommand looks the command up only now, since it may have been installed during the wait.
func runCommand(argv []string, stderr io.Writer) int {
	code, err := lookUpAndBecome(argv)
	if err == nil {
		return code
	}
	fmt.Fprintf(stderr, "runtimewait: cannot run %q: %v\n", text.Sanitize(argv[0]), fault.Root(err))
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}

func lookUpAndBecome(argv []string) (int, error) {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return 0, err
	}
	return become(path, argv)
}
