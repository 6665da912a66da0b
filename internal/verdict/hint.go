package verdict

import (
	"cmp"
	"os"
	"runtime"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// FitHintsToThisMachine is for a subject whose sockets are here. root goes before the machine's system paths.
func (s *Subject) FitHintsToThisMachine(root string) {
	s.OS = runtime.GOOS
	s.NoSystemd = dial.NewGuard[bool]().Briefly(func() bool { return !exists(root + "/run/systemd/system") })
	s.DetectSudo(root)
}

// DetectSudo sets NeedsSudo.
func (s *Subject) DetectSudo(root string) {
	if os.Geteuid() > 0 {
		s.NeedsSudo = dial.NewGuard[bool]().Briefly(func() bool { return exists(root + "/usr/bin/sudo") })
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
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
	if strings.Contains(hint, "{access}") {
		hint = strings.ReplaceAll(hint, "{access}", s.accessHint(r))
	}
	words := "$2"
	if s.ForCommand {
		words = "$1"
	}
	hint = optionChoice().ReplaceAllString(hint, words)
	if text.ContainsAny(hint, "{docker}", "{container}", "{login}") {
		hint = s.completeCommands(hint)
	}
	if found.Hint+found.ReadLog != "" && s.endpoint().IsTCP() {
		// Of all ports, only this machine's own are diagnosed.
		here := Subject{Local: true, NeedsSudo: s.NeedsSudo}
		return here.placeCommands(hint)
	}
	return s.placeCommands(hint)
}

// endpoint has no scheme if Name is no endpoint.
func (s *Subject) endpoint() endpoint.Endpoint {
	e, _ := endpoint.Parse(s.Name)
	return e
}

// accessHint says how to be allowed to open the socket.
func (s *Subject) accessHint(r *probe.Result) string {
	// A container's result has no socket until its engine has been reached.
	isLocal := s.Local || s.Engine != nil && r.Socket.Path == "" && s.Engine().Local
	// The docker CLI takes no ?sudo, so it cannot go into a setting.
	e := s.endpoint()
	mayAddSudo := e.Scheme == endpoint.SSH && !e.Sudo && e.User != "root" && s.Source == ""
	switch {
	case isLocal && s.OS == "windows":
		return "run as an administrator, or join the group that may open the pipe and log in again"
	case isLocal:
		return "run {option runtimewait itself as root, with sudo before it and not only before a command that follows|this program as root}" +
			", or join the socket's group and log in again"
	case mayAddSudo:
		return "add ?sudo to the endpoint, or add that user to the socket's group"
	}
	return "connect as a user who may open the socket, such as root or a member of its group"
}

// optionChoice matches {option FLAG|GO}.
var optionChoice = text.Pattern(`\{option ([^{}|]*)\|([^{}|]*)\}`)

var incompleteCommand = text.Pattern(` \([^()]*\{(?:container|login)\}[^()]*\)`)

// completeCommands puts the engine's CLI, the container's name and ssh's destination into a hint's commands.
// It drops a command that the endpoint cannot complete.
func (s *Subject) completeCommands(hint string) string {
	hint = strings.ReplaceAll(hint, "{docker}", s.engineCLI())
	e := s.endpoint()
	if e.Scheme == endpoint.Container {
		hint = strings.ReplaceAll(hint, "{container}", text.ShellLine(e.Host))
	}
	if s.Engine != nil {
		engine := s.Engine()
		e = engine.endpoint()
	}
	if e.Scheme == endpoint.SSH {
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
