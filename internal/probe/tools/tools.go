// Package tools asks a node's runtime through the node's own crictl, ctr or docker.
//
// Their output is judged, not their exit code. Their stdout is never quoted, since it can hold passwords.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Tools is a [sockets.Method].
type Tools struct {
	Node         node.Node
	Settings     *node.Settings
	API          string // empty to detect
	NetworkReady bool
	// Concurrent says that Node may be given a command while another is running.
	Concurrent bool

	// oldCrictl is set for one that has no --max-retries.
	oldCrictl bool
	// previous is the socket on which a runtime answered the previous probe.
	previous node.Socket
	surveyor node.Surveyor
}

// session is one socket on the node. It is a [criprobe.Client].
type session struct {
	tools *Tools
	path  string
	api   string // the one that answered
}

// ProbeFirst implements [sockets.Method].
func (t *Tools) ProbeFirst(ctx context.Context, candidates []runtimes.Socket, found func(runtimes.Socket)) ([]probe.Result, error) {
	// Inspecting the files is cheaper than a tool, and says more about a socket that is not there.
	surveyed, err := t.surveyor.Survey(ctx, t.Node, t.Settings, runtimes.Addresses(candidates))
	if err != nil {
		return nil, err
	}
	results := make([]probe.Result, len(surveyed))
	for i, socket := range surveyed {
		results[i].Instance = socket.Instance
		if socket.Refusal != nil {
			results[i].Fault = socket.Refusal
			continue
		}
		found(candidates[i])
		result := t.probe(ctx, candidates[i], socket)
		if !result.Answered() && result.Fault.Kind.Reason == fault.ReasonUnreachable {
			return nil, result.Fault
		}
		results[i] = result.Requiring(t.API)
	}
	return results, nil
}

func (t *Tools) probe(ctx context.Context, candidate runtimes.Socket, socket node.Socket) probe.Result {
	s := &session{tools: t, path: socket.Path}
	result := s.detect(ctx, candidate)
	result.Instance = socket.Instance
	if !result.Answered() {
		return result
	}
	s.api = result.API
	result.Session = s
	result.Unbroken = socket == t.previous
	t.previous = socket
	if socket.Instance == "" {
		result.BlindSpot = "the node has no sh for inspecting the socket"
	}
	return result
}

// Reset implements [sockets.Method].
func (t *Tools) Reset() { t.previous = node.Socket{} }

// detect tries the other tool when the first finds no runtime on a socket that is there.
func (s *session) detect(ctx context.Context, found runtimes.Socket) probe.Result {
	first, second := s.probeCrictl, s.probeDocker
	switch {
	case s.tools.API == runtimes.Containerd:
		first = s.probeCtr
	case sockets.ExpectsDocker(s.tools.API, found):
		first, second = second, first
	}
	result := first(ctx)
	if !result.Answered() && fault.Has(result.Fault, fault.UnknownServer, fault.HungUp, fault.NoTool) {
		other := second(ctx)
		if other.Answered() {
			return other
		}
	}
	return result
}

func (s *session) run(ctx context.Context, argv ...string) (node.Output, error) {
	return s.tools.Node.Run(ctx, argv...)
}

// toolTimeout is a little less than the time that ctx has left. A tool has to end by itself, because an exec cannot be killed.
func toolTimeout(ctx context.Context) time.Duration {
	left := probe.DefaultTimeouts.Max
	if end, ok := ctx.Deadline(); ok {
		left = time.Until(end)
	}
	timeout := left - min(left/4, time.Second/2)
	// To the tools, 0 means their default or no limit.
	return max(timeout.Round(time.Millisecond), time.Millisecond)
}

// explainFailure goes by a tool's error message, since its exit code does not tell one cause from another.
func (s *session) explainFailure(tool string, output node.Output) probe.Result {
	var result probe.Result
	words := cmp.Or(toolError(output), "it printed no error")
	// Some callers' functions join the two streams.
	said := output.Stderr + output.Stdout
	says := func(phrases ...string) bool { return text.ContainsAny(said, phrases...) }
	_, dialError, _ := strings.Cut(said, "dial unix")
	refusal := dial.RefusalIn(dialError, s.path)
	switch {
	case output.NotFound(tool):
		return result.Failed(fault.NoTool, "the node has no %s", tool)
	case refusal != nil:
		return probe.Result{Fault: refusal}
	case says("Cannot connect to the Docker daemon"):
		return probe.Result{Fault: dial.Refused(s.path)}
	case says("deadline exceeded", "DeadlineExceeded"), tool == "docker" && slices.Contains(endedByTimeout, output.Code):
		return result.Failed(fault.Silent, "%s got no answer: %s", tool, words)
	case says("code = Unimplemented", "unknown service", "frame too large", "malformed HTTP response", "page not found"):
		return result.Failed(fault.UnknownServer, "%s does not find its API here: %s", tool, words)
	case says("error reading server preface", "connection error", "error reading from server", "error during connect"):
		return result.Failed(fault.HungUp, "%s lost the connection: %s", tool, words)
	case output.Code == 0:
		return result.Failed(fault.ServerError, "%s succeeded, but its output is not what was requested", tool)
	case says("rpc error", "ctr: "), tool == "docker" && says("Error response from daemon") && !says("is not running", "No such container"):
		return result.Failed(fault.ServerError, "%s failed: %s", tool, words)
	}
	return probe.Result{Fault: fault.Wrapf(fault.Unreachable, output.Err, "running %s failed: %s", tool, words)}
}

// toolError returns a tool's last error on stderr, or else the last line, without the time that crictl logs it with.
func toolError(output node.Output) string {
	lines := strings.Split(strings.TrimSpace(output.Stderr), "\n")
	last := lines[len(lines)-1]
	// What ran the tool may add lines, such as ssh's "Connection to node closed."
	for _, line := range lines {
		if text.ContainsAny(line, "rpc error", "level=fatal") {
			last = line
		}
	}
	if _, quoted, found := strings.Cut(last, " msg="); found && strings.HasPrefix(last, "time=") {
		if prefix, err := strconv.QuotedPrefix(quoted); err == nil {
			last, _ = strconv.Unquote(prefix) // it has just been checked
		}
	}
	return text.Sanitize(last)
}

// jsonIn decodes the object that a successful command printed, after any warnings. Without one it returns the zero value.
func jsonIn[T any](output node.Output) T {
	var value, none T
	start := strings.Index("\n"+output.Stdout, "\n{")
	if output.Code != 0 || start < 0 || json.NewDecoder(strings.NewReader(output.Stdout[start:])).Decode(&value) != nil {
		return none
	}
	return value
}

// valueOf returns the rest of the first line that begins with label.
func valueOf(listing, label string) string {
	for line := range strings.Lines(listing) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), label); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
