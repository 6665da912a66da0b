package node

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/node/child"
)

// Local is this machine.
type Local struct{}

// Run implements [Node].
func (Local) Run(ctx context.Context, argv ...string) (Output, error) {
	// This searches PATH, in which a file system may hang.
	cmd, err := dial.Await(ctx, func() (*exec.Cmd, error) { return exec.Command(argv[0], argv[1:]...), nil })
	if err != nil {
		return Output{Code: -1}, unfinished(argv)
	}
	process, err := child.Start(cmd, nil)
	if err != nil {
		return Output{}, err
	}
	return Collect(ctx, process, argv)
}

// ReadFiles implements [Node].
func (Local) ReadFiles(ctx context.Context, socket string, read func(Files, int)) {
	lookup, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	pid, _ := dial.Await(lookup, func() (int, error) { return dial.ServerPID(lookup, socket), nil })
	if pid == 0 {
		// With no process in sight the runtime is in a VM, or outside the caller's container.
		read(nil, 0)
		return
	}
	read(Files(func(op operation, name string) (*file, error) {
		// A read can block, as on a FIFO or a dead mount, and must then hold back no other.
		ctx, cancel := context.WithTimeout(ctx, batchTimeout)
		defer cancel()
		found, err := dial.Await(ctx, func() (*file, error) { return askLocal(ctx, op, name) })
		if err != nil && ctx.Err() != nil {
			return nil, errReadTimedOut
		}
		return found, err
	}), pid)
}

func askLocal(ctx context.Context, op operation, name string) (*file, error) {
	switch op {
	case opVersion:
		output, err := Local{}.Run(ctx, name, "--version")
		if errors.Is(err, exec.ErrNotFound) {
			err = fs.ErrNotExist
		}
		return &file{content: output.Stdout}, err
	case opInotify:
		limit, _ := strconv.Atoi(name) // CountInotifyInstances wrote it
		count, err := freeInotifyInstances(limit)
		return &file{content: strconv.Itoa(count)}, err
	}
	return readLocal(op, name)
}

func readLocal(op operation, name string) (*file, error) {
	stat := os.Stat
	if op == opLstat {
		stat = os.Lstat
	}
	info, err := stat(name)
	if err != nil {
		return nil, err
	}
	found := &file{mode: info.Mode(), size: info.Size()}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		found.content, err = os.Readlink(name)
	case op == opRead && info.IsDir():
		found.content, err = listLocal(name)
	case op == opRead && info.Mode().IsRegular():
		found.content, err = headLocal(name)
	}
	return found, err
}

func listLocal(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	var names strings.Builder
	for _, entry := range entries {
		names.WriteString(entry.Name() + "\n")
	}
	return names.String(), err
}

func headLocal(name string) (string, error) {
	opened, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	content, err := io.ReadAll(io.LimitReader(opened, maxFile))
	return string(content), err
}
