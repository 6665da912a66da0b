package node

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/text"
)

// ExecFunc is a caller's way to run one command.
type ExecFunc func(ctx context.Context, argv []string, stdout, stderr io.Writer) error

// WithExec returns the node that a caller's function reaches. The function may ignore its context,
// and the node never has more than one call of it outstanding.
func WithExec(exec ExecFunc) Remote {
	guard := dial.NewGuard[Output]()
	return func(ctx context.Context, argv ...string) (Output, error) {
		stdout := &text.Buffer{Limit: MaxStdout}
		stderr := &text.Buffer{Limit: MaxStderr}
		output, err := guard.Call(ctx, func() (Output, error) {
			err := exec(ctx, argv, stdout, stderr)
			if stdout.Overflowed() {
				return Output{}, errTooMuchOutput
			}
			return outputOf(stdout.String(), stderr.Lines(), err), nil
		}, func(Output) {})
		if dial.Expired(ctx) {
			return Output{Stdout: stdout.String(), Code: -1}, unfinished(argv)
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
	output.Err = err
	if strings.TrimSpace(stderr) == "" {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		output.Stderr = firstLine + "\n"
	}
	return output
}
