package node

import (
	"bufio"
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// heartbeatLimit is how long a waiting command, which reports twice a second, may be silent on a quick network.
const heartbeatLimit = 3 * time.Second

// bridgeCommand is one run of bridge.sh. Once it has reported an open socket, its stream is that socket's.
type bridgeCommand struct {
	Process
	reader   *bufio.Reader
	paths    []string
	settings *Settings

	lastKeepAlive time.Time
	silenceLimit  time.Duration
	follower      sync.WaitGroup

	mu      sync.Mutex
	report  report
	heardAt time.Time
	ended   bool
}

func newBridgeCommand(process Process, paths []string, settings *Settings) *bridgeCommand {
	return &bridgeCommand{Process: process, reader: bufio.NewReaderSize(process, MaxStderr), paths: paths, settings: settings, lastKeepAlive: time.Now()}
}

func (c *bridgeCommand) Read(p []byte) (int, error) { return c.reader.Read(p) }

// next reads up to the next report. Without one, it returns what was printed instead.
func (c *bridgeCommand) next() (sockets report, printed string) {
	var other strings.Builder
	for other.Len() < MaxStderr {
		data, err := c.reader.ReadSlice('\n')
		line := string(data)
		if sockets := parseReport(line, c.paths); sockets != nil && err == nil {
			return sockets, ""
		}
		isSettings := c.settings.update(line)
		if !isSettings {
			other.WriteString(line)
		}
		if err != nil {
			break
		}
	}
	return nil, other.String()
}

// follow records the first report and, until a socket is open, those that come after it.
// A node on which starting was slow is allowed that much longer for a heartbeat.
func (c *bridgeCommand) follow(first report, startTook time.Duration, wake func()) {
	c.silenceLimit = heartbeatLimit + startTook
	c.record(first)
	if first.isOpen() {
		return
	}
	c.follower.Go(func() {
		for last := first; !last.isOpen(); {
			sockets, _ := c.next()
			c.record(sockets)
			if sockets == nil {
				return
			}
			if !slices.EqualFunc(last, sockets, sameState) {
				wake()
			}
			last = sockets
		}
	})
}

// record keeps a report. nil stands for the command's end.
func (c *bridgeCommand) record(sockets report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sockets == nil {
		c.ended = true
		return
	}
	c.report = sockets
	c.heardAt = time.Now()
}

// Close returns once the follower has ended.
func (c *bridgeCommand) Close() error {
	err := c.Process.Close()
	c.follower.Wait()
	return err
}

func sameState(a, b Socket) bool {
	return a.Refusal != nil && b.Refusal != nil && a.Refusal.Message == b.Refusal.Message
}

func (c *bridgeCommand) latest() report {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.report
}

// commandState says how far a command's latest report can be trusted.
type commandState int

const (
	current  commandState = iota
	outdated              // the command has ended, or reported an open socket long ago
	silent                // its heartbeat has stopped
)

func (c *bridgeCommand) state() commandState {
	c.mu.Lock()
	defer c.mu.Unlock()
	isOld := time.Since(c.heardAt) > c.silenceLimit
	switch {
	case c.ended, isOld && c.report.isOpen():
		return outdated
	case isOld:
		return silent
	}
	return current
}

// keepAlive tells a waiting command that its client is still there.
func (c *bridgeCommand) keepAlive() {
	if time.Since(c.lastKeepAlive) > 5*time.Second {
		c.lastKeepAlive = time.Now()
		_, _ = io.WriteString(c, ".\n") // a command that has ended is noticed by its reader
	}
}

// explainNoReport says why a command gave no report.
func explainNoReport(ctx context.Context, process Process, printed string) error {
	noBridge := fault.Newf(fault.NoBridge, "the node has no sh with perl, socat or OpenBSD nc")
	switch {
	case strings.Contains(printed, Marker+"nobridge"):
		return noBridge
	case len(printed) >= MaxStderr:
		return fault.Newf(fault.ServerError, "the node printed more than %d KiB where a socket's state was expected", MaxStderr>>10)
	case ctx.Err() != nil:
		return fault.Newf(fault.SlowLink, "a command on the node did not start in time")
	}
	code, stderr, err := process.Wait(ctx)
	switch {
	case err != nil:
		return err
	case Output{Stdout: printed, Stderr: stderr, Code: code}.NotFound("sh"):
		return noBridge
	}
	// No runtime has spoken yet, so this stdout holds none of its secrets.
	return fault.Newf(fault.Unreachable, "the command that connects to the socket ended with code %d%s", code, text.Suffix(text.LastLines(printed+"\n"+stderr, 2)))
}
