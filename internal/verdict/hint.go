package verdict

import (
	"cmp"
	"os"
	"runtime"
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// FitHintsToThisMachine is for a subject whose sockets are here. root goes before the machine's system paths.
func (s *Subject) FitHintsToThisMachine(root string) {
	s.OS = runtime.GOOS
	_, err := os.Stat(root + "/run/systemd/system")
	s.NoSystemd = err != nil
}

// hint is the most particular one that is known: the diagnosis's, the fault's, or its kind's.
func (s *Subject) hint(r *probe.Result) string {
	var found probe.Diagnosis
	if r.Diagnosis != nil {
		found = *r.Diagnosis
	}
	hint := cmp.Or(r.Fault.Hint, r.Fault.Kind.Hint)
	if found.Hint != "" {
		hint = strings.ReplaceAll(found.Hint, "{usual}", hint)
	}
	if found.ReadLog != "" {
		hint = strings.ReplaceAll(hint, "{log}", "read its log ("+found.ReadLog+")")
	}
	host := runtimes.Host{OS: s.OS, API: s.API, NoSystemd: s.NoSystemd || found.NoSystemd}
	if strings.Contains(hint, "{start}") {
		hint = strings.ReplaceAll(hint, "{start}", host.StartHint(r.Socket.Path))
	}
	if strings.Contains(hint, "{log}") {
		hint = strings.ReplaceAll(hint, "{log}", host.LogHint(r.Socket.Path))
	}
	if text.ContainsAny(hint, "{container}", "{login}") {
		hint = s.completeCommands(hint)
	}
	return s.PlaceCommands(hint)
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
