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

// maxInspections is how many scripts the process runs on one node at once. Each starts several processes there.
const maxInspections = 4

// inspection is one run of the script.
type inspection struct {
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
	recent map[string]*inspection // by the script's arguments
}

var sharedNodes = struct {
	mu     sync.Mutex
	byName map[string]*sharedNode
}{byName: map[string]*sharedNode{}}

// joinNode returns the node's shared state, which lasts until all that joined have left.
func joinNode(name string) *sharedNode {
	sharedNodes.mu.Lock()
	defer sharedNodes.mu.Unlock()
	n := &sharedNode{name: name, users: 1, running: make(chan struct{}, maxInspections), recent: map[string]*inspection{}}
	if fakeclock.InUse() { // a synctest bubble cannot share channels with other calls
		return n
	}
	if existing := sharedNodes.byName[name]; existing != nil {
		existing.users++
		return existing
	}
	sharedNodes.byName[name] = n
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

// inspect returns a finished inspection of the sockets that began after notBefore: another call's, or else one of its own.
func (n *sharedNode) inspect(ctx context.Context, config *Config, sockets []string, logFile string, notBefore time.Time) *inspection {
	key := logFile + "\x00" + strings.Join(sockets, "\x00")
	for {
		in, isOurs := n.findOrAdd(key, config.Unique, sockets, notBefore)
		if isOurs {
			n.run(ctx, config.Node, Command(sockets, logFile), in)
			return in
		}
		select {
		case <-in.done:
			if !in.cutShort {
				return in
			}
			notBefore = in.began
		case <-ctx.Done():
			return &inspection{cutShort: true}
		}
	}
}

func (n *sharedNode) findOrAdd(key string, shareable bool, sockets []string, notBefore time.Time) (in *inspection, isNew bool) {
	sharedNodes.mu.Lock()
	defer sharedNodes.mu.Unlock()
	maps.DeleteFunc(n.recent, func(_ string, in *inspection) bool { return time.Since(in.began) > commandTimeout })
	if in := n.recent[key]; shareable && in != nil && in.began.After(notBefore) {
		return in, false
	}
	in = &inspection{sockets: sockets, began: time.Now(), done: make(chan struct{})}
	if shareable {
		n.recent[key] = in
	}
	return in, true
}

func (n *sharedNode) run(ctx context.Context, machine node.Node, argv []string, in *inspection) {
	defer close(in.done)
	select {
	case n.running <- struct{}{}:
		limited, cancel := context.WithTimeout(ctx, commandTimeout)
		output, _ := machine.Run(limited, argv...) // what is missing from the output is not known
		cancel()
		<-n.running
		in.stdout = output.Stdout
	case <-ctx.Done():
	}
	in.ended = time.Now()
	in.cutShort = ctx.Err() != nil
}
