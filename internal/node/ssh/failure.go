package ssh

import (
	"cmp"
	"io/fs"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

var errTimedOut = fault.Newf(fault.SSHUnreachable, "ssh did not get through in time")

// sudoNotFound matches env's complaint. sudo's own warnings, and those about its command, have its name too.
var sudoNotFound = text.Pattern(`(?m)^env: .*sudo`)

// withoutNotices drops what ssh prints on a login that goes well, which would be taken for the cause of a failure.
// The lines that begin with "** " are OpenSSH 10's warning about a key exchange that is not post-quantum.
func withoutNotices(stderr string) string {
	var kept strings.Builder
	for line := range strings.Lines(stderr) {
		if !strings.HasPrefix(line, "** ") && !strings.HasPrefix(line, "Warning: Permanently added ") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// keyHasChanged reports whether ssh has warned that the host's key is not the known one.
func keyHasChanged(stderr string) bool {
	return text.ContainsAny(stderr, "REMOTE HOST IDENTIFICATION HAS CHANGED", "REVOKED HOST KEY")
}

// explain tells the failures of ssh, the login shell and sudo from the command's. Their texts are all that they offer.
func explain(code int, said string, sudo bool) *fault.Error {
	says := func(phrases ...string) bool { return text.ContainsAny(said, phrases...) }
	words := text.LastLines(said, 2)
	own := code == 255 || code < 0 // ssh's own code, or a signal
	switch {
	case own && keyHasChanged(said):
		return fault.Newf(fault.HostKeyChanged, "the host's key has changed: %s", words)
	case own && says("Host key verification failed"):
		return fault.Newf(fault.HostKeyUnknown, "the host's key is not known: %s", words)
	case own && says("Permission denied (", "Too many authentication failures"):
		return fault.Wrapf(fault.SSHKey, fs.ErrPermission, "the host refused the login: %s", words)
	case own && says("Unable to negotiate"):
		return fault.Newf(fault.SSHAlgorithms, "ssh and the host have no algorithm in common: %s", words)
	case own && says("bad configuration option", "Bad owner or permissions"):
		return fault.Newf(fault.SSHConfig, "ssh cannot work as it is configured: %s", words)
	case own && says("_exchange_identification"):
		return fault.Newf(fault.SSHDropped, "the host dropped the connection before the login: %s", words)
	case own:
		return fault.Newf(fault.SSHUnreachable, "ssh failed: %s", cmp.Or(words, "the connection was closed"))
	case code == 1 && says("Unmatched '", "Event not found."):
		return fault.Newf(fault.LoginShell, "the user's login shell is csh or tcsh, which cannot pass a script on")
	case code == 127 && sudo && sudoNotFound().MatchString(said):
		return fault.Newf(fault.NoSudo, "the host has no sudo")
	case code == 1 && sudo && says("must have a tty"):
		return fault.Wrapf(fault.SudoNeedsTerminal, fs.ErrPermission, "sudo refused, since sudoers has requiretty: %s", words)
	case code == 1 && sudo && says("password is required", "authentication is required", "not in the sudoers", "is not allowed to", "afraid I can't do that"):
		return fault.Wrapf(fault.SudoForbidden, fs.ErrPermission, "sudo refused: %s", words)
	}
	return nil
}
