package node

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
)

var (
	//go:embed bridge.sh
	bridgeScript string
	//go:embed bridge.pl
	bridgePerl string
)

// Bridge is the route to a node's sockets through a command's stdin and stdout.
//
// A command that finds no socket stays to watch for one, and serves the attempts that follow.
// So a wait is not a storm of commands, and ends as soon as the socket is there.
type Bridge struct {
	Shell    Shell
	Settings *Settings
	// Idle is how long a command lives without traffic. A node does not notice a client behind a dead network link.
	Idle time.Duration
	// Wake is called when a waiting command reports a change.
	Wake func()

	mu      sync.Mutex
	waiting map[string]*bridgeCommand // by its paths
}

// Connect implements [dial.Route]. Its fault is NoBridge if the node has no program to do it with.
func (b *Bridge) Connect(ctx context.Context, paths []string, _ dial.Protocol) ([]dial.Outcome, error) {
	command, err := b.take(paths)
	if command == nil && err == nil {
		command, err = b.start(ctx, paths)
	}
	if err != nil {
		return nil, err
	}
	sockets := command.latest()
	outcomes := make([]dial.Outcome, len(sockets))
	for i, s := range sockets {
		outcomes[i] = dial.Outcome{Address: s.Path, Refusal: s.Refusal}
		if s.Refusal == nil {
			// This tells the command to join that socket. If it has just ended, the connection shows it.
			_, _ = fmt.Fprintln(command, i)
			outcomes[i].Conn = &dial.Conn{Conn: dial.Adopt(command), Instance: s.Instance}
		}
	}
	if !sockets.isOpen() {
		b.keep(command)
	}
	return outcomes, nil
}

// Reset ends the waiting commands. The next Connect starts a new one.
func (b *Bridge) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, command := range b.waiting {
		command.Close()
	}
	clear(b.waiting)
}

// take returns the command that is waiting for paths, if its latest report is still current.
func (b *Bridge) take(paths []string) (*bridgeCommand, error) {
	key := strings.Join(paths, "\n")
	b.mu.Lock()
	command := b.waiting[key]
	delete(b.waiting, key)
	b.mu.Unlock()
	if command == nil {
		return nil, nil
	}
	state := command.state()
	if state == current {
		return command, nil
	}
	command.Close()
	if state == silent {
		b.Shell.Disconnect()
		return nil, fault.Newf(fault.Unreachable, "the connection to the node has gone silent")
	}
	return nil, nil
}

func (b *Bridge) keep(command *bridgeCommand) {
	command.keepAlive()
	key := strings.Join(command.paths, "\n")
	b.mu.Lock()
	defer b.mu.Unlock()
	if other := b.waiting[key]; other != nil {
		other.Close()
	}
	if b.waiting == nil {
		b.waiting = map[string]*bridgeCommand{}
	}
	b.waiting[key] = command
}

// start returns a command that has given its first report.
func (b *Bridge) start(ctx context.Context, paths []string) (*bridgeCommand, error) {
	began := time.Now()
	args := append([]string{onePerlLine(bridgePerl), strconv.Itoa(int(b.Idle.Seconds())), b.Settings.CrictlPath}, paths...)
	process, err := b.Shell.Start(ctx, Script(BridgeScript, socketsScript+bridgeScript, args...))
	if err != nil {
		return nil, err
	}
	command := newBridgeCommand(process, paths, b.Settings)
	stop := context.AfterFunc(ctx, func() { process.Close() })
	first, printed := command.next()
	inTime := stop()
	if inTime && first != nil {
		command.follow(first, time.Since(began), b.Wake)
		return command, nil
	}
	defer command.Close()
	if errors.Is(context.Cause(ctx), fault.ErrTimedOut) {
		b.Shell.Disconnect() // its connection may be dead
	}
	return nil, explainNoReport(ctx, process, printed)
}
