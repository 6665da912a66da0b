//go:build !linux

package node

import "errors"

func freeInotifyInstances() (int, error) { return 0, errors.ErrUnsupported }
