package node

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
)

// SSH is the shell of a host, through the system's ssh and its configuration.
// After [SSH.Login], its commands share one connection.
type SSH struct {
	Host endpoint.Endpoint

	mu     sync.Mutex
	config *sshConfig // nil until it has been read
	master *sshMaster // nil while not logged in
}

// sshConfig is what follows from the user's configuration for a host.
type sshConfig struct {
	options []string
	// controlPath is where the user's own shared connection would be, or "".
	controlPath string
}

// Start implements [Shell].
func (s *SSH) Start(ctx context.Context, argv []string) (Process, error) {
	config, err := s.readConfig(ctx)
	if err != nil {
		return nil, err
	}
	if s.Host.Sudo {
		// ssh forwards the locale, and sudo's refusals are recognized in English.
		argv = append([]string{"env", "LC_ALL=C", "LANGUAGE=C", "sudo", "-n", "--"}, argv...)
	}
	options := []string{"-oControlMaster=no"}
	s.mu.Lock()
	if s.master != nil {
		options = append(options, s.master.controlOption())
	}
	s.mu.Unlock()
	return s.start(slices.Concat(config.options, options, []string{"--", s.Host.Host, shellQuote(argv)}))
}

// readConfig overrides the parts of the user's configuration that would prompt, linger, hide the cause or trust a changed key.
func (s *SSH) readConfig(ctx context.Context) (*sshConfig, error) {
	s.mu.Lock()
	config := s.config
	s.mu.Unlock()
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
	process, err := s.start(append(slices.Clone(config.options), "-G", "--", s.Host.Host))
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
		case key == "controlpath":
			config.controlPath = value
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.config = config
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

func (s *SSH) start(args []string) (*sshProcess, error) {
	cmd := exec.Command("ssh", args...)
	// A jump host's ssh does not inherit batch mode: with no terminal and no askpass, it cannot prompt either.
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	started, err := startChild(cmd)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, fault.Wrapf(fault.NoSSH, err, "there is no ssh in PATH")
	case err != nil:
		return nil, fault.Wrapf(fault.Unreachable, err, "cannot start ssh: %v", err)
	}
	return &sshProcess{child: started, sudo: s.Host.Sudo}, nil
}

type sshProcess struct {
	*child
	sudo bool
}

// Wait implements [Process].
func (p *sshProcess) Wait(ctx context.Context) (int, string, error) {
	code, stderr, err := p.child.Wait(ctx)
	if err != nil {
		return 0, "", errSSHTimedOut
	}
	if failure := sshFailure(code, stderr, p.sudo); failure != nil {
		return 0, "", failure
	}
	return code, stderr, nil
}
