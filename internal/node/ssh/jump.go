package ssh

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
)

// jumpHost is the last hop of a ProxyJump. ssh starts another ssh for it, to which our options do not apply.
type jumpHost struct {
	// controlPath is where the user's own shared connection to it would be, or "".
	controlPath string
	// bypassOption makes the same jump without that connection.
	bypassOption string
}

// readJumpHost takes ProxyJump's value, which may be "".
func readJumpHost(ctx context.Context, proxyJump string) jumpHost {
	if proxyJump == "" {
		return jumpHost{}
	}
	comma := strings.LastIndexByte(proxyJump, ',')
	destination := "ssh://" + proxyJump[comma+1:]
	var earlierHops []string
	if comma >= 0 {
		earlierHops = []string{"-J", proxyJump[:comma]}
	}
	jump := &Shell{Host: endpoint.Endpoint{Host: destination}}
	settings, _ := jump.listSettings(ctx, earlierHops) // without them, the jump is left to ssh
	argv := slices.Concat([]string{"ssh", "-oControlPath=none", "-oBatchMode=yes"}, earlierHops, []string{destination})
	// ssh expands the tokens in a ProxyCommand, and then gives it to a shell.
	command := strings.ReplaceAll(shellQuote(argv), "%", "%%") + " -W '[%h]:%p'"
	return jumpHost{controlPath: settings["controlpath"], bypassOption: "-oProxyCommand=" + command}
}

// logInPastJumpMaster is logIn for a host whose jump host may have a master of the user's. If that is slow to let us
// through, a login that bypasses it starts too. As in borrowOrLogIn, neither can be given up on.
func (s *Shell) logInPastJumpMaster(ctx context.Context, config *hostConfig) (*connection, error) {
	if !isListening(ctx, config.jump.controlPath) {
		return s.logIn(ctx, config)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var bypassing *connection
	var bypass sync.WaitGroup
	bypass.Go(func() {
		select {
		case <-ctx.Done():
		case <-time.After(headStart):
			bypassing, _ = s.logIn(ctx, config, config.jump.bypassOption) // the user's own way has the error that counts
		}
		if bypassing != nil {
			stop()
		}
	})
	usual, err := s.logIn(ctx, config)
	stop()
	bypass.Wait()
	if bypassing == nil {
		return usual, err
	}
	usual.close()
	return bypassing, nil
}
