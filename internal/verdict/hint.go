package verdict

import (
	"cmp"
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// hint is the most particular one that is known: the diagnosis's, the fault's, or its kind's.
func (s *Subject) hint(r *probe.Result) string {
	if r.Diagnosis != nil && r.Diagnosis.Hint != "" {
		return r.Diagnosis.Hint
	}
	hint := cmp.Or(r.Fault.Hint, r.Fault.Kind.Hint)
	if strings.Contains(hint, "{start}") {
		hint = strings.ReplaceAll(hint, "{start}", runtimes.StartHint(s.OS, r.Socket.Path))
	}
	if strings.Contains(hint, "{log}") {
		hint = strings.ReplaceAll(hint, "{log}", runtimes.LogHint(s.OS, r.Socket.Path))
	}
	if text.ContainsAny(hint, "{container}", "{login}") {
		hint = s.completeCommands(hint)
	}
	return hint
}

var incompleteCommand = text.Pattern(` \([^()]*\{(?:container|login)\}[^()]*\)`)

// completeCommands puts the container's name or ssh's destination into a hint's commands. It drops a command that
// the endpoint cannot complete, as when the ssh that failed was the one to a container's engine.
func (s *Subject) completeCommands(hint string) string {
	e, _ := endpoint.Parse(s.Name) // a name that is no endpoint has no scheme
	switch e.Scheme {
	case endpoint.Container:
		hint = strings.ReplaceAll(hint, "{container}", text.ShellLine(e.Host))
	case endpoint.SSH:
		hint = strings.ReplaceAll(hint, "{login}", sshDestination(e))
	}
	return incompleteCommand().ReplaceAllString(hint, "")
}

func sshDestination(e endpoint.Endpoint) string {
	destination := e.Host
	if e.User != "" {
		destination = e.User + "@" + e.Host
	}
	if e.Port != "" {
		return text.ShellLine("-p", e.Port, destination)
	}
	return text.ShellLine(destination)
}
