//go:build !linux

package dial

import "context"

// ServerPID returns 0: only Linux tells which process answers on a socket.
func ServerPID(context.Context, string) int { return 0 }
