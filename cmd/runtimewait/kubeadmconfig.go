package main

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
)

// readKubeadmConfig sets n.kubeadm. named is our --kubeadm-config, and inferred is kubeadm's --config. Either may be "".
func (n *needs) readKubeadmConfig(ctx context.Context, named, inferred string, action kubeadm.Action) error {
	if named == "" {
		n.readInferredConfig(ctx, inferred, action)
		return nil
	}
	if err := n.readNamedConfig(ctx, named, action); err != nil {
		return err
	}
	var other needs
	other.readInferredConfig(ctx, inferred, action)
	if theirs := other.kubeadm.Socket; theirs != nil && !n.kubeadm.MayDial(theirs.Endpoint) {
		n.warn("--kubeadm-config gives %s, but kubeadm will use %s (%s)", socketOf(n.kubeadm), theirs, theirs.Source)
	}
	return nil
}

func (n *needs) readNamedConfig(ctx context.Context, name string, action kubeadm.Action) error {
	config, err := loadConfig(ctx, name, action)
	if ctx.Err() != nil {
		// The wait will end at once, with the exit code of the timeout or the signal.
		n.warn("the wait ended while %s was being read", name)
		n.kubeadm = &kubeadm.Config{Action: action, Unread: true}
		return nil
	}
	n.kubeadm = config
	return err
}

func (n *needs) readInferredConfig(ctx context.Context, name string, action kubeadm.Action) {
	n.kubeadm = &kubeadm.Config{Action: action, Source: "kubeadm's arguments", Unread: name != ""}
	if name == "" {
		return
	}
	if isStream(name) {
		n.warn("kubeadm's config is not used: %s is not a regular file, so it is left for kubeadm to read", name)
		return
	}
	config, err := loadConfig(ctx, name, action)
	if err != nil {
		n.warn("kubeadm's config is not used: %v", err)
		return
	}
	n.kubeadm = config
}

// takeCRISocket lays kubeadm's --cri-socket over its config.
func (n *needs) takeCRISocket(value string) {
	socket, err := kubeadm.ParseSocket(value, "kubeadm's --cri-socket")
	if err != nil {
		n.warn("kubeadm's --cri-socket is not used: it %v", err)
	}
	if socket == nil {
		return
	}
	if inFile := n.kubeadm.Socket; inFile != nil && !n.kubeadm.MayDial(socket.Endpoint) {
		n.warn("kubeadm's --cri-socket is %s, but %s is %s", socket, inFile.Source, inFile)
	}
	n.kubeadm.Socket = socket
}

func socketOf(config *kubeadm.Config) string {
	if config.Socket == nil {
		return "no socket"
	}
	return config.Socket.String()
}

// isStream reports whether reading a file may use it up, as with a pipe or a terminal.
func isStream(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.Mode().IsRegular()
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

// loadConfig returns when ctx ends, even if a pipe's writer is silent.
func loadConfig(ctx context.Context, name string, action kubeadm.Action) (*kubeadm.Config, error) {
	data, err := dial.NewGuard[[]byte]().Call(ctx, func() ([]byte, error) { return readHead(name, kubeadm.MaxSize+1) }, func([]byte) {})
	if err != nil {
		return nil, err
	}
	return kubeadm.Parse(data, name, action)
}

func readHead(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if isStream(name) {
		return io.ReadAll(io.LimitReader(file, limit))
	}
	// Outside Linux, /dev/stdin shares its offset with kubeadm's stdin. A section reader leaves the offset alone.
	return io.ReadAll(io.NewSectionReader(file, 0, limit))
}
