package diagnose

import (
	"fmt"
	"strings"

	"github.com/runtimewait/runtimewait/internal/text"
)

// This file has the commands that hints give. A person can copy and run each.

// systemctl takes units that spaces separate.
func (s scope) systemctl(verb, units string) string { return s.command("systemctl", verb, units) }

func (s scope) journalctl(unit string) string { return s.command("journalctl", "-u", unit) }

func (s scope) command(program, verb, units string) string {
	if s == user {
		program += " --user"
	}
	return strings.TrimSpace(program + " " + verb + " " + strings.ReplaceAll(units+" ", ".service ", " "))
}

func tailCommand(path string) string { return text.ShellLine("tail", "-n", "100", text.Sanitize(path)) }

func killCommand(flags string, processes ...*process) string {
	command := join("kill", " ", flags)
	for _, p := range processes {
		command += fmt.Sprint(" ", p.pid)
	}
	return command
}

// inParentheses returns a phrase with the command that does it, if there is one.
func inParentheses(phrase, command string) string {
	if command == "" {
		return phrase
	}
	return phrase + " (" + command + ")"
}

// join leaves out the separator if either side is empty.
func join(first, separator, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + separator + second
}
