package verdict

import (
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Run begins a command that has to run on the runtime's machine, as in "restart it ({run}systemctl restart containerd)".
const Run = "{run}"

// PlaceCommands rewrites each of a hint's commands that begins with [Run], so that it works from where the user stands.
func (s *Subject) PlaceCommands(hint string) string {
	var placed strings.Builder
	for {
		before, rest, found := strings.Cut(hint, Run)
		placed.WriteString(before)
		if !found {
			return placed.String()
		}
		end := closingParenthesis(rest)
		placed.WriteString(s.place(rest[:end]))
		hint = rest[end:]
	}
}

func (s *Subject) place(command string) string {
	if s.ExecNode != "" {
		return "on node " + text.Sanitize(s.ExecNode) + ": " + command
	}
	e, _ := endpoint.Parse(s.Name) // a name that is no endpoint has no scheme
	if e.Scheme != endpoint.Container && e.Scheme != endpoint.SSH {
		return command
	}
	if strings.ContainsAny(command, "|&;<>$*") {
		command = text.ShellLine("sh", "-c", command)
	}
	if e.Scheme == endpoint.Container {
		return "docker exec " + text.ShellLine(e.Host) + " " + command
	}
	if e.User != "root" {
		command = "sudo " + command
	}
	// The host's shell reads the command a second time.
	if strings.ContainsAny(command, `'"\`) {
		command = text.ShellLine(command)
	}
	return "ssh " + sshDestination(e) + " " + command
}

// closingParenthesis returns the index of the one that ends a command, or the length of s.
func closingParenthesis(s string) int {
	depth := 0
	for i, r := range s {
		switch {
		case r == '(':
			depth++
		case r == ')' && depth == 0:
			return i
		case r == ')':
			depth--
		}
	}
	return len(s)
}
