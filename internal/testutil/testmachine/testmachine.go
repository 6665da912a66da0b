// Package testmachine stands in for this machine in a test's calls.
package testmachine

import (
	"context"
	"os"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/target"
)

// Options take the home, which package testenv has set, for the root directory. No command runs on that machine.
func Options() target.Options {
	return target.Options{Root: os.Getenv("HOME"), ThisMachine: withoutCommands{}}
}

type withoutCommands struct{ node.Local }

func (withoutCommands) Run(context.Context, ...string) (node.Output, error) {
	return node.Output{}, nil
}
