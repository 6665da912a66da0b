package readiness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// tools is a machine whose runtime is asked through its own crictl, ctr or docker.
// Their output is judged, not their exit code, and their stdout is never quoted: it can hold passwords.
type tools struct {
	run         node.Run
	api         API // empty to detect
	needNetwork bool
	// oldCrictl is set for one that has no --max-retries.
	oldCrictl bool
}

// toolSession is one socket on such a machine.
type toolSession struct {
	*tools
	path     string
	timeout  time.Duration // for the tool, which has to end itself
	instance string
	answered API
}

func (p planner) newTools(t *target, run node.Run) *tools {
	return &tools{run: run, api: t.api, needNetwork: p.networkReady}
}

func (t *tools) askFirst(ctx context.Context, sockets []socket, timeout time.Duration) ([]observation, error) {
	// A look at the files is cheaper than a tool, and says more about a socket that is not there.
	report, err := node.Survey(ctx, t.run, addresses(sockets))
	if err != nil || !report.Open {
		return refused(report.Refusals), err
	}
	found := sockets[len(report.Refusals)]
	s := &toolSession{tools: t, path: found.Path, timeout: timeout * 3 / 4, instance: report.Instance}
	seen := s.identify(ctx, found)
	if !seen.ready() && diagnoses[seen.fault.Kind].reason == ReasonUnreachable {
		return nil, seen.fault
	}
	return append(refused(report.Refusals), seen), nil
}

// identify tries the other tool when the first finds no runtime on a socket that is there.
func (s *toolSession) identify(ctx context.Context, found socket) observation {
	first, second := s.askCrictl, s.askDocker
	switch {
	case s.api == Containerd:
		first = s.askCtr
	case s.api == Docker, s.api == "" && looksLikeDocker(found):
		first, second = second, first
	}
	seen := first(ctx)
	if seen.api == "" && (seen.fault.Kind == fault.FoundStranger || seen.fault.Kind == fault.HungUp || seen.fault.Kind == fault.NoTool) {
		if other := second(ctx); other.api != "" {
			seen = other
		}
	}
	s.answered = seen.api
	return judgeAPI(seen, s.api)
}

// explainFailure reads a tool's complaint. Its words are all that it offers.
func (s *toolSession) explainFailure(tool string, output node.Output) observation {
	var seen observation
	words := cmp.Or(text.LastLines(output.Stderr, 1), "it printed no error")
	says := func(phrases ...string) bool {
		// Some runners join the two streams.
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(output.Stderr+output.Stdout, phrase) })
	}
	_, dialError, _ := strings.Cut(output.Stderr+output.Stdout, "dial unix")
	switch refusal := dial.RefusalIn(dialError, s.path); {
	case output.NotFound(tool):
		return seen.failed(fault.NoTool, "the node has no %s", tool)
	case refusal != nil:
		return observation{fault: refusal}
	case says("Cannot connect to the Docker daemon"):
		return observation{fault: dial.Refused(s.path)}
	case says("deadline exceeded", "DeadlineExceeded"), tool == "docker" && slices.Contains(endedByTimeout, output.Code):
		return seen.failed(fault.Silent, "%s got no answer: %s", tool, words)
	case says("code = Unimplemented", "unknown service", "frame too large", "malformed HTTP response", "page not found"):
		return seen.failed(fault.FoundStranger, "%s does not find its API here: %s", tool, words)
	case says("error reading server preface", "connection error", "error reading from server", "error during connect"):
		return seen.failed(fault.HungUp, "%s lost the connection: %s", tool, words)
	case output.Code == 0:
		return seen.failed(fault.ServerError, "%s succeeded, but its output is not what was asked for", tool)
	case says("rpc error", "ctr: "), tool == "docker" && says("Error response from daemon") && !says("is not running", "No such container"):
		return seen.failed(fault.ServerError, "%s failed: %s", tool, words)
	}
	return observation{fault: fault.Wrapf(fault.Unreachable, output.Err, "running %s failed: %s", tool, words)}
}

func (*toolSession) hold(context.Context) {}

func (s *toolSession) continues(_ context.Context, next session) bool {
	other, ok := next.(*toolSession)
	return ok && other.instance == s.instance
}

func (s *toolSession) describe(ctx context.Context, facts *preflight.Runtime) error {
	switch s.answered {
	case CRI:
		return s.describeCRI(ctx, facts)
	case Docker:
		output, err := s.docker(ctx, "info", "--format", "{{json .CgroupDriver}}")
		if err == nil && (output.Code != 0 || json.Unmarshal([]byte(output.Stdout), &facts.CgroupDriver) != nil) {
			err = errors.New("docker info failed")
		}
		return err
	default:
		return nil
	}
}

func (*toolSession) close() {}

func (t *tools) nodeFiles(ctx context.Context, address string) (fs.FS, int) {
	return node.Files(ctx, t.run), node.ServerPID(ctx, t.run, address)
}

func (*tools) watch() {}

func (*tools) close() {}
