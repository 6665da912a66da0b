package readiness

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/fault"
)

type socket = discover.Socket

// target is an endpoint, resolved to a machine and the sockets to try there.
type target struct {
	machine
	// sockets has one socket, or the well-known ones.
	sockets   []socket
	wellKnown bool
	api       API // empty to detect

	name, source  string
	renames       bool // the socket that is found becomes the name
	isLocalSocket bool
	where         func() string // if set, ends each fault's message
	caveat        string        // the message when ready
	hints         map[fault.Kind]string
}

// machine is a place with sockets, and a way to ask the runtimes on them.
type machine interface {
	// askFirst asks the first of sockets that is there. It returns an observation for each up to that one,
	// or an error if the machine was not reached.
	askFirst(ctx context.Context, sockets []socket, timeout time.Duration) ([]observation, error)
	// nodeFiles returns the machine's root folder, or nil, and the process that serves address, or 0.
	nodeFiles(ctx context.Context, address string) (fs.FS, int)
	// watch is called before each sleep, so that a change to a socket can end it.
	watch()
	close()
}

// probe tries the sockets in order. The first ready one wins, and one that is starting holds back those after it.
func (t *target) probe(ctx context.Context, timeout time.Duration) observation {
	var all []observation
	for len(all) < len(t.sockets) {
		seen, err := t.askFirst(ctx, t.sockets[len(all):], timeout)
		if err != nil {
			return faulty(err)
		}
		for _, o := range seen {
			s := t.sockets[len(all)]
			if o.address = s.Address(); t.renames {
				o.endpoint = s.String()
			}
			if !t.wellKnown || o.ready() {
				return o
			}
			if all = append(all, o); isStarting(o) {
				return t.summarize(all, o)
			}
		}
	}
	// Early giving up needs every socket that exists to need a person.
	existing := slices.DeleteFunc(slices.Clone(all), isMissing)
	if len(existing) == 0 {
		none := fault.Wrapf(fault.SocketMissing, fs.ErrNotExist, "none of the well-known sockets exists: %s", strings.Join(addresses(t.sockets), ", "))
		return observation{fault: none, hint: "start a runtime, or name its socket"}
	}
	hopeful := slices.IndexFunc(existing, func(o observation) bool { return !diagnoses[o.fault.Kind].reason.needsPerson() })
	return t.summarize(all, existing[max(hopeful, 0)])
}

func (t *target) location() string {
	if t.where == nil {
		return ""
	}
	return t.where()
}

func isMissing(o observation) bool { return o.fault.Kind == fault.SocketMissing }

func isStarting(o observation) bool {
	switch diagnoses[o.fault.Kind].reason {
	case ReasonNoAnswer, ReasonInitializing, ReasonServerError, ReasonRuntimeNotReady, ReasonNetworkNotReady:
		return true
	default:
		return false
	}
}

// summarize adds to chosen what else was tried.
func (t *target) summarize(all []observation, chosen observation) observation {
	summary := *chosen.fault
	if !t.renames && !strings.Contains(summary.Message, chosen.address) {
		summary.Message = "at " + chosen.address + ", " + summary.Message
	}
	var others, missing []string
	for _, o := range all {
		switch {
		case isMissing(o):
			missing = append(missing, o.address)
		case o.address != chosen.address:
			others = append(others, o.address+": "+string(diagnoses[o.fault.Kind].reason))
		}
	}
	// A node's list is always the same, and would bury the cause.
	if missing != nil && t.renames {
		others = append(others, "missing: "+strings.Join(missing, ", "))
	}
	if others != nil {
		summary.Message += " (also tried " + strings.Join(others, "; ") + ")"
	}
	chosen.fault = &summary
	return chosen
}

func addresses(sockets []socket) []string {
	list := make([]string, len(sockets))
	for i, s := range sockets {
		list[i] = s.Address()
	}
	return list
}

func refused(refusals []*fault.Error) []observation {
	seen := make([]observation, len(refusals))
	for i, refusal := range refusals {
		seen[i].fault = refusal
	}
	return seen
}
