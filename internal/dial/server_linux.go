package dial

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
)

// ServerPID returns the process that answers on a local socket, or 0 if that cannot be told.
//
// It takes the credentials that come with an answer. SO_PEERCRED would name the process that made
// the socket, which under socket activation is systemd.
func ServerPID(ctx context.Context, path string) int {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		var optErr error
		err := raw.Control(func(fd uintptr) {
			optErr = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_PASSCRED, 1)
		})
		return errors.Join(err, optErr)
	}}
	conn, err := dialer.DialContext(ctx, "unix", path)
	if err != nil {
		return 0
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	// Docker answers this, and a gRPC server sends its settings whatever it is told.
	_, _ = io.WriteString(conn, "GET /_ping HTTP/1.0\r\n\r\n")
	control := make([]byte, syscall.CmsgSpace(syscall.SizeofUcred))
	_, length, _, _, err := conn.(*net.UnixConn).ReadMsgUnix(make([]byte, 1024), control)
	if err != nil {
		return 0
	}
	messages, err := syscall.ParseSocketControlMessage(control[:length])
	if err != nil || len(messages) == 0 {
		return 0
	}
	credentials, err := syscall.ParseUnixCredentials(&messages[0])
	if err != nil {
		return 0
	}
	return int(credentials.Pid)
}
