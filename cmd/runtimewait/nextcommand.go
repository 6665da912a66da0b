package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// nextCommand is what the command after --, or --kubeadm-config, says about the runtime.
type nextCommand struct {
	command *discover.Command
	// uses is what it would have used as the wait began.
	uses discover.Choice
}

// readNextCommand returns an error only for --kubeadm-config. It returns when ctx ends, even if a file system hangs or a pipe is silent.
func readNextCommand(ctx context.Context, s *settings, root string) (nextCommand, error) {
	if s.command == nil && s.kubeadmConfig == "" {
		return nextCommand{}, nil
	}
	if s.once {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait.OnceTimeout)
		defer cancel()
	}
	next, err := dial.Await(ctx, func() (nextCommand, error) {
		command := &discover.Command{Argv: s.command, Env: discover.ProcessEnv(root)}
		var err error
		command.KubeadmConfig, err = readKubeadmConfig(s.kubeadmConfig, command)
		if err != nil {
			return nextCommand{}, err
		}
		return nextCommand{command, command.Uses()}, nil
	})
	if err != nil && ctx.Err() != nil {
		hang := target.ErrSettingsHang
		return nextCommand{uses: discover.Choice{API: s.chosenAPI(), Problem: hang, Warnings: []string{hang.Message}}}, nil
	}
	return next, err
}

// readKubeadmConfig reads --kubeadm-config, only once since it may be a pipe. It returns nil if name is "".
func readKubeadmConfig(name string, command *discover.Command) (*kubeadm.Config, error) {
	if name == "" {
		return nil, nil
	}
	if sharesStream(name, command.Argv) {
		return nil, fmt.Errorf("%s can be read only once, and the command needs it too; save it to a file", name)
	}
	data, err := discover.ReadHead(name, kubeadm.MaxSize+1)
	if err != nil {
		return nil, err
	}
	return kubeadm.Parse(data, name, command.KubeadmAction())
}

// sharesStream reports whether name is a stream that one of the arguments names too, alone or after "=".
func sharesStream(name string, args []string) bool {
	ours, err := os.Stat(name)
	if err != nil || ours.Mode().IsRegular() {
		return false
	}
	return slices.ContainsFunc(args, func(arg string) bool {
		theirs, err := os.Stat(arg[strings.IndexByte(arg, '=')+1:])
		return err == nil && os.SameFile(ours, theirs)
	})
}

// needsNoWait reports whether the command runs containers by itself, and nothing else asks for a runtime.
func (s *settings) needsNoWait(uses discover.Choice) bool {
	asksForARuntime := s.chosenAPI() != "" || s.networkReady || s.testPod || s.preflight
	return uses.NeedsNoRuntime && !asksForARuntime && !slices.ContainsFunc(s.endpoints, isNamed)
}

func isNamed(spelled string) bool {
	e, err := endpoint.Parse(spelled)
	return err != nil || e.Scheme != endpoint.Auto
}

// runsOnNodes reports whether the next command is about the endpoints that are other machines.
// Beside a local endpoint it is taken to run only here, but --kubeadm-config is for every one.
func (s *settings) runsOnNodes() bool {
	isLocal := func(spelled string) bool {
		e, err := endpoint.Parse(spelled)
		return err == nil && !e.IsRemote()
	}
	return s.kubeadmConfig != "" || s.next.uses.Program != "" && !slices.ContainsFunc(s.endpoints, isLocal)
}
