//go:build !linux

package inotify

import "errors"

// CountFree fails: only Linux has inotify.
func CountFree(int) (int, error) { return 0, errors.ErrUnsupported }

func hasSpare() bool { return false }
