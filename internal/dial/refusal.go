package dial

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"strings"
	"syscall"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Missing is the fault for a socket that does not exist, here or on a node.
func Missing(path string) *fault.Error {
	return fault.Wrapf(fault.SocketMissing, fs.ErrNotExist, "%s does not exist", path)
}

// Refused is the fault for a socket that nothing listens on.
func Refused(path string) *fault.Error {
	return fault.Wrapf(fault.SocketRefused, syscall.ECONNREFUSED, "%s exists, but nothing listens on it", path)
}

// Forbidden is the fault for a socket that the caller may not open.
func Forbidden(path, ownerAndCaller string) *fault.Error {
	if ownerAndCaller != "" {
		path += " (" + ownerAndCaller + ")"
	}
	return fault.Wrapf(fault.SocketForbidden, fs.ErrPermission, "permission denied on %s", path)
}

// NotASocket is the fault for a directory or a file at a socket's path.
func NotASocket(path, what string) *fault.Error {
	return fault.Newf(fault.NotASocket, "%s is a %s, not a socket", path, what)
}

// Busy is the fault for a listener whose queue is full.
func Busy(path string) *fault.Error {
	return fault.Newf(fault.Silent, "%s has a listener that takes no connections", path)
}

func fileSystemSilent(path string) *fault.Error {
	return fault.Newf(fault.FileSystemSilent, "the file system did not answer in time for %s", path)
}

// RefusalIn finds a socket's refusal in a text: the errors of commands and of other
// people's dialers keep nothing else. It returns nil if there is none.
func RefusalIn(message, path string) *fault.Error {
	message = strings.ToLower(message)
	switch {
	case strings.Contains(message, "no such file or directory"):
		return Missing(path)
	case strings.Contains(message, "connection refused"):
		return Refused(path)
	case strings.Contains(message, "permission denied"):
		return Forbidden(path, "")
	}
	return nil
}

// cutShort returns ctx's error in place of a dial's own timeout, if it was ctx that ended the dial.
func cutShort(ctx context.Context, err error) error {
	var timeout net.Error
	if errors.As(err, &timeout) && timeout.Timeout() && Expired(ctx) {
		return ctx.Err()
	}
	return err
}

// explain turns the error of a dial into a fault.
func explain(err error, network, address string) *fault.Error {
	var dns *net.DNSError
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fault.Newf(fault.Unreachable, "connecting to %s timed out", address)
	case errors.As(err, &dns):
		return fault.Wrapf(fault.Unreachable, err, "cannot resolve %s: %s", dns.Name, text.Sanitize(dns.Err))
	case network == "tcp" && isRefused(err):
		return fault.Wrapf(fault.PortRefused, err, "%s refused the connection", address)
	case network == "tcp":
	case errors.Is(err, fs.ErrNotExist):
		return causedBy(err, Missing(address))
	case errors.Is(err, fs.ErrPermission):
		return causedBy(err, Forbidden(address, ""))
	case isRefused(err):
		return causedBy(err, Refused(address))
	case errors.Is(err, syscall.EAGAIN):
		return Busy(address)
	}
	return fault.Wrapf(fault.Unreachable, err, "cannot connect to %s: %s", address, text.Sanitize(err.Error()))
}

func causedBy(cause error, f *fault.Error) *fault.Error {
	f.Cause = errors.Join(f.Cause, cause)
	return f
}
