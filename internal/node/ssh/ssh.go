// Package ssh runs commands on a host through the system's ssh and its configuration.
package ssh

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/node/child"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Shell is the shell of a host. After [Shell.Login], its commands share one connection.
type Shell struct {
	Host endpoint.Endpoint

	config atomic.Pointer[hostConfig] // nil until it has been read
	shared atomic.Pointer[connection] // nil while not logged in
	// firstStart is the time.Duration that the first command took to print. A login script can make that seconds.
	firstStart atomic.Int64
}

// Start implements [node.Shell].
func (s *Shell) Start(ctx context.Context, argv []string) (node.Process, error) {
	if s.Host.Sudo {
		// ssh forwards the locale, and sudo's refusals are recognized in English.
		argv = append([]string{"env", "LC_ALL=C", "LANGUAGE=C", "sudo", "-n", "--"}, argv...)
	}
	var options []string
	isBridge := slices.Contains(argv, node.BridgeScript)
	if !isBridge && !slices.Contains(argv, dialStdio) {
		options = []string{"-n"} // a forced command that runs in its place would wait for input
	}
	config, err := s.readConfig(ctx)
	if err != nil {
		return nil, err
	}
	process, err := s.startCommand(ctx, config, s.shared.Load(), argv, options...)
	if err != nil {
		return nil, err
	}
	process.mustPrint = isBridge
	began := time.Now()
	process.onOutput = func() { s.firstStart.CompareAndSwap(0, int64(time.Since(began))) }
	return process, nil
}

// startCommand runs argv on conn. With a nil conn, the command logs in by itself.
func (s *Shell) startCommand(ctx context.Context, config *hostConfig, conn *connection, argv []string, options ...string) (*command, error) {
	guard := new(child.Watchdog)
	if conn != nil && conn.isOurs() {
		options = append(options, conn.controlOption())
		guard = nil // the command ends with the master, which has a watchdog
	}
	last := []string{"-oControlMaster=no", "--", s.Host.Host, shellQuote(argv)}
	return s.start(ctx, slices.Concat(config.options, config.commandOptions, options, last), guard)
}

// shellQuote writes argv for the login shell. Backslashes stay outside the quotes, where fish too reads them as POSIX does.
func shellQuote(argv []string) string {
	escaper := strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)
	quoted := make([]string, len(argv))
	for i, arg := range argv {
		quoted[i] = "'" + escaper.Replace(arg) + "'"
	}
	return strings.Join(quoted, " ")
}

func (s *Shell) start(ctx context.Context, args []string, guard *child.Watchdog) (*command, error) {
	// This searches PATH, in which a file system may hang.
	cmd, err := dial.Await(ctx, func() (*exec.Cmd, error) { return exec.Command("ssh", args...), nil })
	if err != nil {
		return nil, errTimedOut
	}
	// A jump host's ssh does not inherit batch mode: with no terminal and no askpass, it cannot prompt either.
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	started, err := child.Start(cmd, guard)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, fault.Wrapf(fault.NoSSH, err, "there is no ssh in PATH")
	case err != nil:
		return nil, fault.Wrapf(fault.Unreachable, err, "cannot start ssh: %v", err)
	}
	return &command{Process: started, sudo: s.Host.Sudo, head: text.Buffer{Limit: text.MaxLength}}, nil
}

// command is one run of ssh.
type command struct {
	*child.Process
	sudo bool
	// head is the start of stdout, where nologin prints. It is only matched, never quoted.
	head text.Buffer
	// mustPrint marks a command that prints something whenever it runs.
	mustPrint bool
	// onOutput, if set, is called when the command has printed.
	onOutput func()
}

func (p *command) Read(data []byte) (int, error) {
	n, err := p.Process.Read(data)
	_, _ = p.head.Write(data[:n]) // it never fails
	if n > 0 && p.onOutput != nil {
		p.onOutput()
	}
	return n, err
}

// Wait implements [node.Process].
func (p *command) Wait(ctx context.Context) (int, string, error) {
	code, stderr, err := p.Process.Wait(ctx)
	if err != nil {
		return 0, "", errTimedOut
	}
	stderr = withoutNotices(stderr)
	head := p.head.String()
	ranNologin := strings.Contains(head, "account is currently not available")
	ranFalse := p.mustPrint && head+stderr == ""
	if code == 1 && (ranNologin || ranFalse) {
		return 0, "", fault.Newf(fault.LoginShell, "the user's login shell runs no commands: it is nologin or false")
	}
	if failure := explain(code, stderr, p.sudo); failure != nil {
		return 0, "", failure
	}
	return code, stderr, nil
}
