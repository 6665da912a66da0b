//go:build unix

package main

import (
	"os"
	"syscall"
)

// become replaces this process, so that the command gets its PID and its signals.
func become(path string, argv []string) (int, error) {
	return 0, syscall.Exec(path, argv, os.Environ())
}

func enableEscapes(*os.File) bool { return true }
