package node

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// SSH is the shell of a host, through the system's ssh and its configuration.
// After [SSH.Login], its commands share one connection.
type SSH struct {
	Host endpoint.Endpoint

	config atomic.Pointer[sshConfig] // nil until it has been read
	master atomic.Pointer[sshMaster] // nil while not logged in
}

// sshConfig is what follows from the user's configuration for a host.
type sshConfig struct {
	options []string
	// canShare is false for an ssh that is not OpenSSH, or a wrapper that overrides ControlMaster.
	canShare bool
	// controlPath is where the user's own shared connection would be, or "".
	controlPath string
}

// Start implements [Shell].
func (s *SSH) Start(ctx context.Context, argv []string) (Process, error) {
	if s.Host.Sudo {
		// ssh forwards the locale, and sudo's refusals are recognized in English.
		argv = append([]string{"env", "LC_ALL=C", "LANGUAGE=C", "sudo", "-n", "--"}, argv...)
	}
	var options []string
	isBridge := slices.Contains(argv, BridgeScript)
	if !isBridge && !slices.Contains(argv, dialStdio) {
		options = []string{"-n"} // a forced command that runs in its place would wait for input
	}
	process, err := s.startCommand(ctx, argv, options...)
	if err != nil {
		return nil, err
	}
	process.mustPrint = isBridge
	return process, nil
}

func (s *SSH) startCommand(ctx context.Context, argv []string, options ...string) (*sshProcess, error) {
	config, err := s.readConfig(ctx)
	if err != nil {
		return nil, err
	}
	guard := new(watchdog)
	if master := s.master.Load(); master != nil {
		options, guard = append(options, master.controlOption()), nil // it ends with the master
	}
	return s.start(slices.Concat(config.options, options, []string{"-oControlMaster=no", "--", s.Host.Host, shellQuote(argv)}), guard)
}

// readConfig overrides the parts of the user's configuration that would prompt, linger, hide the cause or trust a changed key.
func (s *SSH) readConfig(ctx context.Context) (*sshConfig, error) {
	config := s.config.Load()
	if config != nil {
		return config, nil
	}
	// ssh logs "Unable to negotiate" at INFO.
	config = &sshConfig{options: []string{"-T", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oLogLevel=INFO"}}
	if s.Host.User != "" {
		config.options = append(config.options, "-l", s.Host.User)
	}
	if s.Host.Port != "" {
		config.options = append(config.options, "-p", s.Host.Port)
	}
	process, err := s.start(append(slices.Clone(config.options), "-G", "-oControlMaster=yes", "--", s.Host.Host), nil)
	if err != nil {
		return nil, err
	}
	output, err := collect(ctx, process, []string{"ssh -G"})
	if ctx.Err() != nil {
		return nil, errSSHTimedOut
	}
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(output.Stdout) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case key == "stricthostkeychecking" && value == "false":
			config.options = append(config.options, "-oStrictHostKeyChecking=accept-new")
		case key == "remotecommand":
			config.options = append(config.options, "-oRemoteCommand=none")
		case key == "forkafterauthentication" && value == "yes":
			config.options = append(config.options, "-oForkAfterAuthentication=no")
		case key == "controlmaster":
			config.canShare = value == "true" && runtime.GOOS != "windows"
		case key == "controlpath":
			config.controlPath = value
		}
	}
	s.config.Store(config)
	return config, nil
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

func (s *SSH) start(args []string, guard *watchdog) (*sshProcess, error) {
	cmd := exec.Command("ssh", args...)
	// A jump host's ssh does not inherit batch mode: with no terminal and no askpass, it cannot prompt either.
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	started, err := startChild(cmd, guard)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, fault.Wrapf(fault.NoSSH, err, "there is no ssh in PATH")
	case err != nil:
		return nil, fault.Wrapf(fault.Unreachable, err, "cannot start ssh: %v", err)
	}
	return &sshProcess{child: started, sudo: s.Host.Sudo, head: text.Buffer{Limit: text.MaxLength}}, nil
}

type sshProcess struct {
	*child
	sudo bool
	// head is the start of stdout, where nologin prints. It is only matched, never quoted.
	head text.Buffer
	// mustPrint marks a command that prints something whenever it runs.
	mustPrint bool
}

func (p *sshProcess) Read(data []byte) (int, error) {
	n, err := p.child.Read(data)
	_, _ = p.head.Write(data[:n]) // it never fails
	return n, err
}

// Wait implements [Process].
func (p *sshProcess) Wait(ctx context.Context) (int, string, error) {
	code, stderr, err := p.child.Wait(ctx)
	if err != nil {
		return 0, "", errSSHTimedOut
	}
	if head := p.head.String(); code == 1 && (strings.Contains(head, "account is currently not available") || p.mustPrint && head+stderr == "") {
		return 0, "", fault.Newf(fault.LoginShell, "the user's login shell runs no commands: it is nologin or false")
	}
	if failure := sshFailure(code, stderr, p.sudo); failure != nil {
		return 0, "", failure
	}
	return code, stderr, nil
}
