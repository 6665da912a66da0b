package diagnose

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/fakeclock"
	"github.com/runtimewait/runtimewait/internal/node"
)

// maxLooks is how many scripts the process runs on one node at once. Each starts several processes there.
const maxLooks = 4

// look is one run of the script.
type look struct {
	sockets []string
	began   time.Time
	// done is closed once the other fields are set.
	done   chan struct{}
	ended  time.Time
	stdout string
	// cutShort says that the call which ran it has ended.
	cutShort bool
}

// sharedNode is what the process's calls share about one node. A controller makes a call for each thing that it watches.
type sharedNode struct {
	name    string
	running chan struct{}

	// sharedNodes.mu guards these.
	users  int
	recent map[string]*look // by the script's arguments
}

var sharedNodes = struct {
	mu     sync.Mutex
	byName map[string]*sharedNode
}{byName: map[string]*sharedNode{}}

// joinNode returns the node's shared state, which lasts until all that joined have left.
func joinNode(name string) *sharedNode {
	sharedNodes.mu.Lock()
	defer sharedNodes.mu.Unlock()
	n := sharedNodes.byName[name]
	if n == nil || fakeclock.InUse() {
		n = &sharedNode{name: name, running: make(chan struct{}, maxLooks), recent: map[string]*look{}}
	}
	if !fakeclock.InUse() {
		sharedNodes.byName[name] = n
	}
	n.users++
	return n
}

func (n *sharedNode) leave() {
	sharedNodes.mu.Lock()
	defer sharedNodes.mu.Unlock()
	n.users--
	if n.users == 0 && sharedNodes.byName[n.name] == n {
		delete(sharedNodes.byName, n.name)
	}
}

// look returns a finished look at the sockets that began after notBefore: another call's, or else one of its own.
func (n *sharedNode) look(ctx context.Context, config *Config, sockets []string, logFile string, notBefore time.Time) *look {
	key := logFile + "\x00" + strings.Join(sockets, "\x00")
	for {
		l, isOurs := n.findOrAdd(key, config.Unique, sockets, notBefore)
		if isOurs {
			n.run(ctx, config.Node, Command(sockets, logFile), l)
			return l
		}
		select {
		case <-l.done:
			if !l.cutShort {
				return l
			}
			notBefore = l.began
		case <-ctx.Done():
			return &look{cutShort: true}
		}
	}
}

func (n *sharedNode) findOrAdd(key string, shareable bool, sockets []string, notBefore time.Time) (l *look, isNew bool) {
	sharedNodes.mu.Lock()
	defer sharedNodes.mu.Unlock()
	maps.DeleteFunc(n.recent, func(_ string, l *look) bool { return time.Since(l.began) > commandTimeout })
	if l := n.recent[key]; shareable && l != nil && l.began.After(notBefore) {
		return l, false
	}
	l = &look{sockets: sockets, began: time.Now(), done: make(chan struct{})}
	if shareable {
		n.recent[key] = l
	}
	return l, true
}

func (n *sharedNode) run(ctx context.Context, machine node.Node, argv []string, l *look) {
	defer close(l.done)
	select {
	case n.running <- struct{}{}:
		limited, cancel := context.WithTimeout(ctx, commandTimeout)
		output, _ := machine.Run(limited, argv...) // what is missing from the output is not known
		cancel()
		<-n.running
		l.stdout = output.Stdout
	case <-ctx.Done():
	}
	l.ended = time.Now()
	l.cutShort = ctx.Err() != nil
}
