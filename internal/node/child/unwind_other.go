//go:build !linux

package child

import (
	"os"
	"time"
)

// unwind does nothing: only in a Linux container does PID 1 fail to reap orphans.
func unwind(*os.Process, time.Duration) {}
