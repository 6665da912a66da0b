package ssh

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
)

// hostConfig is what follows from the user's configuration for a host.
type hostConfig struct {
	// options are for every ssh. commandOptions are for one that runs a command, which the master does not.
	options, commandOptions []string
	// canShare is false for an ssh that is not OpenSSH, or a wrapper that overrides ControlMaster.
	canShare bool
	// controlPath is where the user's own shared connection would be, or "".
	controlPath string
	jump        jumpHost
}

// commonOptions override settings that every OpenSSH has.
var commonOptions = []string{
	"-T",                        // a terminal would change the bytes of a stream
	"-x",                        // X11 forwarding runs xauth, and warns
	"-oBatchMode=yes",           // never prompt
	"-oClearAllForwardings=yes", // the user's own session may hold those ports
	"-oPermitLocalCommand=no",   // LocalCommand prints into the stream
	"-oVisualHostKey=no",        // the picture would be quoted as a cause
	"-oLogLevel=INFO",           // ssh logs "Unable to negotiate" at INFO
}

// newerSettings are overridden only if "ssh -G" lists them, since an older ssh rejects an option that it does not know.
// IgnoreUnknown is no way around that: ours would replace the user's.
var newerSettings = []struct{ name, value string }{
	{"ForkAfterAuthentication", "no"},
	{"StdinNull", "no"},
	{"ChannelTimeout", "none"},
	{"LogVerbose", "none"},
}

// readConfig overrides the parts of the user's configuration that would prompt, hide the cause of a failure,
// trust a changed key, or change a session's streams, command or lifetime.
func (s *Shell) readConfig(ctx context.Context) (*hostConfig, error) {
	if config := s.config.Load(); config != nil {
		return config, nil
	}
	config := &hostConfig{options: slices.Clone(commonOptions)}
	if s.Host.User != "" {
		config.options = append(config.options, "-l", s.Host.User)
	}
	if s.Host.Port != "" {
		config.options = append(config.options, "-p", s.Host.Port)
	}
	settings, err := s.listSettings(ctx, config.options)
	if err != nil {
		return nil, err
	}
	config.canShare = settings["controlmaster"] == "true" && runtime.GOOS != "windows"
	config.controlPath = settings["controlpath"]
	config.jump = readJumpHost(ctx, settings["proxyjump"])

	for _, setting := range newerSettings {
		if settings[strings.ToLower(setting.name)] != "" {
			config.options = append(config.options, "-o"+setting.name+"="+setting.value)
		}
	}
	// SessionType came with OpenSSH 8.7. RemoteCommand is older, but is listed only if it is set.
	isRecent := settings["sessiontype"] != ""
	if isRecent {
		config.commandOptions = []string{"-oSessionType=default"}
	}
	if isRecent || settings["remotecommand"] != "" {
		config.options = append(config.options, "-oRemoteCommand=none")
	}
	if settings["stricthostkeychecking"] == "false" {
		acceptNew := append(slices.Clone(config.options), "-oStrictHostKeyChecking=accept-new") // since OpenSSH 7.6
		if isRecent || s.accepts(ctx, acceptNew) {
			config.options = acceptNew
		}
	}
	if ctx.Err() != nil {
		return nil, errTimedOut
	}
	s.config.Store(config)
	return config, nil
}

// listSettings returns the settings that ssh would use for the host, by their names in lower case.
// There are none if ssh cannot list them, as before OpenSSH 6.8.
func (s *Shell) listSettings(ctx context.Context, options []string) (map[string]string, error) {
	// Without -N, ForkAfterAuthentication would make ssh refuse to go on with no command.
	args := slices.Concat(options, []string{"-G", "-N", "-oControlMaster=yes", "--", s.Host.Host})
	process, err := s.start(ctx, args, nil)
	if err != nil {
		return nil, err
	}
	output, err := node.Collect(ctx, process, []string{"ssh -G"})
	switch {
	case ctx.Err() != nil:
		return nil, errTimedOut
	case fault.Is(err, fault.SSHUnreachable) && strings.Contains(process.Stderr(), "usage: ssh"):
		return nil, nil
	case err != nil:
		return nil, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(output.Stdout) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
	}
	return settings, nil
}

// accepts reports whether this ssh knows all of the options.
func (s *Shell) accepts(ctx context.Context, options []string) bool {
	_, err := s.listSettings(ctx, options)
	return err == nil
}
