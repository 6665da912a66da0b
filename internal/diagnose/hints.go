package diagnose

import "strings"

// systemctl returns a command for a person to run on the units, which spaces separate.
func (s scope) systemctl(verb, units string) string { return s.command("systemctl", verb, units) }

func (s scope) journalctl(unit string) string { return s.command("journalctl", "-u", unit) }

func (s scope) command(program, verb, units string) string {
	if s == user {
		program += " --user"
	}
	return strings.TrimSpace(program + " " + verb + " " + strings.ReplaceAll(units+" ", ".service ", " "))
}
