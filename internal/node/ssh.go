package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// SSH is the shell of a host, through the system's ssh and its configuration.
type SSH struct {
	Host endpoint.Endpoint

	mu      sync.Mutex
	options []string // nil until the configuration has been read
}

// Start implements [Shell].
func (s *SSH) Start(ctx context.Context, argv []string) (Process, error) {
	options, err := s.readOptions(ctx)
	if err != nil {
		return nil, err
	}
	if s.Host.Sudo {
		argv = append([]string{"sudo", "-n", "--"}, argv...)
	}
	return s.start(append(options, "--", s.Host.Host, shellQuote(argv)))
}

// readOptions overrides the parts of the user's configuration that would prompt, linger, hide the cause or trust a changed key.
func (s *SSH) readOptions(ctx context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options != nil {
		return slices.Clone(s.options), nil
	}
	options := []string{"-T", "-oBatchMode=yes", "-oControlMaster=no", "-oClearAllForwardings=yes", "-oLogLevel=ERROR"}
	if s.Host.User != "" {
		options = append(options, "-l", s.Host.User)
	}
	if s.Host.Port != "" {
		options = append(options, "-p", s.Host.Port)
	}
	process, err := s.start(append(slices.Clone(options), "-G", "--", s.Host.Host))
	if err != nil {
		return nil, err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, func() { process.Close() })()
	config, _ := io.ReadAll(io.LimitReader(process, MaxStderr)) // Wait tells what went wrong
	if _, _, err := process.Wait(ctx); err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(config)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case key == "stricthostkeychecking" && value == "false":
			options = append(options, "-oStrictHostKeyChecking=accept-new")
		case key == "remotecommand":
			options = append(options, "-oRemoteCommand=none")
		}
	}
	s.options = options
	return slices.Clone(options), nil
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

type sshProcess struct {
	io.ReadCloser // stdout
	io.Writer     // stdin
	sudo          bool
	stderr        text.Buffer
	kill          context.CancelFunc
	ended         chan struct{}
	code          int
}

func (s *SSH) start(args []string) (*sshProcess, error) {
	ctx, kill := context.WithCancel(context.Background())
	p := &sshProcess{sudo: s.Host.Sudo, stderr: text.Buffer{Limit: MaxStderr}, kill: kill, ended: make(chan struct{})}
	cmd := exec.CommandContext(ctx, "ssh", args...)
	// A jump host's ssh does not inherit batch mode: with no terminal and no askpass, it cannot prompt either.
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	detach(cmd)
	cmd.Stderr, cmd.WaitDelay = &p.stderr, 100*time.Millisecond
	if err := p.run(cmd); err != nil {
		kill()
		if errors.Is(err, exec.ErrNotFound) {
			return nil, fault.Wrapf(fault.NoSSH, err, "there is no ssh in PATH")
		}
		return nil, fault.Wrapf(fault.Unreachable, err, "cannot start ssh: %v", err)
	}
	return p, nil
}

func (p *sshProcess) run(cmd *exec.Cmd) error {
	// Not StdoutPipe, which Wait would close under the reader.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	p.ReadCloser, cmd.Stdout = stdout, theirs
	if p.Writer, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdout.Close()
		return err
	}
	go func() {
		_ = cmd.Wait() // the code and stderr say more
		p.code = cmd.ProcessState.ExitCode()
		close(p.ended)
	}()
	return nil
}

// Close returns once ssh has gone.
func (p *sshProcess) Close() error {
	p.kill()
	<-p.ended
	return p.ReadCloser.Close()
}

func (p *sshProcess) Wait(ctx context.Context) (int, string, error) {
	select {
	case <-p.ended:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return 0, "", fault.Newf(fault.SSHUnreachable, "ssh did not get through in time")
	}
	stderr := p.stderr.String()
	if failure := sshFailure(p.code, stderr, p.sudo); failure != nil {
		return 0, "", failure
	}
	return p.code, stderr, nil
}

// sshFailure tells ssh's and sudo's own failures from the command's. Their texts are all that they offer.
func sshFailure(code int, stderr string, sudo bool) *fault.Error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(stderr, phrase) })
	}
	words := text.LastLines(stderr, 2)
	switch own := code == 255 || code < 0; {
	case own && says("REMOTE HOST IDENTIFICATION HAS CHANGED", "REVOKED HOST KEY"):
		return fault.Newf(fault.HostKeyChanged, "the host's key has changed: %s", words)
	case own && says("Host key verification failed"):
		return fault.Newf(fault.HostKeyUnknown, "the host's key is not known: %s", words)
	case own && says("Permission denied (", "Too many authentication failures"):
		return fault.Wrapf(fault.SSHKey, fs.ErrPermission, "the host refused the login: %s", words)
	case own && says("bad configuration option", "Bad owner or permissions", "Unable to negotiate"):
		return fault.Newf(fault.SSHConfig, "ssh cannot work as it is configured: %s", words)
	case own:
		return fault.Newf(fault.SSHUnreachable, "ssh failed: %s", cmp.Or(words, "the connection was closed"))
	case code == 127 && sudo && says("sudo"):
		return fault.Newf(fault.NoSudo, "the host has no sudo")
	case code == 1 && sudo && says("password is required", "authentication is required", "not in the sudoers", "is not allowed to", "must have a tty"):
		return fault.Wrapf(fault.SudoForbidden, fs.ErrPermission, "sudo refused: %s", words)
	}
	return nil
}
