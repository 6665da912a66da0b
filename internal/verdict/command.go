package verdict

import (
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Run begins a command that has to run as root on the runtime's machine, as in "start it ({run}systemctl start containerd)".
// The command lasts until the parenthesis closes. One with systemd's --user is not run as root.
const Run = "{run}"

// runMark matches Run, and {runAsUser}, which is for a command that root must not run.
var runMark = text.Pattern(`\{run(?:AsUser)?\}`)

// placeCommands rewrites each of a hint's commands that begins with [Run], so that it works from where the user stands.
func (s *Subject) placeCommands(hint string) string {
	var placed strings.Builder
	for strings.Contains(hint, "{run") {
		mark := runMark().FindStringIndex(hint)
		if mark == nil {
			break
		}
		rest := hint[mark[1]:]
		command := rest[:commandLength(rest)]
		asRoot := hint[mark[0]:mark[1]] == Run && !strings.Contains(command, " --user ")
		placed.WriteString(hint[:mark[0]])
		placed.WriteString(s.place(command, asRoot))
		hint = rest[len(command):]
	}
	return placed.String() + hint
}

func (s *Subject) place(command string, asRoot bool) string {
	e := s.endpoint()
	switch {
	case s.ExecNode != "":
		return "on node " + text.Sanitize(s.ExecNode) + ": " + command
	case e.Scheme == endpoint.Container:
		return inContainer(s.engineCLI(), e.Host, command)
	case e.Scheme == endpoint.SSH:
		return overSSH(e, command, asRoot && e.User != "root")
	case !s.Local:
		return "on the runtime's machine: " + command
	case asRoot && s.NeedsSudo:
		return withSudo(command)
	}
	return command
}

func inContainer(cli, name, command string) string {
	command, inBackground := strings.CutSuffix(command, " &")
	exec := " exec "
	if inBackground {
		exec = " exec -d "
	}
	return cli + exec + text.ShellLine(name) + " " + asOneProgram(command)
}

func withSudo(command string) string {
	command, inBackground := strings.CutSuffix(command, " &")
	if inBackground {
		return "sudo -b " + asOneProgram(command) // after "&", sudo could not ask for a password
	}
	return "sudo " + asOneProgram(command)
}

func overSSH(e endpoint.Endpoint, command string, sudo bool) string {
	command, inBackground := strings.CutSuffix(command, " &")
	if inBackground {
		// ssh stays for as long as anything holds the session's output.
		command = "nohup " + asOneProgram(command) + " >/dev/null 2>&1 &"
	}
	if sudo {
		command = "sudo " + asOneProgram(command)
	}
	// The host's shell has to get the command as it stands.
	if strings.ContainsAny(command, shellSyntax+`'"\`) {
		command = text.ShellLine(command)
	}
	return "ssh " + sshDestination(e) + " " + command
}

// shellSyntax has the characters, other than quotes, that a shell acts on.
const shellSyntax = "|&;<>()$`*?[{~#!"

// asOneProgram puts a command that needs a shell into one, so that the user's own shell runs no part of it.
func asOneProgram(command string) string {
	firstWord, _, _ := strings.Cut(command, " ")
	isBuiltin := firstWord == "kill" // many images have no such program
	if isBuiltin || strings.ContainsAny(command, shellSyntax) || strings.Contains(firstWord, "=") {
		return text.ShellLine("sh", "-c", command)
	}
	return command
}

// engineCLI returns the start of a command that reaches a container's engine.
func (s *Subject) engineCLI() string {
	if s.Engine == nil {
		return "docker"
	}
	engine := s.Engine()
	e := engine.endpoint()
	isPodman := engine.Local && runtimes.Named("Podman").UsuallyOwns(e.Path)
	isDefault := engine.Local && (runtimes.Canonical(e.Path) == "/run/docker.sock" || e.Path == "//./pipe/docker_engine")
	// The docker CLI reads the same variables and context as the wait did, but knows nothing of a caller's client.
	isInSettings := engine.Source != "" && engine.Source != "WithDockerClient"
	switch {
	case isPodman && engine.NeedsSudo && runtimes.UserDirectory(e.Path) == "":
		return "sudo podman"
	case isPodman:
		return "podman"
	case isDefault, isInSettings, e.Scheme == "", e.Scheme == endpoint.Auto:
		return "docker"
	}
	return text.ShellLine("docker", "-H", e.String())
}

// commandLength returns the index of the parenthesis that ends the command at the start of s, or the length of s.
func commandLength(s string) int {
	depth := 0
	var quote byte
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && quote != '\'':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '\'', c == '"':
			quote = c
		case c == '(':
			depth++
		case c == ')' && depth == 0:
			return i
		case c == ')':
			depth--
		}
	}
	return len(s)
}
