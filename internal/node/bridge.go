package node

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"net"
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
	Shell Shell
	// Idle is how long a command lives without traffic. Engines do not end one whose client has gone.
	Idle time.Duration
	// Wake is called when a command that stayed has news.
	Wake func()
	// Seats bounds the commands that stay, over all the bridges that share it. With nil, none does.
	Seats chan struct{}

	mu      sync.Mutex
	staying map[string]*link
}

// Connect implements [dial.Route]. Its fault is NoBridge if the node has no program to do it with.
func (b *Bridge) Connect(ctx context.Context, paths []string, _ dial.Protocol) (net.Conn, []*fault.Error, error) {
	key := strings.Join(paths, "\n")
	l := b.take(key)
	if l == nil {
		var err error
		if l, err = b.start(ctx, paths); err != nil {
			return nil, nil, err
		}
	}
	report := l.latest()
	if !report.Open {
		b.keep(key, l)
		return nil, report.Refusals, nil
	}
	// If the command has just ended, the connection shows it.
	_, _ = fmt.Fprintln(l.process, len(report.Refusals))
	return closesProcess{dial.Adopt(l), l.process}, report.Refusals, nil
}

// closesProcess ends the command before Close returns.
type closesProcess struct {
	net.Conn
	process Process
}

func (c closesProcess) Close() error {
	c.process.Close()
	return c.Conn.Close()
}

// Close implements [dial.Route].
func (b *Bridge) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, l := range b.staying {
		delete(b.staying, key)
		l.Close()
		<-b.Seats
	}
}

func (b *Bridge) take(key string) *link {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.staying[key]
	if l == nil {
		return nil
	}
	delete(b.staying, key)
	<-b.Seats
	// The age also covers a command that is cut off, and can say nothing more.
	if l.hasEnded() || time.Since(l.started) > b.Idle-time.Second {
		l.Close()
		return nil
	}
	return l
}

func (b *Bridge) keep(key string, l *link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.staying[key] == nil {
		select {
		case b.Seats <- struct{}{}:
			if b.staying == nil {
				b.staying = map[string]*link{}
			}
			b.staying[key] = l
			return
		default:
		}
	}
	l.Close()
}

// start returns a command that has given its first report.
func (b *Bridge) start(ctx context.Context, paths []string) (*link, error) {
	args := append([]string{bridgePerl, strconv.Itoa(int(b.Idle.Seconds()))}, paths...)
	l := &link{paths: paths, started: time.Now()}
	var err error
	if l.process, err = b.Shell.Start(ctx, script(socketsScript+bridgeScript, args...)); err != nil {
		return nil, err
	}
	l.reader = bufio.NewReader(l.process)

	stop := context.AfterFunc(ctx, func() { l.Close() })
	report, chatter, ok := l.next()
	if stop() && ok {
		if l.report = report; !report.Open {
			go l.follow(b.Wake)
		}
		return l, nil
	}
	defer l.Close()
	return nil, l.explain(ctx, chatter)
}
