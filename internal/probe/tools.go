package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// tools probes a node's runtime through its own crictl, ctr or docker.
// Their output is judged, not their exit code, and their stdout is never quoted: it can hold passwords.
type tools struct {
	config Config
	// oldCrictl is set for one that has no --max-retries.
	oldCrictl bool
	// previous is the socket on which a runtime answered the previous probe.
	previous node.Socket
}

func newTools(config Config) *tools { return &tools{config: config} }

// toolSession is one socket on such a node.
type toolSession struct {
	tools *tools
	path  string
	api   string // the one that answered
}

func (t *tools) probeFirst(ctx context.Context, sockets []runtimes.Socket, found func(runtimes.Socket)) ([]Result, error) {
	// A look at the files is cheaper than a tool, and says more about a socket that is not there.
	surveyed, err := node.Survey(ctx, t.config.Tools, t.config.CrictlConfig, runtimes.Addresses(sockets))
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(surveyed))
	for i, socket := range surveyed {
		if results[i].Fault = socket.Refusal; socket.Refusal != nil {
			continue
		}
		found(sockets[i])
		s := &toolSession{tools: t, path: socket.Path}
		result := s.detect(ctx, sockets[i])
		if result.API != "" {
			s.api, result.session, result.instance, result.unbroken = result.API, s, socket.Instance, socket == t.previous
			if t.previous = socket; socket.Instance == "" {
				result.blindSpot = "the node has no sh for inspecting the socket"
			}
		} else if result.Fault.Kind.Reason == "Unreachable" {
			return nil, result.Fault
		}
		results[i] = judgeAPI(result, t.config.API)
	}
	return results, nil
}

func (t *tools) close() { t.previous = node.Socket{} }

// detect tries the other tool when the first finds no runtime on a socket that is there.
func (s *toolSession) detect(ctx context.Context, found runtimes.Socket) Result {
	first, second := s.probeCrictl, s.probeDocker
	switch api := s.tools.config.API; {
	case api == runtimes.Containerd:
		first = s.probeCtr
	case expectsDocker(api, found):
		first, second = second, first
	}
	result := first(ctx)
	if result.API == "" && slices.Contains([]*fault.Kind{fault.UnknownServer, fault.HungUp, fault.NoTool}, result.Fault.Kind) {
		if other := second(ctx); other.API != "" {
			return other
		}
	}
	return result
}

func (s *toolSession) run(ctx context.Context, argv ...string) (node.Output, error) {
	return s.tools.config.Tools.Run(ctx, argv...)
}

// toolTimeout is for a tool, which has to end itself: an exec cannot be killed.
func toolTimeout(ctx context.Context) time.Duration {
	limit := timeLimit(ctx)
	return limit - min(limit/4, time.Second/2)
}

// explainFailure reads a tool's complaint. Its words are all that it offers.
func (s *toolSession) explainFailure(tool string, output node.Output) Result {
	var result Result
	words := cmp.Or(toolError(output), "it printed no error")
	// Some callers' functions join the two streams.
	said := output.Stderr + output.Stdout
	says := func(phrases ...string) bool { return text.ContainsAny(said, phrases...) }
	_, dialError, _ := strings.Cut(said, "dial unix")
	switch refusal := dial.RefusalIn(dialError, s.path); {
	case output.NotFound(tool):
		return result.Failed(fault.NoTool, "the node has no %s", tool)
	case refusal != nil:
		return Result{Fault: refusal}
	case says("Cannot connect to the Docker daemon"):
		return Result{Fault: dial.Refused(s.path)}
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
	return Result{Fault: fault.Wrapf(fault.Unreachable, output.Err, "running %s failed: %s", tool, words)}
}

// toolError returns a tool's last line of stderr, without the time that crictl logs it with.
func toolError(output node.Output) string {
	lines := strings.Split(strings.TrimSpace(output.Stderr), "\n")
	last := lines[len(lines)-1]
	if _, quoted, found := strings.Cut(last, " msg="); found && strings.HasPrefix(last, "time=") {
		if prefix, err := strconv.QuotedPrefix(quoted); err == nil {
			last, _ = strconv.Unquote(prefix) // it has just been checked
		}
	}
	return text.Sanitize(last)
}

func (s *toolSession) describe(ctx context.Context, facts *preflight.Runtime) error {
	switch s.api {
	case runtimes.CRI:
		return describeCRI(ctx, s, facts)
	case runtimes.Docker:
		return s.describeDocker(ctx, facts)
	}
	return errors.ErrUnsupported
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
