// Package node runs commands and reads files on the machine that a runtime is on, and connects to its sockets through commands.
//
// A user's text only ever travels as an argument: no script is built from it.
package node

import (
	"context"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// The size limits of a command's output.
const (
	MaxStdout = 4<<20 + 64<<10 // a node's largest file, and what a login script prints before it
	MaxStderr = 64 << 10
)

// Node is this machine, an ssh host, a container, or whatever a caller's function reaches.
type Node interface {
	// Run runs a command to its end, with no stdin. An error means that the node was not reached or the
	// command did not end in time; the output then has what was printed until then.
	Run(ctx context.Context, argv ...string) (Output, error)
	// ReadFiles calls read with the node's root directory and the process that serves socket. The files are nil
	// if they are out of reach, and the PID is 0 if it is not known. Once ctx has ended, reading a file fails.
	//
	// read may be called several times, and only its last call has seen the true files.
	ReadFiles(ctx context.Context, socket string, read func(files Files, pid int))
}

// Output is what a command left.
type Output struct {
	// Stdout can hold secrets: it is parsed, and never quoted.
	Stdout string
	Stderr string
	// Code is 0 for success, and -1 for a failure with no known code.
	Code int
	// Err is the error from a caller's function, if it cannot hold stdout.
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
	// A caller's function and sudo give no usable code, and some functions join the two streams.
	said := o.Stderr + o.Stdout[:min(len(o.Stdout), text.MaxLength)]
	return o.Code == 127 || strings.Contains(said, "executable file") && strings.Contains(said, "not found") ||
		strings.Contains(said, "command not found") || strings.Contains(o.Stderr, command+": not found\n")
}

var errTooMuchOutput = fault.Newf(fault.ServerError, "a command on the node printed more than the limit of %d MiB", MaxStdout>>20)

func unfinished(argv []string) *fault.Error {
	return fault.Newf(fault.Silent, "%s did not finish in time", argv[0])
}
