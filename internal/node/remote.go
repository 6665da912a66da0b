package node

import (
	"context"
	"io"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// Remote is a [Node] that is reached only through commands.
type Remote func(ctx context.Context, argv ...string) (Output, error)

// Run implements [Node].
func (run Remote) Run(ctx context.Context, argv ...string) (Output, error) { return run(ctx, argv...) }

// Shell starts commands on a node.
type Shell interface {
	// Start's context covers only the start.
	Start(ctx context.Context, argv []string) (Process, error)
	// Disconnect drops the shell's connection to the node. The next use makes a new one.
	Disconnect()
}

// Process is a command on a node. Read is its stdout and Write its stdin; Close lets go of it.
type Process interface {
	io.ReadWriteCloser
	// Wait is for after Read has ended. An error means that the node was not reached.
	Wait(ctx context.Context) (code int, stderr string, err error)
}

// Through returns the node that a shell reaches.
func Through(shell Shell) Remote {
	return func(ctx context.Context, argv ...string) (Output, error) {
		process, err := shell.Start(ctx, argv)
		if err != nil {
			return Output{}, err
		}
		return Collect(ctx, process, argv)
	}
}

// Collect reads a command's output to its end, and closes it.
func Collect(ctx context.Context, process Process, argv []string) (Output, error) {
	defer process.Close()
	defer context.AfterFunc(ctx, func() { process.Close() })()
	stdout, err := io.ReadAll(io.LimitReader(process, MaxStdout+1))
	switch {
	case ctx.Err() != nil:
		return Output{Stdout: string(stdout), Code: -1}, unfinished(argv)
	case err != nil:
		return Output{}, fault.Wrapf(fault.Unreachable, err, "the output of %s broke off", argv[0])
	case len(stdout) > MaxStdout:
		return Output{}, errTooMuchOutput
	}
	code, stderr, err := process.Wait(ctx)
	return newOutput(string(stdout), stderr, code), err
}
