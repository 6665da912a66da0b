package dial

import (
	"bufio"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// LiveSockets returns the well-known sockets below root that something listens on.
func LiveSockets(root string) []endpoint.Endpoint {
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	var live []endpoint.Endpoint
	for _, socket := range runtimes.LocalSockets(root, "") {
		info, err := os.Stat(socket.Path)
		if err != nil {
			continue
		}
		// Connecting would start a socket-activated daemon, so the kernel's list goes first.
		if isListed(socket.Path, info) || accepts(ctx, socket.Path) {
			live = append(live, socket.Endpoint)
		}
	}
	return live
}

func isListed(path string, socket fs.FileInfo) bool {
	const listening = "00010000"
	table, err := os.Open("/proc/net/unix")
	if err != nil {
		return false
	}
	defer table.Close()
	for lines := bufio.NewScanner(table); lines.Scan(); {
		fields := strings.Fields(lines.Text())
		if len(fields) != 8 || fields[3] != listening || filepath.Base(fields[7]) != filepath.Base(path) {
			continue
		}
		if info, err := os.Stat(fields[7]); err == nil && os.SameFile(info, socket) {
			return true
		}
	}
	return false
}

func accepts(ctx context.Context, path string) bool {
	conn, err := One(ctx, NewLocal(nil), path, HTTP1)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
