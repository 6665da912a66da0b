package dial

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"github.com/runtimewait/runtimewait/internal/fault"
)

func isPipe(path string) bool { return strings.HasPrefix(path, "//./pipe/") }

func connectPipe(ctx context.Context, path string) (*Conn, *fault.Error) {
	conn, err := winio.DialPipeContext(ctx, filepath.FromSlash(path))
	switch {
	case err == nil:
		return &Conn{Conn: conn}, nil
	case Expired(ctx): // winio waits only while every instance of the pipe is busy
		return nil, Busy(path)
	}
	return nil, explain(err, "npipe", path)
}

// hasListener relies on a pipe's name, which goes with its server.
func hasListener(path string) bool {
	_, err := os.Stat(filepath.FromSlash(path))
	return err == nil
}

func isRefused(err error) bool {
	return errors.Is(err, windows.WSAECONNREFUSED) || errors.Is(err, syscall.ECONNREFUSED)
}

func ownerAndCaller(string) string { return "" }
