package diagnose

import (
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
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

// withCommand returns a phrase with the commands that do it on the node.
func withCommand(phrase string, commands ...string) string {
	return phrase + " (" + verdict.Run + strings.Join(commands, " && ") + ")"
}

// join leaves out the separator if either side is empty.
func join(first, separator, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + separator + second
}

// joinDistinct leaves out the values that are empty or repeated.
func joinDistinct(values []string, separator string) string {
	var distinct []string
	for _, value := range values {
		if value != "" && !slices.Contains(distinct, value) {
			distinct = append(distinct, value)
		}
	}
	return strings.Join(distinct, separator)
}
