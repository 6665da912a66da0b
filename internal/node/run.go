// Package node reaches the sockets and files of another machine by running commands on it.
//
// A user's text only ever travels as an argument: no script is built from it.
package node

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// The size limits of a command's output.
const (
	MaxStdout = 4<<20 + 64<<10 // a node's largest file, and what a login script prints before it
	MaxStderr = 64 << 10
)

// Shell starts commands on a node.
type Shell interface {
	// Start's context covers only the start.
	Start(ctx context.Context, argv []string) (Process, error)
}

// Process is a command on a node. Read is its stdout and Write its stdin; Close lets go of it.
type Process interface {
	io.ReadWriteCloser
	// Wait is for after Read has ended. An error means that the node was not reached.
	Wait(ctx context.Context) (code int, stderr string, err error)
}

// Output is what a command left.
type Output struct {
	// Stdout can hold secrets: it is parsed, and never quoted.
	Stdout string
	Stderr string
	// Code is 0 for success, and -1 for a failure with no known code.
	Code int
	// Err is a caller's runner's error, if it cannot hold stdout.
	Err error
}

func newOutput(stdout, stderr string, code int) Output {
	// dockerd says on stdout why it could not start a command. No tool has run, so this holds no secret.
	if code != 0 && strings.HasPrefix(stdout, "OCI runtime exec failed") {
		return Output{Stderr: stdout, Code: code}
	}
	return Output{Stdout: stdout, Stderr: stderr, Code: code}
}

// NotFound reports whether the node has no such command.
func (o Output) NotFound(command string) bool {
	if o.Code == 0 {
		return false
	}
	// A caller's runner and sudo give no usable code, and some runners join the two streams.
	said := o.Stderr + o.Stdout[:min(len(o.Stdout), text.MaxQuote)]
	return o.Code == 127 || strings.Contains(said, "executable file") && strings.Contains(said, "not found") ||
		strings.Contains(said, "command not found") || strings.Contains(o.Stderr, command+": not found\n")
}

// Run runs a command to its end, with no stdin. An error means that the node was not reached.
type Run func(ctx context.Context, argv ...string) (Output, error)

var errTooMuchOutput = fault.Newf(fault.ServerError, "a command on the node printed more than the limit of %d MiB", MaxStdout>>20)

// RunIn runs commands through a shell.
func RunIn(shell Shell) Run {
	return func(ctx context.Context, argv ...string) (Output, error) {
		process, err := shell.Start(ctx, argv)
		if err != nil {
			return Output{}, err
		}
		defer process.Close()
		defer context.AfterFunc(ctx, func() { process.Close() })()
		stdout, err := io.ReadAll(io.LimitReader(process, MaxStdout+1))
		switch {
		case ctx.Err() != nil:
			return Output{}, unfinished(argv)
		case err != nil:
			return Output{}, fault.Wrapf(fault.Unreachable, err, "the output of %s broke off", argv[0])
		case len(stdout) > MaxStdout:
			return Output{}, errTooMuchOutput
		}
		code, stderr, err := process.Wait(ctx)
		return newOutput(string(stdout), stderr, code), err
	}
}

// ExecFunc is a caller's way to run one command.
type ExecFunc func(ctx context.Context, argv []string, stdout, stderr io.Writer) error

// RunWith runs commands through a caller's function, which may ignore its context.
func RunWith(exec ExecFunc) Run {
	guard := dial.NewGuard[Output]()
	return func(ctx context.Context, argv ...string) (Output, error) {
		output, err := guard.Call(ctx, func() (Output, error) {
			stdout, stderr := &text.Buffer{Limit: MaxStdout}, &text.Buffer{Limit: MaxStderr}
			err := exec(ctx, argv, stdout, stderr)
			if stdout.Overflowed() {
				return Output{}, errTooMuchOutput
			}
			return outputOf(stdout.String(), stderr.String(), err), nil
		}, func(Output) {})
		if ctx.Err() != nil {
			return Output{}, unfinished(argv)
		}
		return output, err
	}
}

func outputOf(stdout, stderr string, err error) Output {
	if err == nil {
		return newOutput(stdout, stderr, 0)
	}
	output := newOutput(stdout, stderr, -1)
	var osExec interface{ ExitCode() int }
	var ssh interface{ ExitStatus() int }
	switch {
	case errors.As(err, &osExec) && osExec.ExitCode() != 0:
		output.Code = osExec.ExitCode()
	case errors.As(err, &ssh) && ssh.ExitStatus() != 0:
		output.Code = ssh.ExitStatus()
	}
	// The error may embed stdout, so it is used only if there was none.
	if stdout != "" {
		return output
	}
	if output.Err = err; strings.TrimSpace(stderr) == "" {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		output.Stderr = firstLine + "\n"
	}
	return output
}

func unfinished(argv []string) *fault.Error {
	return fault.Newf(fault.Silent, "%s did not finish in time", argv[0])
}

// script returns the command that runs a shell script with the given arguments.
func script(source string, args ...string) []string {
	return append([]string{"sh", "-c", source, "runtimewait"}, args...)
}

// marker begins a script's report, which a login script's own output may precede.
const marker = "@runtimewait\t"
